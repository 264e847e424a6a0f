namespace Headrace.Tests;

internal static class LossCases
{
    private static void Gives(string device, Func<Graph, Value, Value, Value> build, double expected)
    {
        using var g = new Graph();
        g.Output("y", build(g, g.Input("x", [2, 2]), g.Input("label", [2], DType.Int64)));
        using var model = new Model(g, device);
        var inputs = Named("x", Tensor.Borrow(new[] { 0f, 1, 2, 0 }, 2, 2));
        inputs["label"] = Tensor.Borrow(new[] { 1L, -100 });
        float found = model.Run(inputs)["y"].ToArray<float>()[0];
        That(Math.Abs(found - expected) < 1e-6, $"{expected}, got {found}");
    }

    public static void LossesTakeTheirOptions(string device)
    {
        double softplus = Math.Log(1 + Math.E);
        Gives(device, (g, x, y) => g.CrossEntropy(x, y, ignoreIndex: -100, labelSmoothing: 0.5), softplus - 0.75);
        Gives(device, (g, x, y) => g.Accuracy(-x, y, topK: 2, ignoreIndex: -100), 1);
        Gives(device, (g, x, _) => g.L1Loss(x, -x), 1.5);
        Gives(device, (g, x, _) => g.HuberLoss(x, x * 0, delta: 1.5), (0.5 + 1.875) / 4);
        Gives(device, (g, x, _) => g.KlDiv(-x, x * 0, reduction: "batchmean", logTarget: true), 1.5);
        Gives(device, (g, x, _) => g.BinaryCrossEntropyWithLogits(x * 0, x * 0 + 1, posWeight: 3), 3 * Math.Log(2));
    }

    public static void CtcScoresWhatItDecodes(string device)
    {
        // The likeliest path is "1, blank". All but "blank, blank" spell the same.
        double blanks = 1 / (1 + Math.E) / (1 + Math.Exp(-2));
        Gives(device, (g, x, _) =>
        {
            var steps = g.Unsqueeze(x, 0);
            var (labels, lengths) = g.CtcGreedyDecode(steps);
            return g.CtcLoss(steps, labels, targetLengths: lengths);
        }, -Math.Log(1 - blanks));
    }
}
