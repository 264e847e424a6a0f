namespace Headrace.Tests;

internal static class DebuggingCases
{
    // loss = sum(sqrt(x)).
    private static Model Roots(string device)
    {
        using var g = new Graph();
        g.Output("loss", g.Sum(g.Sqrt(g.Input("x", [2]), name: "root"), name: "total"));
        return new Model(g, device);
    }

    private static Dictionary<string, Tensor> Doubles(params double[] x) => Named("x", Tensor.Borrow(x));

    public static void ALayerGivesItsResultAndItsGradientFromDoubles(string device)
    {
        using var model = Roots(device);
        Same(model.Layers().Select(layer => layer.ToString()), "root: float32 (2)", "total: float32 ()");
        Holds<float>(model.Run(Doubles(4, 9), ["root"])["root"], 2, 3);
        Holds<float>(model.Gradients(Doubles(4, 9), wrt: ["root"])["root"], 1, 1);
        Throws<UnknownNameException>(() => model.Run(Doubles(4, 9), ["roof"]), "did you mean 'root'");
    }

    public static void AStepGivesALayerFromAFeedersBatch(string device)
    {
        using var model = Classifier(device);
        using var trainer = new Trainer(model, new Sgd(Lr: 0.1));
        using var feeder = new Feeder(Labelled(4), batchSize: 4, device: device);
        foreach (var batch in feeder)
        {
            That(model.FindNonFinite(batch) is null);
            That(batch.ToString() == $"Batch(x: float32 (4, 2) on {model.Device}, y: int64 (4,) on {model.Device})");
            using var results = trainer.Step(batch, ["head", "logits"]);
            Holds(results["head"], results["logits"].ToArray<float>());
        }
        That(trainer.Steps == 1);
    }

    public static void TheLayerThatMakesANaNIsFound(string device)
    {
        using var model = Roots(device);
        That(model.FindNonFinite(Doubles(1, 2)) is null);
        That(model.FindNonFinite(Doubles(1, double.NaN)) is { Name: "x", Kind: "input", Backward: false });
        That(model.FindNonFinite(Doubles(1, 0)) is { Name: "root", Kind: "layer", Backward: true });
        That($"{model.FindNonFinite(Doubles(1, -1))}" == "the layer 'root' (sqrt) makes a NaN in the forward pass");
        Throws<UnknownNameException>(() => model.FindNonFinite(Doubles(1, 2), of: "cost"), "'cost'");
    }

    public static void ATensorIsIndexed(string device)
    {
        using var grid = Tensor.Borrow(Ramp(12), 3, 4).To(device);
        That(grid[1, 2].Item<float>() == 6 && grid[^1, -1].Item<float>() == 11 && grid[1, 2].Rank == 0);
        Holds<float>(grid[1], 4, 5, 6, 7);
        Holds<float>(grid[.., ^1], 3, 7, 11);
        Holds<float>(grid[1.., 1..^1], 5, 6, 9, 10);
        Holds<float>(grid[Subscript.Slice(step: -2), 0], 8, 0);
        Same(grid[Subscript.Ellipsis, Subscript.NewAxis, 1].Shape, 3, 1);
        Same(grid[^0.., ..9].Shape, 0, 4);
        Throws<OutOfRangeException>(() => _ = grid[3], "axis 0");
        Throws<OutOfRangeException>(() => _ = grid[0, ^0], "axis 1");
        Throws<InvalidArgumentException>(() => _ = grid[Subscript.Slice(step: 0)], "zero");
    }

    public static void TensorsBatchesAndModelsPrint(string device)
    {
        var model = Roots(device);
        Batch results = model.Run(Doubles(1, 2.25));
        Tensor loss = results["loss"];
        That($"{loss}" == $"Tensor(2.5000, dtype=float32, device='{model.Device}')");
        That($"{results}" == $"Batch(loss: float32 () on {model.Device})");
        That($"{model}".StartsWith("Model(inputs=[x: float32 (2,)], outputs=[loss: float32 ()], layers=2"));
        That(model.Summary("table") == model.Summary() && model.Summary("html").Contains(">root</td>"));
        foreach (IDisposable each in new IDisposable[] { loss, results, model })
        {
            each.Dispose();
            That($"{each}".EndsWith("(disposed)"));
        }
    }
}
