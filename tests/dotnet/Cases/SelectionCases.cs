namespace Headrace.Tests;

internal static class SelectionCases
{
    private static void Gives(string device, Func<Graph, Value, Value> build, params float[] expected)
    {
        using var g = new Graph();
        g.Output("y", g.Cast(build(g, g.Input("x", ["n"])), DType.Float32));
        using var model = new Model(g, device);
        Holds(model.Run(Named("x", Tensor.Borrow(new[] { -6f, 0, 3, 9 })))["y"], expected);
    }

    public static void ElementsAreComparedAndChosen(string device)
    {
        Gives(device, (g, x) => g.Equal(x, 3), 0, 0, 1, 0);
        Gives(device, (g, x) => g.Less(x, 3), 1, 1, 0, 0);
        Gives(device, (g, x) => g.LessEqual(x, 3), 1, 1, 1, 0);
        Gives(device, (g, x) => g.GreaterEqual(x, 3), 0, 0, 1, 1);
        Gives(device, (g, x) => g.Where(g.Greater(x, 3), 0.5, x), -6, 0, 3, 0.5f);
        Gives(device, (g, x) => g.Clip(x, max: 2), -6, 0, 2, 2);
        Gives(device, (g, x) => g.Relu6(x) + g.Hardsigmoid(x) + g.Hardswish(x) + g.Erf(x * 2), -1, 0.5f, 8, 17);
        Gives(device, (g, x) => g.Prod(x + 1, axis: 0), -200);
    }

    public static void AShapeIsAValue(string device)
    {
        static Value Half(Graph g, Value x) => g.TruncDivide(g.Shape(x), 2);
        Gives(device, (g, x) => g.Take(x, g.Arange(Half(g, x)) - 1), 9, -6);
        Gives(device, (g, x) => g.DynamicSlice(x, 0, Half(g, x), g.Shape(x)), 3, 9);
        Gives(device, (g, x) => g.Sum(g.DynamicReshape(x, g.Concat([Half(g, x), Half(g, x)])), axis: 0), -3, 9);
        Gives(device, (g, x) => g.BroadcastTo(g.Max(x), Half(g, x)), 9, 9);
    }
}
