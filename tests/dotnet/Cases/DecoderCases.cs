namespace Headrace.Tests;

internal static class DecoderCases
{
    // Gives the sum of all that it has seen.
    private static Model RunningSum(string device, string past, string present)
    {
        using var g = new Graph();
        var seen = g.Concat([g.Input(past, ["batch", "past"]), g.Input("x", ["batch", "new"])], axis: 1);
        g.Output("sum", g.Sum(seen, axis: [1]));
        g.Output(present, seen);
        return new Model(g, device);
    }

    private static Dictionary<string, Tensor> Row(params float[] x) => Named("x", Tensor.Borrow(x, 1, x.Length));

    public static void ADecoderKeepsItsCacheUntilItIsReset(string device)
    {
        using var model = RunningSum(device, "past", "present");
        using var decoder = new Decoder(model);
        Same(decoder.Run(Row(1, 2)).Keys, "sum");
        Holds<float>(decoder.Run(Row(4))["sum"], 7);
        Holds<float>(decoder.State()["past"], 1, 2, 4);
        That(decoder.Length == 3 && decoder.Model == model);
        decoder.Reset();
        Holds<float>(decoder.Run(Row(8))["sum"], 8);
        decoder.Dispose();
        Throws<ObjectDisposedException>(() => decoder.Run(Row(1)));
    }

    public static void ADecoderIsToldWhatToCarryAndToReturn(string device)
    {
        using var model = RunningSum(device, "before", "after");
        Throws<UnknownNameException>(() => _ = new Decoder(model), "what to carry");
        using var decoder = new Decoder(model, new Dictionary<string, string> { ["before"] = "after" }, ["after"]);
        decoder.Run(Row(1, 2)).Dispose();
        Holds<float>(decoder.Run(Row(4))["after"], 1, 2, 4);
    }
}
