namespace Headrace.Tests;

internal static class QuantizationCases
{
    // Its weights round to 127 and 50 steps of 0.01, and its input to bytes without error.
    private static Model Product(string device)
    {
        using var g = new Graph();
        g.Output("y", g.Dense(g.Input("x", [1, 2]), 1, bias: false, name: "layer"));
        var model = new Model(g, device);
        model.LoadParameters(Named("layer.weight", Tensor.Borrow(new[,] { { 1.27f, 0.504f } })));
        return model;
    }

    private static Dictionary<string, Tensor> Sample() => Named("x", Tensor.Borrow(new[,] { { 0f, 255f } }));

    public static void AQuantizedModelRunsAndComesBackFromItsBytes(string device)
    {
        using var model = Product(device);
        using var small = model.Quantize("int8");
        using var loaded = Model.Load(small.ToBytes("onnx"), device);
        That(Math.Abs(loaded.Run(Sample())["y"].ToArray<float>()[0] - 127.5) < 1e-4);
        using var profile = loaded.Profile(Sample(), repeats: 1);
        That(profile.Layers[0].Precision == (device == "cpu" ? "int8" : "float32"));
        Throws<StateException>(() => small.Gradients(Sample(), "y"), "Train the float32 model");
        Throws<InvalidArgumentException>(() => model.Quantize("int7"), "'bfloat16'");
        Throws<UnknownNameException>(() => model.Quantize(exclude: ["lair"]), "lair");
    }

    public static void AReportGivesEachLayersError(string device)
    {
        using var model = Product(device);
        QuantizationReport report = model.QuantizationReport(Sample());
        That(report.Layers.Single() is { Name: "layer", Precision: "int8" });
        That(Math.Abs(report.Layers[0].Error - 0.004 / 0.504) < 1e-6);
        That(report.Outputs["y"] == report.Layers[0].TotalError);
        That(report.ToString().Contains("0.794%"));
        That(model.QuantizationReport(Sample(), "float16", ["layer"]).Layers.Count == 0);
    }
}
