namespace Headrace.Tests;

internal static class ComparisonCases
{
    private static void Gives(string device, Func<Value, Value> compare, params float[] expected)
    {
        using var g = new Graph();
        g.Output("y", g.Cast(compare(g.Input("x", ["n"])), DType.Float32));
        using var model = new Model(g, device);
        Holds(model.Run(Named("x", Tensor.Borrow(new[] { -6f, 0, 3, float.NaN })))["y"], expected);
    }

    public static void OperatorsCompareElements(string device)
    {
        Gives(device, x => x == 0, 0, 1, 0, 0);
        Gives(device, x => 3.0 == x, 0, 0, 1, 0);
        Gives(device, x => x != 0.0, 1, 0, 1, 1);
        Gives(device, x => 3 != x, 1, 1, 0, 1);
        Gives(device, x => x < 0, 1, 0, 0, 0);
        Gives(device, x => x <= -x, 1, 1, 0, 0);
        Gives(device, x => x > 0, 0, 0, 1, 0);
        Gives(device, x => x >= 0, 0, 1, 1, 0);
        Gives(device, x => 0 < x, 0, 0, 1, 0);
        Gives(device, x => 0 <= x, 0, 1, 1, 0);
        Gives(device, x => 0 > x, 1, 0, 0, 0);
        Gives(device, x => 0 >= x, 1, 1, 0, 0);
    }

    public static void TwoValuesCompareAsReferences()
    {
        using var g = new Graph();
        Value a = g.Input("a", [3]), b = g.Input("b", [4], DType.Int64), same = a;
        That(new List<Value> { b, a }.IndexOf(a) == 1 && new HashSet<Value> { a, b, same }.Count == 2);
        That(a == same && a != b && a != null);
    }
}
