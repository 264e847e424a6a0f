// The tutorial's program in C# 8 and .NET Standard, with a part of the rest that such a project would use.
using System;
using System.Linq;
using Headrace;

public static class Circle
{
    public static void Main()
    {
        var random = new Random(0);
        float[] points = Enumerable.Range(0, 20_000).Select(_ => 2 * (float)random.NextDouble() - 1).ToArray();
        long[] inside = Enumerable.Range(0, 10_000)
            .Select(i => points[2 * i] * points[2 * i] + points[2 * i + 1] * points[2 * i + 1] < 0.64 ? 1L : 0)
            .ToArray();

        using var g = new Graph();
        var label = g.Input("label", new Dimension[] { "batch" }, DType.Int64);
        var x = g.Input("x", new Dimension[] { "batch", 2 });
        var logits = g.Dense(g.Dense(x * 1.0, 32, activation: Activation.Relu), 2);
        g.Output("logits", logits);
        g.Output("loss", g.CrossEntropy(logits, label));
        g.Output("accuracy", g.Accuracy(logits, label));

        using var source = new ArraySource().Add("x", points, -1, 2).Add("label", inside);
        using var feeder = new Feeder(source, batchSize: 64, shuffle: true);
        using var model = new Model(g);
        using var trainer = new Trainer(model, new Adam(Lr: 0.01));
        foreach (var batch in feeder) trainer.Step(batch, "loss", "accuracy").Dispose();
        trainer.Fit(feeder, epochs: 4);
        Console.WriteLine($"accuracy {trainer.Evaluate(feeder, new[] { "accuracy" })["accuracy"]}");
        model.Save("circle.onnx", outputs: new[] { "logits" });

        using var predictor = new Predictor(model, new[] { "logits" });
        var scores = new float[2];
        predictor.Run(new float[] { 0, 0 }, scores);
        using var filled = new FillSource(new[] { new TensorSpec("x", new long[] { 2 }) }, slot => 0);
        if (scores[1] < scores[0] || Tensor.Borrow(scores, 1, 2)[0, ^1].Item<float>() != scores[1]) Environment.Exit(1);
    }
}
