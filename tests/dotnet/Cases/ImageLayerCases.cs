namespace Headrace.Tests;

internal static class ImageLayerCases
{
    public static void EveryFormOfAWindowGivesItsShape()
    {
        using var g = new Graph();
        Value images = g.Input("images", ["batch", 4, 9, 12]), signals = g.Input("signals", ["batch", 4, 9]);
        static void Is(Value y, params Dimension[] rest) => Same(y.Shape, ["batch", .. rest]);
        Is(g.Conv2d(images, 6, 3), 6, 7, 10);
        Is(g.Conv2d(images, 6, (1, 3), stride: (2, 1), padding: (0, 1), groups: 2), 6, 5, 12);
        Is(g.Conv2d(images, 6, 3, padding: ((0, 1), (2, 3)), dilation: 2), 6, 6, 13);
        Is(g.Conv2d(images, 6, 4, stride: 2, padding: "same"), 6, 5, 6);
        Is(g.Conv1d(signals, 2, 3, stride: 2, padding: (3, 1), dilation: 2), 2, 5);
        Is(g.ConvTranspose2d(images, 6, 3, stride: 2, padding: 1, outputPadding: (1, 0)), 6, 18, 23);
        Is(g.Conv3d(g.Unsqueeze(images, 2), 6, (1, 3, 3), padding: (1, 0, 1)), 6, 3, 7, 12);
        Is(g.MaxPool2d(images, 2, ceilMode: true), 4, 5, 6);
        Is(g.AvgPool2d(images, 3, stride: 1, padding: 1), 4, 9, 12);
        Is(g.MaxPool1d(signals, 3), 4, 3);
        Is(g.AdaptiveAvgPool2d(images, (2, 5)), 4, 2, 5);
        Is(g.Pad(images, [(1, 2), (0, -4)]), 4, 12, 8);
        Throws<ShapeException>(() => g.Conv2d(images, 6, 10), "the window's height is 10");
        Throws<InvalidArgumentException>(() => g.Conv2d(images, 6, 3, 2, algorithm: "winograd"), "a stride of 1");
    }

    public static void ASignalGoesThroughEachOp(string device)
    {
        using var g = new Graph();
        Value x = g.Input("x", [1, 1, 3]);
        g.Output("causal", g.Conv1d(x, 1, 2, padding: "causal", bias: false, activation: "relu", name: "c"));
        g.Output("own", g.Convolve(x, x, padding: (1, 0), algorithm: "direct"));
        g.Output("mean", g.AvgPool1d(x, 2, padding: 1, countIncludePad: false));
        g.Output("margins", g.Pad(x, [(2, 0)], "reflect"));
        g.Output("global", g.GlobalMaxPool(x) - g.GlobalAvgPool(x));
        g.Output("response", g.LocalResponseNorm(x, 2, alpha: 0, beta: 0.75, k: 16, before: 0));
        using var model = new Model(g, device);
        model.LoadParameters(Named("c.weight", Tensor.Borrow(new[] { -1f, 1f }, 1, 1, 2)));
        using var results = model.Run(Named("x", Tensor.Borrow(new[] { 4f, 1f, 7f }, 1, 1, 3)));
        Holds(results["causal"], 4f, 0f, 6f);
        Holds(results["own"], 11f, 66f);
        Holds(results["mean"], 4f, 4f);
        Holds(results["margins"], 7f, 1f, 4f, 1f, 7f);
        Holds(results["global"], 3f);
        Holds(results["response"], 0.5f, 0.125f, 0.875f);
    }

    public static void AStepMovesABatchNormsStatistics(string device)
    {
        using var g = new Graph();
        g.Output("loss", g.Sum(g.BatchNorm(g.Input("x", ["batch", 1]), eps: 0, momentum: 0.5, name: "norm")));
        using var model = new Model(g, device);
        using var trainer = new Trainer(model, new Sgd(0.25));
        trainer.Step(Named("x", Tensor.Borrow(new float[,] { { 1 }, { 3 }, { 5 } })));
        Same(model.Parameters().Keys, "norm.weight", "norm.bias", "norm.running_mean", "norm.running_var");
        Same(Weights(model), 1, -0.75f, 1.5f, 2.5f);
    }
}
