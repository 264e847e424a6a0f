namespace Headrace.Tests;

internal static class BuilderCases
{
    private static void Gives(string device, Func<Value, Value> index, params float[] expected)
    {
        using var g = new Graph();
        g.Output("y", index(g.Input("x", ["batch", 3])));
        using var model = new Model(g, device);
        Holds(model.Run(Named("x", Tensor.Borrow(new float[,] { { 0, 1, 2 }, { 3, 4, 5 } })))["y"], expected);
    }

    public static void ValuesAreIndexedAsInNumpy(string device)
    {
        Gives(device, x => x[.., ^1], 2, 5);
        Gives(device, x => x[-1], 3, 4, 5);
        Gives(device, x => x[..^1, 1..], 1, 2);
        Gives(device, x => x[^0..]);
        Gives(device, x => x[Subscript.Ellipsis, Subscript.Slice(step: -2)], 2, 0, 5, 3);
        Gives(device, x => x[0, Subscript.Slice(1, x.Graph.Shape(x)[0])], 1);
        Gives(device, x => x[x.Graph.Constant(Tensor.Borrow(new long[] { 1, 0 })), 0], 3, 0);
        Gives(device, x => x[(x > 0) & ~(x > 2) | (x == 5) ^ (x < 0)], 1, 2, 5);

        using var g = new Graph();
        var x = g.Input("x", ["batch", 3]);
        Same(x[.., Subscript.NewAxis].Shape, "batch", 1, 3);
        Throws<OutOfRangeException>(() => _ = x[.., 3], "the index 3");
        Throws<OutOfRangeException>(() => _ = x[.., ^0], "out of range");
        Throws<InvalidArgumentException>(() => Subscript.Slice(0.5), "whole number");
    }

    public static void ScopesNestAndEndOnce()
    {
        using var g = new Graph();
        var x = g.Input("x", ["batch", 3]);
        using (g.Scope("a"))
        {
            var inner = g.Scope("b");
            That(g.Dense(x, 2, name: "d").Name == "a.b.d");
            inner.Dispose();
            inner.Dispose();
            That(g.Relu(x).Name == "a.relu_0" && g.Parameter("b.d.bias").Name == "a.b.d.bias");
        }
        g.Output("y", g.Relu(x, name: "r"));
        That($"{g}" ==
            "Graph(inputs=[x: float32 (batch, 3)], outputs=[y: float32 (batch, 3)], layers=3, parameters=8)");
        using var model = new Model(g);
        That(g.Summary() == model.Summary() && model.Nodes()[^1].Name == "r");
    }

    public static void InitializersHaveTheirMeansAndDeviations()
    {
        (Initializer Initializer, double Mean, double Deviation)[] cases =
        [
            (Init.Zeros(), 0, 0), (Init.Ones(), 1, 0), (Init.Constant(-2), -2, 0), (Init.Normal(1, 3), 1, 3),
            (Init.Uniform(2, 8), 5, Math.Sqrt(3)), (Init.TruncNormal(1, 2, -1, 3), 1, 1.079),
            (Init.XavierUniform(2), 0, 2 * Math.Sqrt(2 / 500.0)), (Init.XavierNormal(), 0, Math.Sqrt(2 / 500.0)),
            (Init.KaimingUniform(1), 0, 0.1), (Init.KaimingNormal(0, "fan_out", "selu"), 0, 0.75 / 20),
            (Init.Orthogonal(3), 0, 3 / 20.0),
        ];
        using var g = new Graph();
        foreach (var (index, item) in cases.Index())
        {
            g.Output($"w{index}", g.Parameter($"w{index}", [400, 100]));
            g.Initialize($"w{index}", item.Initializer);
        }
        Throws<UnknownNameException>(() => g.Initialize(["w*", "b*"], Init.Ones()), "'b*' matches no parameter");
        using var model = new Model(g);
        using var parameters = model.Parameters();
        foreach (var (index, (_, mean, deviation)) in cases.Index())
        {
            double[] offsets = [.. parameters[$"w{index}"].ToArray<float>().Select(value => value - mean)];
            That(Math.Abs(offsets.Average()) <= 0.02 * deviation, $"the mean of case {index}");
            That(Math.Abs(Math.Sqrt(offsets.Average(offset => offset * offset)) - deviation) <= 0.02 * deviation,
                $"the deviation of case {index}");
        }
    }

    public static void FrozenParametersStayAsTheyAre(string device)
    {
        using var g = new Graph();
        var both = g.Parameter("a", [1], "ones") + g.Parameter("b", [1], "ones");
        g.FreezeParameters("a");
        g.Output("loss", g.Sum(both * g.Input("x", [1])));
        using var model = new Model(g, device);
        using var trainer = new Trainer(model, new Sgd(1));
        trainer.Step(Named("x", Tensor.Borrow(new float[] { 3 })));
        using var parameters = model.Parameters();
        Same("ab".Select(name => parameters[$"{name}"].ToArray<float>()[0]), 1, -2);
    }

    public static void FrozenBatchNormKeepsItsStatistics(string device)
    {
        using var g = new Graph();
        var x = g.Input("x", ["batch", 1]);
        var frozen = g.BatchNorm(x, frozen: true, name: "a") + g.BatchNorm(x, name: "b");
        g.FreezeBatchNorm();
        g.Output("loss", g.Sum(frozen + g.BatchNorm(x, momentum: 1, name: "c")));
        using var model = new Model(g, device);
        using var trainer = new Trainer(model, new Sgd());
        trainer.Step(Named("x", Tensor.Borrow(new float[,] { { 1 }, { 3 } })));
        using var parameters = model.Parameters();
        Same("abc".Select(layer => parameters[$"{layer}.running_mean"].ToArray<float>()[0]), 0, 0, 2);
    }
}
