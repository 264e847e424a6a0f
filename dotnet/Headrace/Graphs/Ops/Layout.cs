namespace Headrace;

public sealed partial class Graph
{
    /// <summary>The same elements in another shape, where -1 is inferred and 0 keeps x's extent.</summary>
    public Value Reshape(Value x, IReadOnlyList<long> shape, string? name = null) =>
        Apply("reshape", name, [x], [("shape", shape)]);

    /// <summary>Merges a run of axes, both ends included, into one.</summary>
    public Value Flatten(Value x, int startAxis = 1, int endAxis = -1, string? name = null) =>
        Apply("flatten", name, [x], [("start_axis", startAxis), ("end_axis", endAxis)]);

    /// <summary>Removes an axis of extent 1.</summary>
    public Value Squeeze(Value x, int axis, string? name = null) => Apply("squeeze", name, [x], [("axis", axis)]);

    /// <summary>Inserts an axis of extent 1.</summary>
    public Value Unsqueeze(Value x, int axis, string? name = null) => Apply("unsqueeze", name, [x], [("axis", axis)]);

    /// <summary>Permutes the axes as numpy does: axis i of the result is axes[i] of x. Null reverses them.</summary>
    public Value Transpose(Value x, IReadOnlyList<int>? axes = null, string? name = null) =>
        Apply("transpose", name, [x], [("axes", axes)]);

    /// <summary>Joins values along an axis that they all have.</summary>
    public Value Concat(IReadOnlyList<Value> values, int axis = 0, string? name = null) =>
        Apply("concat", name, [.. values], [("axis", axis)]);

    /// <summary>Python's start:stop:step along one axis: negative positions count from the end.</summary>
    public Value Slice(Value x, int axis, long? start = null, long? stop = null, long step = 1, string? name = null) =>
        Apply("slice", name, [x], [("axis", axis), ("start", start), ("stop", stop), ("step", step)]);
}
