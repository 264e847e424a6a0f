namespace Headrace;

public sealed partial class Graph
{
    /// <summary>a + b, with numpy's broadcasting.</summary>
    public Value Add(Operand a, Operand b, string? name = null) => Broadcast("add", name, a, b);

    /// <summary>a - b, with numpy's broadcasting.</summary>
    public Value Sub(Operand a, Operand b, string? name = null) => Broadcast("sub", name, a, b);

    /// <summary>a * b, with numpy's broadcasting.</summary>
    public Value Mul(Operand a, Operand b, string? name = null) => Broadcast("mul", name, a, b);

    /// <summary>a / b, with numpy's broadcasting.</summary>
    public Value Div(Operand a, Operand b, string? name = null) => Broadcast("div", name, a, b);

    /// <summary>a to the power b, with numpy's broadcasting.</summary>
    public Value Pow(Operand a, Operand b, string? name = null) => Broadcast("pow", name, a, b);

    /// <summary>The larger of each pair, with numpy's broadcasting.</summary>
    public Value Maximum(Operand a, Operand b, string? name = null) => Broadcast("maximum", name, a, b);

    /// <summary>The smaller of each pair, with numpy's broadcasting.</summary>
    public Value Minimum(Operand a, Operand b, string? name = null) => Broadcast("minimum", name, a, b);

    /// <summary>-x.</summary>
    public Value Neg(Value x, string? name = null) => Apply("neg", name, [x]);

    /// <summary>The absolute value.</summary>
    public Value Abs(Value x, string? name = null) => Apply("abs", name, [x]);

    /// <summary>e to the power x.</summary>
    public Value Exp(Value x, string? name = null) => Apply("exp", name, [x]);

    /// <summary>The natural logarithm.</summary>
    public Value Log(Value x, string? name = null) => Apply("log", name, [x]);

    /// <summary>The square root.</summary>
    public Value Sqrt(Value x, string? name = null) => Apply("sqrt", name, [x]);

    /// <summary>x itself, but no gradient flows back through it.</summary>
    public Value Detach(Value x, string? name = null) => Apply("detach", name, [x]);

    /// <summary>x with elements of another type.</summary>
    public Value Cast(Value x, DType dtype, string? name = null) => Apply("cast", name, [x], [("dtype", dtype.Name())]);

    private Value Broadcast(string op, string? name, Operand a, Operand b) =>
        Apply(op, name, [a.Value ?? Scalar(a.Number, like: b.Value), b.Value ?? Scalar(b.Number, like: a.Value)]);
}
