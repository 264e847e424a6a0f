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
    public static implicit operator Padding(long all) => Of(all);

    /// <summary>In 2D, (height, width), each on both of its sides. In 1D, (before, after).</summary>
    public static implicit operator Padding((long, long) pair) => Of(pair.Item1, pair.Item2);

    /// <summary>(before, after) for each of two axes.</summary>
    public static implicit operator Padding(((long Top, long Bottom) Height, (long Left, long Right) Width) sides) =>
        Of(sides.Height.Top, sides.Height.Bottom, sides.Width.Left, sides.Width.Right);

    /// <summary>In 3D, (depth, height, width), each on both of its sides.</summary>
    public static implicit operator Padding((long Depth, long Height, long Width) each) =>
        Of(each.Depth, each.Height, each.Width);

    /// <summary>(before, after) for each of three axes.</summary>
    public static implicit operator Padding(((long, long) Depth, (long, long) Height, (long, long) Width) sides) =>
        Of(
            sides.Depth.Item1, sides.Depth.Item2,
            sides.Height.Item1, sides.Height.Item2,
            sides.Width.Item1, sides.Width.Item2);

    /// <summary>
    /// "valid" for none, or "same" for ceil(input / stride) outputs. If that takes an odd amount, the extra goes last,
    /// or first with "same_lower". In 1D also "causal", with which no output sees a later input.
    /// </summary>
    public static implicit operator Padding(string name) => new(name ?? throw new ArgumentNullException(nameof(name)));

    /// <summary>The name, or the numbers, as in "(0, 1)".</summary>
    public override string ToString() => Setting?.ToString() ?? "default";

    private static Padding Of(params long[] numbers) => new(ValueList.Shape(numbers));
}
