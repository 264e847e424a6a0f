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

    /// <summary>The slices of x along an axis that the indices name. Negative ones count from the end.</summary>
    public Value Take(Value x, Value indices, int axis = 0, string? name = null) =>
        Apply("take", name, [x, indices], [("axis", axis)]);

    /// <summary>
    /// The int64 extents that x has in a call. They, and integers computed from them and from constants, can be given
    /// to <see cref="Arange"/>, <see cref="BroadcastTo"/>, <see cref="DynamicReshape"/> and <see cref="DynamicSlice"/>.
    /// </summary>
    public Value Shape(Value x, string? name = null) => Apply("shape", name, [x]);

    /// <summary>The int64 numbers from 0 to below <paramref name="stop"/>, which may come from a shape.</summary>
    public Value Arange(Value stop, string? name = null) => Apply("arange", name, [stop]);

    /// <summary>x, repeated as it would be beside an operand of that shape.</summary>
    public Value BroadcastTo(Value x, Value shape, string? name = null) => Apply("broadcast_to", name, [x, shape]);

    /// <summary>x in a shape that comes from other shapes. One extent may be -1, and 0 means 0.</summary>
    public Value DynamicReshape(Value x, Value shape, string? name = null) =>
        Apply("dynamic_reshape", name, [x, shape]);

    /// <summary><see cref="Slice"/>, with bounds that come from shapes.</summary>
    public Value DynamicSlice(Value x, int axis, Value start, Value stop, long step = 1, string? name = null) =>
        Apply("dynamic_slice", name, [x, start, stop], [("axis", axis), ("step", step)]);
}
