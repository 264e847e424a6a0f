namespace Headrace;

public sealed partial class Graph
{
    /// <summary>(x - mean) / sqrt(variance + eps) * weight + bias, for each channel.</summary>
    /// <remarks>
    /// Training uses the batch's own mean and variance, and evaluation "name.running_mean" and "name.running_var".
    /// </remarks>
    /// <param name="x">Of shape (batch, channels), with up to two more axes.</param>
    /// <param name="eps">Is added to the variance.</param>
    /// <param name="momentum">How far a training step moves the running statistics towards the batch's.</param>
    /// <param name="affine">Whether there are "name.weight", of ones, and "name.bias", of zeros.</param>
    /// <param name="name">Prefixes the parameters.</param>
    /// <param name="reuse">Shares the parameters of the earlier layer of this name, instead of refusing.</param>
    public Value BatchNorm(
        Value x, double eps = 1e-5, double momentum = 0.1, bool affine = true, string? name = null,
        bool reuse = false) =>
        Apply("batch_norm", name, [x], [("eps", eps), ("momentum", momentum), ("affine", affine)], reuse);

    /// <summary>x / pow(k + alpha * the mean of x * x over <c>size</c> neighbouring channels, beta).</summary>
    /// <remarks><c>before</c> of those channels come before x's own: by default size / 2, as in PyTorch.</remarks>
    public Value LocalResponseNorm(
        Value x, long size, double alpha = 1e-4, double beta = 0.75, double k = 1, long? before = null,
        string? name = null) =>
        Apply("local_response_norm", name, [x],
            [("size", size), ("alpha", alpha), ("beta", beta), ("k", k), ("before", before)]);

    /// <summary>Extends the last axes of x, or crops them by negative amounts.</summary>
    /// <param name="x">Of any type.</param>
    /// <param name="padding">For each of the last axes, in their order: <c>[(top, bottom), (left, right)]</c>.</param>
    /// <param name="mode">"constant", "reflect" (a mirror on the outermost element) or "replicate".</param>
    /// <param name="value">What "constant" pads with.</param>
    /// <param name="name">The node's name.</param>
    public Value Pad(
        Value x, IReadOnlyList<(long Before, long After)> padding, string mode = "constant", double value = 0,
        string? name = null) =>
        Apply("pad", name, [x],
            [("padding", padding.SelectMany(pair => (long[])[pair.Before, pair.After])), ("mode", mode),
                ("value", value)]);
}
