using System.Numerics;

namespace Headrace.Interop;

// The core cannot see how long a .NET buffer is, so shapes are checked against that here.
internal static unsafe class Shapes
{
    // Of a struct's array.
    public static long[] Read(long* extents, int rank) => new ReadOnlySpan<long>(extents, rank).ToArray();

    public static void Write(ReadOnlySpan<long> shape, long* extents, string subject)
    {
        if (shape.Length > HR_MAX_RANK)
        {
            throw new ShapeException($"{subject} has {shape.Length} axes, and the most is {HR_MAX_RANK}");
        }
        shape.CopyTo(new Span<long>(extents, HR_MAX_RANK));
    }

    public static string Describe(IReadOnlyList<long> shape) => $"{ValueList.Shape(shape)}";

    public static long Count(ReadOnlySpan<long> shape)
    {
        if (HasNegative(shape))
        {
            throw new ShapeException($"the shape {Describe([.. shape])} has a negative extent");
        }
        if (shape.IndexOf(0) >= 0) return 0;
        long count = 1;
        foreach (long extent in shape)
        {
            count = count <= long.MaxValue / extent ? count * extent
                : throw new SizeOverflowException($"the shape {Describe([.. shape])} overflows");
        }
        return count;
    }

    // A shape of exactly `length` elements.
    public static long[] Fit(ReadOnlySpan<long> shape, long length)
    {
        long[] fitted = FitWithin(shape, length);
        return Count(fitted) == length ? fitted : throw Misfit(shape, length);
    }

    // A shape of at most `length` elements. No shape means one axis, and one extent may be -1 to use them all.
    public static long[] FitWithin(ReadOnlySpan<long> shape, long length)
    {
        long[] fitted = shape.IsEmpty ? [length] : [.. shape];
        if (shape.IndexOf(-1) is int open and >= 0)
        {
            fitted[open] = 1;
            long others = Count(fitted);
            fitted[open] = others > 0 && length % others == 0 ? length / others : throw Misfit(shape, length);
        }
        return Count(fitted) <= length ? fitted : throw Misfit(shape, length);
    }

    public static void CheckReach(ReadOnlySpan<long> shape, ReadOnlySpan<long> strides, int itemBytes, long capacity)
    {
        if (strides.Length != shape.Length || HasNegative(strides))
        {
            throw new ShapeException($"the shape {Describe([.. shape])} needs one stride of zero or more for each " +
                $"axis, not {Describe([.. strides])}");
        }
        if (Count(shape) == 0) return;
        BigInteger reach = itemBytes;
        for (int axis = 0; axis < shape.Length; axis++) reach += (BigInteger)(shape[axis] - 1) * strides[axis];
        if (reach > capacity)
        {
            throw new ShapeException($"the shape {Describe([.. shape])} with strides {Describe([.. strides])} " +
                $"reaches {reach} bytes, but the view has {capacity}");
        }
    }

    private static bool HasNegative(ReadOnlySpan<long> numbers)
    {
        foreach (long number in numbers)
        {
            if (number < 0) return true;
        }
        return false;
    }

    private static ShapeException Misfit(ReadOnlySpan<long> shape, long length) =>
        new($"the shape {Describe([.. shape])} does not fit a buffer of {length} elements");
}
