namespace Headrace;

/// <summary>What a <see cref="Tensor"/>'s indexer takes for one axis: a position, or a range of them.</summary>
/// <remarks>As in numpy, a negative position counts from the end, and a range is cut to the axis.</remarks>
public readonly struct TensorIndex
{
    private TensorIndex(long start, long stop, long step) => (Start, Stop, Step) = (start, stop, step);

    internal long Start { get; }

    internal long Stop { get; }

    internal long Step { get; }  // 0 for one position.

    /// <summary>One position, which drops the axis.</summary>
    public static implicit operator TensorIndex(long position) => new(position, 0, 0);

    /// <summary>One position, which drops the axis.</summary>
    public static implicit operator TensorIndex(Index position) => Signed(position);

    /// <summary>The positions of a range.</summary>
    public static implicit operator TensorIndex(Range range) => new(Signed(range.Start), Signed(range.End), 1);

    /// <summary>numpy's <c>start:stop:step</c>. Null stands for an end of the axis.</summary>
    public static TensorIndex Slice(long? start = null, long? stop = null, long step = 1)
    {
        if (step == 0) throw new InvalidArgumentException("a slice's step must not be zero");
        long end = step > 0 ? long.MaxValue : -long.MaxValue;
        return new TensorIndex(start ?? -end, stop ?? end, step);
    }

    private static long Signed(Index index) =>
        !index.IsFromEnd ? index.Value : index.Value > 0 ? -index.Value : long.MaxValue;
}
