namespace Headrace;

public sealed partial class Graph
{
    /// <summary>The sum over some axes, or over all if they are null.</summary>
    public Value Sum(Value x, IReadOnlyList<int>? axis = null, bool keepDims = false, string? name = null) =>
        Reduce("sum", name, x, axis, keepDims);

    /// <summary>The sum over one axis.</summary>
    public Value Sum(Value x, int axis, bool keepDims = false, string? name = null) => Sum(x, [axis], keepDims, name);

    /// <summary>The mean over some axes, or over all if they are null.</summary>
    public Value Mean(Value x, IReadOnlyList<int>? axis = null, bool keepDims = false, string? name = null) =>
        Reduce("mean", name, x, axis, keepDims);

    /// <summary>The mean over one axis.</summary>
    public Value Mean(Value x, int axis, bool keepDims = false, string? name = null) => Mean(x, [axis], keepDims, name);

    /// <summary>The product over some axes, or over all if they are null.</summary>
    public Value Prod(Value x, IReadOnlyList<int>? axis = null, bool keepDims = false, string? name = null) =>
        Reduce("prod", name, x, axis, keepDims);

    /// <summary>The product over one axis.</summary>
    public Value Prod(Value x, int axis, bool keepDims = false, string? name = null) => Prod(x, [axis], keepDims, name);

    /// <summary>The largest element over some axes, or over all if they are null.</summary>
    public Value Max(Value x, IReadOnlyList<int>? axis = null, bool keepDims = false, string? name = null) =>
        Reduce("max", name, x, axis, keepDims);

    /// <summary>The largest element over one axis.</summary>
    public Value Max(Value x, int axis, bool keepDims = false, string? name = null) => Max(x, [axis], keepDims, name);

    /// <summary>The smallest element over some axes, or over all if they are null.</summary>
    public Value Min(Value x, IReadOnlyList<int>? axis = null, bool keepDims = false, string? name = null) =>
        Reduce("min", name, x, axis, keepDims);

    /// <summary>The smallest element over one axis.</summary>
    public Value Min(Value x, int axis, bool keepDims = false, string? name = null) => Min(x, [axis], keepDims, name);

    /// <summary>The int64 position of the largest element along an axis.</summary>
    public Value Argmax(Value x, int axis = -1, bool keepDims = false, string? name = null) =>
        Reduce("argmax", name, x, axis, keepDims);

    private Value Reduce(string op, string? name, Value x, object? axis, bool keepDims) =>
        Apply(op, name, [x], [("axis", axis), ("keepdims", keepDims)]);
}
