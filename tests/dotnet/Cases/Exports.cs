namespace Headrace.Tests;

// Trains an LSTM and a CNN to tell which half of a sample is brighter. Each is saved as NAME.onnx, and
// NAME.safetensors gets some samples, their labels and the logits that Headrace gives.
internal static class Exports
{
    private const int Rows = 256, Side = 8;

    public static void TrainAndSave(string device, string folder)
    {
        Save(device, Path.Combine(folder, "lstm"), (g, x) => g.Mean(g.Lstm(x, 12, bidirectional: true).Y, axis: 1));
        Save(device, Path.Combine(folder, "cnn"), (g, x) =>
        {
            Value features = g.Relu(g.BatchNorm(g.Conv2d(g.Unsqueeze(x, 1), 8, 3, padding: 1)));
            return g.Flatten(g.Dropout(g.MaxPool2d(features, 2), 0.1));
        });
    }

    private static void Save(string device, string stem, Func<Graph, Value, Value> body)
    {
        using var g = new Graph();
        Value logits = g.Dense(body(g, g.Input("x", ["batch", Side, Side])), 2);
        g.Output("logits", logits);
        g.Output("loss", g.CrossEntropy(logits, g.Input("y", ["batch"], DType.Int64)));
        using var model = new Model(g, device);

        var random = new Random(0);
        long[] labels = [.. Enumerable.Range(0, Rows).Select(row => row % 2L)];
        float[] pixels = [.. Enumerable.Range(0, Rows * Side * Side).Select(i =>
            random.NextSingle() + (i % Side / (Side / 2) == labels[i / (Side * Side)] ? 0.5f : 0))];
        using var source = new ArraySource().Add("x", pixels, Rows, Side, Side).Add("y", labels);
        using var feeder = new Feeder(source, batchSize: 32, device: device);
        using var trainer = new Trainer(model, new Adam(0.01));
        trainer.Fit(feeder, epochs: 5);

        model.Save(stem + ".onnx", outputs: ["logits"]);
        var example = Named("x", Tensor.Borrow(pixels, Rows, Side, Side));
        example["y"] = Tensor.Borrow(labels);
        example["logits"] = model.Run(example, outputs: ["logits"])["logits"];
        Tensor.WriteSafetensors(stem + ".safetensors", example);
    }
}
