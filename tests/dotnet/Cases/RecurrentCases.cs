namespace Headrace.Tests;

internal static class RecurrentCases
{
    public static void LengthsStateAndLayoutReachTheLayer(string device)
    {
        using var g = new Graph();
        var x = g.Constant(Tensor.Borrow(new float[] { 1, 5, float.NaN, 6, float.NaN, 7 }, 3, 2, 1));
        var (y, h) = g.Rnn(
            x, 1, lengths: g.Input("lengths", [2], DType.Int64), batchFirst: false, bias: false, nonlinearity: "relu",
            state: g.Constant(Tensor.Borrow(new float[] { 10, 20 }, 1, 2, 1)), name: "sum");
        g.Output("y", y);
        g.Output("h", h);
        using var model = new Model(g, device);
        model.LoadParameters(model.Parameters().Keys.ToDictionary(name => name, _ => Tensor.Copy<float>([1], 1, 1)));
        Batch Run(params long[] lengths) => model.Run(Named("lengths", Tensor.Borrow(lengths)));
        Holds<float>(Run(1, 3)["y"], 11, 25, 0, 31, 0, 38);
        Holds<float>(Run(0, 2)["h"], 10, 31);
        Throws<OutOfRangeException>(() => Run(1, 4)["h"].ToArray<float>(), "length");
    }

    // With every parameter at 1, each gate has a closed form.
    public static void LayersAndCellsFollowTheirFormulas(string device)
    {
        const float X = 0.5f, H = -2, C = 3;
        using var g = new Graph();
        Value Step(float value) => g.Constant(Tensor.Copy<float>([value], 1, 1));
        Value Sequence(float value) => g.Unsqueeze(Step(value), 0);
        static double Sigmoid(double sum) => 1 / (1 + Math.Exp(-sum));
        double gate = Sigmoid(X + H + 2), c = gate * (C + Math.Tanh(X + H + 2)), h = gate * Math.Tanh(c);
        double Gru(double recurrent) => (1 - gate) * Math.Tanh(X + 1 + recurrent) + gate * H;

        var layer = g.Lstm(Sequence(X), 1, state: (Sequence(H), Sequence(C)));
        var cell = g.LstmCell(Step(X), 1, (Step(H), Step(C)));
        (Value Value, double Expected)[] cases =
        [
            (layer.Y, h), (layer.State.H, h), (layer.State.C, c), (cell.H, h), (cell.C, c),
            (g.Gru(Sequence(X), 1, state: Sequence(H), algorithm: "unfused").H, Gru(gate * (H + 1))),
            (g.Gru(Sequence(X), 1, state: Sequence(H), linearBeforeReset: false).Y, Gru(gate * H + 1)),
            (g.GruCell(Step(X), 1, Step(H)), Gru(gate * (H + 1))),
            (g.GruCell(Step(X), 1, Step(H), linearBeforeReset: false), Gru(gate * H + 1)),
        ];
        foreach (var (index, item) in cases.Index()) g.Output($"case{index}", item.Value);
        using var model = new Model(g, device);
        model.LoadParameters(model.Parameters().ToDictionary(pair => pair.Key, pair =>
            Tensor.Copy<float>([.. Enumerable.Repeat(1f, (int)pair.Value.Length)], [.. pair.Value.Shape])));
        using var results = model.Run(new Dictionary<string, Tensor>());
        foreach (var (index, (_, expected)) in cases.Index())
        {
            float actual = results[$"case{index}"].Item<float>();
            That(Math.Abs(actual - expected) <= 1e-5 * Math.Abs(expected), $"case {index}: {expected}, not {actual}");
        }
    }

    public static void LayersStackAndCheckTheirArguments()
    {
        using var g = new Graph();
        var x = g.Input("x", [2, 3, 4]);
        var (y, state) = g.Lstm(x, 5, numLayers: 3, bidirectional: true, name: "r");
        Same(y.Shape, 2, 3, 10);
        Same(state.C.Shape, 6, 2, 5);
        g.Lstm(x, 5, 3, true, state: state, name: "r", reuse: true);
        Same(g.Parameter("r.weight_ih_l2_reverse").Shape, 20, 10);
        Throws<ShapeException>(() => g.Lstm(x, 5, state: (null, state.C)), "'c0'");
        Throws<InvalidArgumentException>(() => g.Gru(x, 5, dropout: 2), "dropout");
        Throws<InvalidArgumentException>(() => g.Rnn(x, 5, algorithm: "fast"), "algorithm");
    }
}
