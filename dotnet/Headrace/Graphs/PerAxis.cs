namespace Headrace;

/// <summary>A setting of a window over images or volumes: one number for all axes, or one for each.</summary>
/// <remarks>All convert implicitly, so a kernel's size reads <c>3</c>, <c>(1, 3)</c> or <c>(1, 3, 3)</c>.</remarks>
public readonly record struct PerAxis
{
    private PerAxis(long[] numbers) => Numbers = ValueList.Shape(numbers);

    // Null leaves the op's default.
    internal IReadOnlyList<long>? Numbers { get; }

    /// <summary>The same number for each axis.</summary>
    /// <param name="both">The number.</param>
    /// <returns>The setting.</returns>
    public static implicit operator PerAxis(long both) => new([both]);

    /// <summary>A number for each axis.</summary>
    /// <param name="each">(height, width).</param>
    /// <returns>The setting.</returns>
    public static implicit operator PerAxis((long Height, long Width) each) => new([each.Height, each.Width]);

    /// <summary>A number for each of three axes.</summary>
    /// <param name="each">(depth, height, width).</param>
    /// <returns>The setting.</returns>
    public static implicit operator PerAxis((long Depth, long Height, long Width) each) =>
        new([each.Depth, each.Height, each.Width]);

    /// <summary>The numbers, as in "(1, 3)".</summary>
    /// <inheritdoc/>
    public override string ToString() => Numbers?.ToString() ?? "default";
}
