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

    /// <summary>a / b for integers, rounded toward zero. It is 0 where b is.</summary>
    public Value TruncDivide(Operand a, Operand b, string? name = null) => Broadcast("trunc_divide", name, a, b);

    /// <summary>a to the power b, with numpy's broadcasting.</summary>
    public Value Pow(Operand a, Operand b, string? name = null) => Broadcast("pow", name, a, b);

    /// <summary>The larger of each pair, with numpy's broadcasting.</summary>
    public Value Maximum(Operand a, Operand b, string? name = null) => Broadcast("maximum", name, a, b);

    /// <summary>The smaller of each pair, with numpy's broadcasting.</summary>
    public Value Minimum(Operand a, Operand b, string? name = null) => Broadcast("minimum", name, a, b);

    /// <summary>x, raised to <paramref name="min"/> and then lowered to <paramref name="max"/>.</summary>
    public Value Clip(Value x, Operand? min = null, Operand? max = null, string? name = null) =>
        Apply("clip", name, [x, min is { } low ? Beside(low, x) : null, max is { } high ? Beside(high, x) : null]);

    /// <summary>Whether a equals b, as bool, with numpy's broadcasting.</summary>
    public Value Equal(Operand a, Operand b, string? name = null) => Broadcast("equal", name, a, b);

    /// <summary>Whether a is less than b, as bool, with numpy's broadcasting.</summary>
    public Value Less(Operand a, Operand b, string? name = null) => Broadcast("less", name, a, b);

    /// <summary>Whether a is at most b, as bool, with numpy's broadcasting.</summary>
    public Value LessEqual(Operand a, Operand b, string? name = null) => Broadcast("less_equal", name, a, b);

    /// <summary>Whether a is greater than b, as bool, with numpy's broadcasting.</summary>
    public Value Greater(Operand a, Operand b, string? name = null) => Broadcast("greater", name, a, b);

    /// <summary>Whether a is at least b, as bool, with numpy's broadcasting.</summary>
    public Value GreaterEqual(Operand a, Operand b, string? name = null) => Broadcast("greater_equal", name, a, b);

    /// <summary>a where the bool condition holds, and b elsewhere, with numpy's broadcasting.</summary>
    public Value Where(Value condition, Operand a, Operand b, string? name = null) =>
        Apply("where", name, [condition, Beside(a, b.Value), Beside(b, a.Value)]);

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

    /// <summary>The error function.</summary>
    public Value Erf(Value x, string? name = null) => Apply("erf", name, [x]);

    /// <summary>x itself, but no gradient flows back through it.</summary>
    public Value Detach(Value x, string? name = null) => Apply("detach", name, [x]);

    /// <summary>x with elements of another type.</summary>
    public Value Cast(Value x, DType dtype, string? name = null) => Apply("cast", name, [x], [("dtype", dtype.Name())]);

    private Value Broadcast(string op, string? name, Operand a, Operand b) =>
        Apply(op, name, [Beside(a, b.Value), Beside(b, a.Value)]);

    private Value Beside(Operand operand, Value? other) => operand.Value ?? Scalar(operand.Number, like: other);
}
