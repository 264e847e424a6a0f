namespace Headrace;

public sealed partial class Graph
{
    /// <summary>max(x, 0).</summary>
    public Value Relu(Value x, string? name = null) => Apply("relu", name, [x]);

    /// <summary>x where it is positive, and otherwise x times <paramref name="negativeSlope"/>.</summary>
    public Value LeakyRelu(Value x, double negativeSlope = 0.01, string? name = null) =>
        Apply("leaky_relu", name, [x], [("negative_slope", negativeSlope)]);

    /// <summary>x where it is positive, and otherwise <paramref name="alpha"/> times (exp(x) - 1).</summary>
    public Value Elu(Value x, double alpha = 1, string? name = null) => Apply("elu", name, [x], [("alpha", alpha)]);

    /// <summary>1 / (1 + exp(-x)).</summary>
    public Value Sigmoid(Value x, string? name = null) => Apply("sigmoid", name, [x]);

    /// <summary>The hyperbolic tangent.</summary>
    public Value Tanh(Value x, string? name = null) => Apply("tanh", name, [x]);

    /// <summary>x times the standard normal distribution function of x.</summary>
    public Value Gelu(Value x, string? name = null) => Apply("gelu", name, [x]);

    /// <summary>x times sigmoid(x).</summary>
    public Value Silu(Value x, string? name = null) => Apply("silu", name, [x]);

    /// <summary>log(1 + exp(x)).</summary>
    public Value Softplus(Value x, string? name = null) => Apply("softplus", name, [x]);

    /// <summary>x, limited to the range from 0 to 6.</summary>
    public Value Relu6(Value x, string? name = null) => Apply("relu6", name, [x]);

    /// <summary>relu6(x + 3) / 6.</summary>
    public Value Hardsigmoid(Value x, string? name = null) => Apply("hardsigmoid", name, [x]);

    /// <summary>x times hardsigmoid(x).</summary>
    public Value Hardswish(Value x, string? name = null) => Apply("hardswish", name, [x]);

    /// <summary>exp(x), scaled to sum to 1 along an axis.</summary>
    /// <param name="x">The scores. With lengths, axis 0 is the batch.</param>
    /// <param name="axis">The axis to normalize.</param>
    /// <param name="lengths">Of shape (batch,): positions past each length are left out, and get 0.</param>
    /// <param name="name">The node's name.</param>
    public Value Softmax(Value x, int axis = -1, Value? lengths = null, string? name = null) =>
        Apply("softmax", name, [x, lengths], [("axis", axis)]);

    /// <summary>The logarithm of the softmax along an axis, computed without overflow.</summary>
    public Value LogSoftmax(Value x, int axis = -1, string? name = null) =>
        Apply("log_softmax", name, [x], [("axis", axis)]);

    /// <summary>In training, zeroes each element with probability p and scales the rest by 1 / (1 - p).</summary>
    public Value Dropout(Value x, double p = 0.5, string? name = null) => Apply("dropout", name, [x], [("p", p)]);
}
