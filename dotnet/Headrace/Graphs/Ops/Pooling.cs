namespace Headrace;

public sealed partial class Graph
{
    /// <summary><see cref="MaxPool2d"/> for x of shape (batch, channels, length).</summary>
    public Value MaxPool1d(
        Value x, long kernelSize, long? stride = null, Padding padding = default, long dilation = 1,
        bool ceilMode = false, string? name = null) =>
        Apply("max_pool1d", name, [x],
            [.. Window(kernelSize, stride ?? default(PerAxis), padding, dilation), ("ceil_mode", ceilMode)]);

    /// <summary>The largest element of each window.</summary>
    /// <param name="x">Of shape (batch, channels, height, width).</param>
    /// <param name="kernelSize">The extents of a window.</param>
    /// <param name="stride">The step from one window to the next. By default, kernelSize.</param>
    /// <param name="padding">A margin around x, which is never the largest.</param>
    /// <param name="dilation">The step from one element of a window to the next. By default, 1.</param>
    /// <param name="ceilMode">Keeps a last window that hangs over the edge.</param>
    /// <param name="name">The node's name.</param>
    public Value MaxPool2d(
        Value x, PerAxis kernelSize, PerAxis stride = default, Padding padding = default, PerAxis dilation = default,
        bool ceilMode = false, string? name = null) =>
        Apply("max_pool2d", name, [x], [.. Window(kernelSize, stride, padding, dilation), ("ceil_mode", ceilMode)]);

    /// <summary><see cref="AvgPool2d"/> for x of shape (batch, channels, length).</summary>
    public Value AvgPool1d(
        Value x, long kernelSize, long? stride = null, Padding padding = default, long dilation = 1,
        bool ceilMode = false, bool countIncludePad = true, string? name = null) =>
        Apply("avg_pool1d", name, [x],
            [.. Window(kernelSize, stride ?? default(PerAxis), padding, dilation), ("ceil_mode", ceilMode),
                ("count_include_pad", countIncludePad)]);

    /// <summary>The mean of each window, given as for <see cref="MaxPool2d"/>.</summary>
    /// <remarks>The padding counts as zeros with <c>countIncludePad</c>, and is otherwise left out.</remarks>
    public Value AvgPool2d(
        Value x, PerAxis kernelSize, PerAxis stride = default, Padding padding = default, PerAxis dilation = default,
        bool ceilMode = false, bool countIncludePad = true, string? name = null) =>
        Apply("avg_pool2d", name, [x],
            [.. Window(kernelSize, stride, padding, dilation), ("ceil_mode", ceilMode),
                ("count_include_pad", countIncludePad)]);

    /// <summary>Means over a grid of <paramref name="outputSize"/> windows that covers the image.</summary>
    public Value AdaptiveAvgPool2d(Value x, PerAxis outputSize, string? name = null) =>
        Apply("adaptive_avg_pool2d", name, [x], [("output_size", outputSize.Numbers)]);

    /// <summary>The mean of each channel of each signal or image, of shape (batch, channels).</summary>
    public Value GlobalAvgPool(Value x, string? name = null) => Apply("global_avg_pool", name, [x]);

    /// <summary>The largest element of each channel of each signal or image, of shape (batch, channels).</summary>
    public Value GlobalMaxPool(Value x, string? name = null) => Apply("global_max_pool", name, [x]);
}
