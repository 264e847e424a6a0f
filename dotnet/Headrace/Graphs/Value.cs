namespace Headrace;

/// <summary>A value in a <see cref="Headrace.Graph"/>. Its operators add ops, with numpy's broadcasting.</summary>
/// <remarks>
/// Comparisons such as <c>x &lt; y</c> and <c>tokens != 0</c> give bool values. Between two values, <c>==</c> compares
/// references, and <see cref="Graph.Equal"/> compares elements.
/// </remarks>
public sealed partial class Value
{
    internal Value(Graph graph, long id) => (Graph, Id) = (graph, id);

    /// <summary>The graph that it belongs to.</summary>
    public Graph Graph { get; }

    /// <summary>The name of the input, parameter or op that gives it.</summary>
    public string Name => Graph.Describe(this).Name;

    /// <summary>The type of its elements.</summary>
    public DType DType => Graph.Describe(this).DType;

    /// <summary>Its axes.</summary>
    public IReadOnlyList<Dimension> Shape => Graph.Describe(this).Shape;

    /// <summary>The number of axes.</summary>
    public int Rank => Shape.Count;

    internal long Id { get; }

    /// <summary>Indexes it as numpy does, as in <c>x[.., ^1]</c> or <c>x[Subscript.Ellipsis, 1..3]</c>.</summary>
    /// <param name="subscripts">One for each axis, from the first. Axes that get none are taken whole.</param>
    /// <returns>The elements that they pick, as a new value of the graph.</returns>
    /// <exception cref="OutOfRangeException">
    /// A position is outside an axis of fixed extent, or there are more subscripts than axes.
    /// </exception>
    /// <exception cref="ShapeException">
    /// A mask does not fit its axes, or values of positions do not broadcast.
    /// </exception>
    /// <exception cref="DTypeException">A subscript is a value of floats.</exception>
    /// <exception cref="InvalidArgumentException">A step is 0, or a value is of another graph.</exception>
    public Value this[params ReadOnlySpan<Subscript> subscripts] => Graph.Index(this, subscripts);

    /// <inheritdoc cref="Graph.Neg" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator -(Value x) => x.Graph.Neg(x);

    /// <inheritdoc cref="Graph.Add" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator +(Value a, Operand b) => a.Graph.Add(a, b);

    /// <inheritdoc cref="Graph.Add" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator +(double a, Value b) => b.Graph.Add(a, b);

    /// <inheritdoc cref="Graph.Sub" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator -(Value a, Operand b) => a.Graph.Sub(a, b);

    /// <inheritdoc cref="Graph.Sub" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator -(double a, Value b) => b.Graph.Sub(a, b);

    /// <inheritdoc cref="Graph.Mul" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator *(Value a, Operand b) => a.Graph.Mul(a, b);

    /// <inheritdoc cref="Graph.Mul" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator *(double a, Value b) => b.Graph.Mul(a, b);

    /// <inheritdoc cref="Graph.Div" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator /(Value a, Operand b) => a.Graph.Div(a, b);

    /// <inheritdoc cref="Graph.Div" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator /(double a, Value b) => b.Graph.Div(a, b);

    /// <inheritdoc cref="Graph.BitwiseNot" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator ~(Value x) => x.Graph.BitwiseNot(x);

    /// <inheritdoc cref="Graph.BitwiseAnd" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator &(Value a, Operand b) => a.Graph.BitwiseAnd(a, b);

    /// <inheritdoc cref="Graph.BitwiseAnd" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator &(long a, Value b) => b.Graph.BitwiseAnd(a, b);

    /// <inheritdoc cref="Graph.BitwiseOr" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator |(Value a, Operand b) => a.Graph.BitwiseOr(a, b);

    /// <inheritdoc cref="Graph.BitwiseOr" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator |(long a, Value b) => b.Graph.BitwiseOr(a, b);

    /// <inheritdoc cref="Graph.BitwiseXor" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator ^(Value a, Operand b) => a.Graph.BitwiseXor(a, b);

    /// <inheritdoc cref="Graph.BitwiseXor" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator ^(long a, Value b) => b.Graph.BitwiseXor(a, b);

    /// <inheritdoc cref="Graph.Less" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator <(Value a, Operand b) => a.Graph.Less(a, b);

    /// <inheritdoc cref="Graph.Less" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator <(double a, Value b) => b.Graph.Less(a, b);

    /// <inheritdoc cref="Graph.LessEqual" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator <=(Value a, Operand b) => a.Graph.LessEqual(a, b);

    /// <inheritdoc cref="Graph.LessEqual" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator <=(double a, Value b) => b.Graph.LessEqual(a, b);

    /// <inheritdoc cref="Graph.Greater" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator >(Value a, Operand b) => a.Graph.Greater(a, b);

    /// <inheritdoc cref="Graph.Greater" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator >(double a, Value b) => b.Graph.Greater(a, b);

    /// <inheritdoc cref="Graph.GreaterEqual" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator >=(Value a, Operand b) => a.Graph.GreaterEqual(a, b);

    /// <inheritdoc cref="Graph.GreaterEqual" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator >=(double a, Value b) => b.Graph.GreaterEqual(a, b);

    // == and != take numbers, not operands, so that between two values or with null they still compare references.

    /// <inheritdoc cref="Graph.Equal" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator ==(Value a, double b) => a.Graph.Equal(a, b);

    /// <summary>Whether a differs from b, as bool.</summary>
    /// <param name="a">The left operand.</param>
    /// <param name="b">The right operand.</param>
    /// <returns>A bool for each element of the value.</returns>
    /// <exception cref="DTypeException">The value's type cannot be compared, or cannot hold the number.</exception>
    public static Value operator !=(Value a, double b) => Not(a == b);

    /// <inheritdoc cref="Graph.Equal" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator ==(Value a, long b) => a.Graph.Equal(a, b);

    /// <inheritdoc cref="operator !=(Value, double)"/>
    public static Value operator !=(Value a, long b) => Not(a == b);

    /// <inheritdoc cref="Graph.Equal" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator ==(double a, Value b) => b.Graph.Equal(a, b);

    /// <inheritdoc cref="operator !=(Value, double)"/>
    public static Value operator !=(double a, Value b) => Not(a == b);

    /// <inheritdoc cref="Graph.Equal" path="/*[not(@name='name' or contains(@cref, 'UnknownName'))]"/>
    public static Value operator ==(long a, Value b) => b.Graph.Equal(a, b);

    /// <inheritdoc cref="operator !=(Value, double)"/>
    public static Value operator !=(long a, Value b) => Not(a == b);

    /// <summary>Whether <paramref name="obj"/> is this very object. <see cref="Graph.Equal"/> compares elements.</summary>
    /// <inheritdoc/>
    public override bool Equals(object? obj) => ReferenceEquals(this, obj);

    /// <inheritdoc/>
    public override int GetHashCode() => base.GetHashCode();

    /// <summary>The type and shape, as in "Value(float32, (batch, 10))".</summary>
    /// <inheritdoc/>
    public override string ToString() => Graph.IsDisposed ? "Value(disposed)" : $"Value({DType.Name()}, {Shape})";

    private static Value Not(Value mask) => mask.Graph.Cast(mask, DType.Int32) == 0;
}
