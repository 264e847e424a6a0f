namespace Headrace;

/// <summary>The margin that a convolution or a pool adds to its input. By default, none.</summary>
/// <remarks>
/// Each form converts implicitly: <c>1</c>, <c>(0, 1)</c>, <c>((0, 1), (2, 3))</c> or <c>"same"</c>.
/// A transposed convolution takes the margin off its result instead.
/// </remarks>
public readonly partial record struct Padding
{
    private Padding(object setting) => Setting = setting;

    // Numbers or a name. Null leaves the op's default.
    internal object? Setting { get; }

    /// <summary>The same on every side.</summary>
    /// <param name="all">The margin, in elements.</param>
    /// <returns>The padding.</returns>
    public static implicit operator Padding(long all) => Of(all);

    /// <summary>Two margins, for one axis or for two.</summary>
    /// <param name="pair">In 2D, (height, width), each on both of its sides. In 1D, (before, after).</param>
    /// <returns>The padding.</returns>
    public static implicit operator Padding((long, long) pair) => Of(pair.Item1, pair.Item2);

    /// <summary>A margin for each side of an image.</summary>
    /// <param name="sides">(before, after) for each of two axes.</param>
    /// <returns>The padding.</returns>
    public static implicit operator Padding(((long Top, long Bottom) Height, (long Left, long Right) Width) sides) =>
        Of(sides.Height.Top, sides.Height.Bottom, sides.Width.Left, sides.Width.Right);

    /// <summary>A margin for each axis of a volume.</summary>
    /// <param name="each">(depth, height, width), each on both of its sides.</param>
    /// <returns>The padding.</returns>
    public static implicit operator Padding((long Depth, long Height, long Width) each) =>
        Of(each.Depth, each.Height, each.Width);

    /// <summary>A margin for each side of a volume.</summary>
    /// <param name="sides">(before, after) for each of three axes.</param>
    /// <returns>The padding.</returns>
    public static implicit operator Padding(((long, long) Depth, (long, long) Height, (long, long) Width) sides) =>
        Of(
            sides.Depth.Item1, sides.Depth.Item2,
            sides.Height.Item1, sides.Height.Item2,
            sides.Width.Item1, sides.Width.Item2);

    /// <summary>A margin that follows from the input and the window.</summary>
    /// <param name="name">
    /// "valid" for none, or "same" for ceil(input / stride) outputs. If that takes an odd amount, the extra goes last,
    /// or first with "same_lower". In 1D also "causal", with which no output sees a later input.
    /// </param>
    /// <returns>The padding. The op that takes it checks the name.</returns>
    public static implicit operator Padding(string name) => new(name ?? throw new ArgumentNullException(nameof(name)));

    /// <summary>The name, or the numbers, as in "(0, 1)".</summary>
    /// <inheritdoc/>
    public override string ToString() => Setting?.ToString() ?? "default";

    private static Padding Of(params long[] numbers) => new(ValueList.Shape(numbers));
}
