namespace Headrace;

public sealed partial class Graph
{
    /// <summary>A fully connected layer over the last axis, which creates its own parameters.</summary>
    /// <param name="x">Of shape (..., in).</param>
    /// <param name="units">The extent of the result's last axis.</param>
    /// <param name="activation">The op to apply to the result, such as "relu".</param>
    /// <param name="bias">Whether there is a "name.bias" beside "name.weight", which is (units, in).</param>
    /// <param name="name">Prefixes the parameters.</param>
    /// <param name="reuse">Shares the parameters of the earlier layer of this name, instead of refusing.</param>
    public Value Dense(
        Value x, long units, string? activation = null, bool bias = true, string? name = null, bool reuse = false) =>
        Apply("dense", name, [x], [("units", units), ("activation", activation), ("bias", bias)], reuse);

    /// <summary>x times the transpose of <paramref name="weight"/>, which is (out, in), plus the bias.</summary>
    public Value Linear(Value x, Value weight, Value? bias = null, string? name = null) =>
        Apply("linear", name, [x, weight, bias]);

    /// <summary>The matrix product, by numpy's rules: leading axes broadcast.</summary>
    public Value Matmul(Value a, Value b, string? name = null) => Apply("matmul", name, [a, b]);
}
