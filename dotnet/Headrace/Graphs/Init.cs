namespace Headrace;

/// <summary>How a parameter's first values are drawn. It comes from a method of <see cref="Init"/>.</summary>
public sealed class Initializer
{
    internal Initializer(string name, params (string Name, object Content)[] settings) =>
        (Name, Settings) = (name, settings);

    internal string Name { get; }

    internal (string Name, object Content)[] Settings { get; }
}

/// <summary>
/// Initializers, for <see cref="Graph.Initialize(string, Initializer)"/>. The names, defaults and distributions are
/// those of PyTorch's <c>nn.init</c>.
/// </summary>
/// <remarks>
/// A weight's fan-in is the product of all its extents but the first, and its fan-out that of all but the second.
/// </remarks>
public static class Init
{
    /// <summary>Every element is the same number.</summary>
    /// <param name="val">The number.</param>
    /// <returns>
    /// An initializer for <see cref="Graph.Initialize(string, Initializer)"/>, which checks its settings.
    /// </returns>
    public static Initializer Constant(double val) => new("constant", ("val", val));

    /// <summary>Every element is 0.</summary>
    /// <returns>An initializer for <see cref="Graph.Initialize(string, Initializer)"/>.</returns>
    public static Initializer Zeros() => Constant(0);

    /// <summary>Every element is 1.</summary>
    /// <returns>An initializer for <see cref="Graph.Initialize(string, Initializer)"/>.</returns>
    public static Initializer Ones() => Constant(1);

    /// <summary>Uniform between two bounds.</summary>
    /// <param name="a">The lower bound.</param>
    /// <param name="b">The upper bound.</param>
    /// <returns>
    /// An initializer for <see cref="Graph.Initialize(string, Initializer)"/>, which checks its settings.
    /// </returns>
    public static Initializer Uniform(double a = 0, double b = 1) => new("uniform", ("a", a), ("b", b));

    /// <summary>A normal distribution.</summary>
    /// <param name="mean">Its mean.</param>
    /// <param name="std">Its standard deviation.</param>
    /// <returns>
    /// An initializer for <see cref="Graph.Initialize(string, Initializer)"/>, which checks its settings.
    /// </returns>
    public static Initializer Normal(double mean = 0, double std = 1) => new("normal", ("mean", mean), ("std", std));

    /// <summary>A normal distribution that is cut off at two bounds.</summary>
    /// <remarks>The bounds are values, and not multiples of <paramref name="std"/>.</remarks>
    /// <param name="mean">Its mean before the cut.</param>
    /// <param name="std">Its standard deviation before the cut.</param>
    /// <param name="a">The lower bound.</param>
    /// <param name="b">The upper bound.</param>
    /// <returns>
    /// An initializer for <see cref="Graph.Initialize(string, Initializer)"/>, which checks its settings.
    /// </returns>
    public static Initializer TruncNormal(double mean = 0, double std = 1, double a = -2, double b = 2) =>
        new("trunc_normal", ("mean", mean), ("std", std), ("a", a), ("b", b));

    /// <summary>Uniform around 0, with the standard deviation <c>gain * sqrt(2 / (fanIn + fanOut))</c>.</summary>
    /// <param name="gain">Multiplies the standard deviation.</param>
    /// <returns>
    /// An initializer for <see cref="Graph.Initialize(string, Initializer)"/>, which checks its settings.
    /// </returns>
    public static Initializer XavierUniform(double gain = 1) => new("xavier_uniform", ("gain", gain));

    /// <summary>Normal, with the standard deviation of <see cref="XavierUniform"/>.</summary>
    /// <inheritdoc cref="XavierUniform" path="/param|/returns"/>
    public static Initializer XavierNormal(double gain = 1) => new("xavier_normal", ("gain", gain));

    /// <summary>Uniform around 0, with the standard deviation <c>gain / sqrt(fan)</c>.</summary>
    /// <param name="a">The negative slope of "leaky_relu".</param>
    /// <param name="mode">Which fan: "fan_in" or "fan_out".</param>
    /// <param name="nonlinearity">
    /// Decides the gain: "leaky_relu", "relu", "tanh", "selu", "sigmoid" or "linear".
    /// </param>
    /// <returns>
    /// An initializer for <see cref="Graph.Initialize(string, Initializer)"/>, which checks its settings.
    /// </returns>
    public static Initializer KaimingUniform(double a = 0, string mode = "fan_in", string nonlinearity = "leaky_relu") =>
        Kaiming("kaiming_uniform", a, mode, nonlinearity);

    /// <summary>Normal, with the standard deviation of <see cref="KaimingUniform"/>.</summary>
    /// <inheritdoc cref="KaimingUniform" path="/param|/returns"/>
    public static Initializer KaimingNormal(double a = 0, string mode = "fan_in", string nonlinearity = "leaky_relu") =>
        Kaiming("kaiming_normal", a, mode, nonlinearity);

    /// <summary>A matrix whose rows are orthonormal, or its columns if fewer.</summary>
    /// <remarks>The axes after the first are merged into the columns.</remarks>
    /// <param name="gain">Multiplies the matrix.</param>
    /// <returns>
    /// An initializer for <see cref="Graph.Initialize(string, Initializer)"/>, which checks its settings.
    /// </returns>
    public static Initializer Orthogonal(double gain = 1) => new("orthogonal", ("gain", gain));

    private static Initializer Kaiming(string name, double a, string mode, string nonlinearity)
    {
        ArgumentNullException.ThrowIfNull(mode);
        ArgumentNullException.ThrowIfNull(nonlinearity);
        return new(name, ("a", a), ("mode", mode), ("nonlinearity", nonlinearity));
    }
}
