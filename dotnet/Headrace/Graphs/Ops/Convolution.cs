namespace Headrace;

public sealed partial class Graph
{
    /// <summary><see cref="Conv2d"/> for x of shape (batch, channels, length).</summary>
    public Value Conv1d(
        Value x, long outChannels, long kernelSize, long stride = 1, Padding padding = default, long dilation = 1,
        long groups = 1, bool bias = true, string? activation = null, string algorithm = "auto", string? name = null,
        bool reuse = false) =>
        Apply("conv1d", name, [x],
            [.. Window(kernelSize, stride, padding, dilation), ("out_channels", outChannels), ("groups", groups),
                ("bias", bias), ("activation", activation), ("algorithm", algorithm)], reuse);

    /// <summary>A convolutional layer, which creates its own parameters.</summary>
    /// <param name="x">Of shape (batch, channels, height, width).</param>
    /// <param name="outChannels">The number of filters.</param>
    /// <param name="kernelSize">The extents of a filter.</param>
    /// <param name="stride">The step from one window to the next. By default, 1.</param>
    /// <param name="padding">The zeros around x.</param>
    /// <param name="dilation">The step from one tap of a filter to the next. By default, 1.</param>
    /// <param name="groups">Splits the channels and the filters into this many independent parts.</param>
    /// <param name="bias">Whether there is a "name.bias".</param>
    /// <param name="activation">The op to apply to the result, such as "relu".</param>
    /// <param name="algorithm">"auto", "direct", "winograd", "winograd_2", "winograd_4" or "winograd_6".</param>
    /// <param name="name">Prefixes "name.weight", which is (outChannels, channels / groups, height, width).</param>
    /// <param name="reuse">Shares the parameters of the earlier layer of this name, instead of refusing.</param>
    /// <returns>Of shape (batch, outChannels, new height, new width).</returns>
    public Value Conv2d(
        Value x, long outChannels, PerAxis kernelSize, PerAxis stride = default, Padding padding = default,
        PerAxis dilation = default, long groups = 1, bool bias = true, string? activation = null,
        string algorithm = "auto", string? name = null, bool reuse = false) =>
        Apply("conv2d", name, [x],
            [.. Window(kernelSize, stride, padding, dilation), ("out_channels", outChannels), ("groups", groups),
                ("bias", bias), ("activation", activation), ("algorithm", algorithm)], reuse);

    /// <summary><see cref="Conv1d"/> or <see cref="Conv2d"/>, by x's rank, with weights of your own.</summary>
    public Value Convolve(
        Value x, Value weight, Value? bias = null, PerAxis stride = default, Padding padding = default,
        PerAxis dilation = default, long groups = 1, string algorithm = "auto", string? name = null) =>
        Apply("convolve", name, [x, weight, bias],
            [.. Window(default, stride, padding, dilation), ("groups", groups), ("algorithm", algorithm)]);

    private static (string, object?)[] Window(PerAxis kernelSize, PerAxis stride, Padding padding, PerAxis dilation) =>
        [("kernel_size", kernelSize.Numbers), ("stride", stride.Numbers), ("padding", padding.Setting),
            ("dilation", dilation.Numbers)];
}
