namespace Headrace;

/// <summary>A value in a <see cref="Headrace.Graph"/>. Its operators add ops, with numpy's broadcasting.</summary>
public sealed class Value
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

    /// <inheritdoc cref="Graph.Neg"/>
    public static Value operator -(Value x) => x.Graph.Neg(x);

    /// <inheritdoc cref="Graph.Add"/>
    public static Value operator +(Value a, Operand b) => a.Graph.Add(a, b);

    /// <inheritdoc cref="Graph.Add"/>
    public static Value operator +(double a, Value b) => b.Graph.Add(a, b);

    /// <inheritdoc cref="Graph.Sub"/>
    public static Value operator -(Value a, Operand b) => a.Graph.Sub(a, b);

    /// <inheritdoc cref="Graph.Sub"/>
    public static Value operator -(double a, Value b) => b.Graph.Sub(a, b);

    /// <inheritdoc cref="Graph.Mul"/>
    public static Value operator *(Value a, Operand b) => a.Graph.Mul(a, b);

    /// <inheritdoc cref="Graph.Mul"/>
    public static Value operator *(double a, Value b) => b.Graph.Mul(a, b);

    /// <inheritdoc cref="Graph.Div"/>
    public static Value operator /(Value a, Operand b) => a.Graph.Div(a, b);

    /// <inheritdoc cref="Graph.Div"/>
    public static Value operator /(double a, Value b) => b.Graph.Div(a, b);

    /// <summary>The type and shape, as in "Value(float32, (batch, 10))".</summary>
    public override string ToString() => $"Value({DType.Name()}, ({string.Join(", ", Shape)}))";
}
