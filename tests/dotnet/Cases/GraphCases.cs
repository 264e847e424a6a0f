namespace Headrace.Tests;

internal static class GraphCases
{
    public static void EveryOpComputesItsValue(string device)
    {
        using var g = new Graph();
        Value x = g.Input("x", ["batch", 2]), column = g.Slice(x, 1, start: 1);
        Value labels = g.Constant(Tensor.Borrow(new long[] { 1, 0 })), lengths = labels + 1;
        double[] input = [-1, 2, 3, 4];
        double[] Each(Func<double, double> formula) => [.. input.Select(formula)];
        static double Sigmoid(double v) => 1 / (1 + Math.Exp(-v));
        double[] softmax = [Sigmoid(-3), Sigmoid(3), Sigmoid(-1), Sigmoid(1)];
        g.Parameter("w", Tensor.Borrow(new float[,] { { 1, 1 } }));

        (Value Value, double[] Expected)[] cases =
        [
            (g.Linear(x, g.Parameter("w"), g.Parameter("b", [1], "ones")), [2, 8]), (g.Matmul(x, x), [7, 6, 9, 22]),
            (g.Relu(x), [0, 2, 3, 4]), (g.LeakyRelu(x, 0.5), [-0.5, 2, 3, 4]), (g.Sigmoid(x), Each(Sigmoid)),
            (g.Elu(x, 2), [2 / Math.E - 2, 2, 3, 4]), (g.Tanh(x), Each(Math.Tanh)), (g.Exp(x), Each(Math.Exp)),
            (g.Gelu(x), [-0.1586553, 1.9544997, 2.9959503, 3.9998733]), (g.Silu(x), Each(v => v * Sigmoid(v))),
            (g.Softplus(x), Each(v => Math.Log(1 + Math.Exp(v)))), (g.Log(column), [Math.Log(2), Math.Log(4)]),
            (g.Sqrt(column), [Math.Sqrt(2), 2]), (g.Abs(x), [1, 2, 3, 4]), (-x, Each(v => -v)), (g.Detach(x), input),
            (x + column, [1, 4, 7, 8]), (1 - x, Each(v => 1 - v)), (x * 0.5, Each(v => v / 2)), (8 / column, [4, 2]),
            (g.Pow(column, 3), [8, 64]), (g.Maximum(x, 3), [3, 3, 3, 4]), (g.Minimum(2, x), [-1, 2, 2, 2]),
            (g.Sum(g.Reshape(x, [-1, 1]), 1), input), (g.Sum(g.Flatten(x, 0), 0), [8]), (g.Dropout(x), input),
            (g.Sum(g.Squeeze(column, 1), -1), [6]), (g.Sum(g.Unsqueeze(x, 0), 0), input),
            (g.Transpose(x), [-1, 3, 2, 4]), (g.Transpose(x, [0, 1]), input),
            (g.Concat([x, column], 1), [-1, 2, 2, 3, 4, 4]), (g.Slice(x, 0, step: -1), [3, 4, -1, 2]),
            (g.Mean(x), [2]), (g.Max(x, 1), [2, 4]), (g.Min(x, [0], keepDims: true), [-1, 2]),
            (g.Cast(g.Argmax(x), DType.Float32), [1, 1]), (g.Softmax(x), softmax),
            (g.Softmax(x, lengths: lengths), [.. softmax[..2], 1, 0]),
            (g.LogSoftmax(x), [.. softmax.Select(p => Math.Log(p))]),
            (g.CrossEntropy(x, labels, reduction: "none"), [-Math.Log(softmax[1]), -Math.Log(softmax[2])]),
            (g.MseLoss(x, x + 2, reduction: "sum"), [16]), (g.Accuracy(x, labels), [0.5]),
        ];
        foreach (var (index, item) in cases.Index()) g.Output($"case{index}", item.Value);
        using var model = new Model(g, device);
        using var results = model.Run(Named("x", Tensor.Borrow(new float[,] { { -1, 2 }, { 3, 4 } })));
        foreach (var (index, (_, expected)) in cases.Index())
        {
            float[] actual = results[$"case{index}"].ToArray<float>();
            That(actual.Length == expected.Length &&
                actual.Zip(expected, (a, e) => Math.Abs(a - e) <= 1e-5 * (1 + Math.Abs(e))).All(close => close),
                $"case {index} to give {string.Join(", ", expected)}, not {string.Join(", ", actual)}");
        }
    }

    public static void LayersAreSharedOnlyOnRequest()
    {
        using var g = new Graph();
        var x = g.Input("x", ["batch", 3]);
        Same(g.Dense(x, 4, name: "d").Shape, "batch", 4);
        Throws<UnknownNameException>(() => g.Dense(x, 4, name: "d"), "'d'");
        g.Output("y", g.Dense(x, 4, name: "d", reuse: true));
        using var model = new Model(g);
        Same(model.Parameters().Keys, "d.weight", "d.bias");
        Same(model.Inputs().Concat(model.Outputs()).Select(v => $"{v}"),
            "x: float32 (batch, 3)", "y: float32 (batch, 4)");
        That(model.Nodes().Contains(new NodeInfo("d", "dense")));
    }

    public static void BadOpsAreRefused()
    {
        using Graph g = new(), other = new();
        var x = g.Input("x", [2, 3]);
        Throws<ShapeException>(() => g.Matmul(x, x), "matmul");
        Throws<DTypeException>(() => _ = x + g.Cast(x, DType.Int64), "int64");
        Throws<InvalidArgumentException>(() => other.Relu(x), "another graph");
        Throws<InvalidArgumentException>(() => g.Relu(null!));
        g.Dispose();
        Throws<ObjectDisposedException>(() => _ = x * 2);
    }
}
