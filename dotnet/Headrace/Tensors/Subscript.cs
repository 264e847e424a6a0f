namespace Headrace;

/// <summary>What stands between two commas when a <see cref="Value"/> or a <see cref="Tensor"/> is indexed.</summary>
/// <remarks>
/// Numbers, indices, ranges, and values of integers or bools convert implicitly, so numpy's <c>x[:, -1]</c> is
/// <c>x[.., ^1]</c> or <c>x[.., -1]</c>. As in numpy, a range that reaches past the axis is cut to it.
/// A tensor cannot be indexed by values.
/// </remarks>
public readonly struct Subscript
{
    private readonly hr_subscript fields;
    private readonly Value? array, start, stop;

    private Subscript(hr_subscript fields, Value? array = null, Value? start = null, Value? stop = null) =>
        (this.fields, this.array, this.start, this.stop) = (fields, array, start, stop);

    /// <summary>Inserts an axis of extent 1, as numpy's <c>None</c> does.</summary>
    public static Subscript NewAxis => new(new hr_subscript { kind = HR_SUBSCRIPT_NEW_AXIS });

    /// <summary>All of the axes that the other subscripts leave, as numpy's <c>...</c>.</summary>
    public static Subscript Ellipsis => new(new hr_subscript { kind = HR_SUBSCRIPT_ELLIPSIS });

    /// <summary>One position, whose axis is dropped.</summary>
    /// <param name="index">The position. A negative one counts from the end.</param>
    /// <returns>The subscript.</returns>
    public static implicit operator Subscript(long index) =>
        new(new hr_subscript { kind = HR_SUBSCRIPT_INDEX, index = index });

    /// <summary>One position, whose axis is dropped.</summary>
    /// <param name="index">The position, such as <c>^1</c> for the last.</param>
    /// <returns>The subscript.</returns>
    public static implicit operator Subscript(Index index) => Position(index);

    /// <summary>Consecutive positions.</summary>
    /// <param name="range">The positions, such as <c>2..5</c>, or <c>..</c> for all.</param>
    /// <returns>The subscript.</returns>
    public static implicit operator Subscript(Range range) =>
        new(Bounds(Position(range.Start), Position(range.End), 1));

    /// <summary>Positions, or a mask that picks them.</summary>
    /// <param name="indices">A value of integers, or of bools for a mask.</param>
    /// <returns>The subscript.</returns>
    public static implicit operator Subscript(Value indices) => new(
        new hr_subscript { kind = HR_SUBSCRIPT_VALUE }, indices ?? throw new ArgumentNullException(nameof(indices)));

    /// <summary>numpy's <c>start:stop:step</c>.</summary>
    /// <param name="start">The first position: a whole number, a value, or null to begin at an end.</param>
    /// <param name="stop">
    /// The position to stop before: a whole number, a value, or null to go through to an end.
    /// </param>
    /// <param name="step">The distance between positions. A negative one goes backwards.</param>
    /// <returns>The subscript.</returns>
    /// <exception cref="InvalidArgumentException">A bound is a number with a fraction.</exception>
    public static Subscript Slice(Operand? start = null, Operand? stop = null, long step = 1)
    {
        var (first, last) = step > 0 ? (long.MinValue, long.MaxValue) : (long.MaxValue, long.MinValue);
        return new(Bounds(Whole(start) ?? first, Whole(stop) ?? last, step), null, start?.Value, stop?.Value);
    }

    internal static hr_subscript[] ToNative(ReadOnlySpan<Subscript> subscripts, Func<Value, long> idOf) =>
        [.. subscripts.ToArray().Select(subscript => subscript.ToNative(idOf))];

    private unsafe hr_subscript ToNative(Func<Value, long> idOf) => fields with
    {
        struct_size = (ulong)sizeof(hr_subscript),
        value = array is null ? 0 : idOf(array),
        start_value = start is null ? 0 : idOf(start),
        stop_value = stop is null ? 0 : idOf(stop),
    };

    private static hr_subscript Bounds(long start, long stop, long step) =>
        new() { kind = HR_SUBSCRIPT_SLICE, start = start, stop = stop, step = step };

    // ^0 lies past the last element, however long the axis is.
    private static long Position(Index index) =>
        !index.IsFromEnd ? index.Value : index.Value > 0 ? -index.Value : long.MaxValue;

    // Before .NET 9, what a cast makes of a number out of range depends on the processor.
    private static long? Whole(Operand? bound) => bound is not { Number: var number } ? null
        : number % 1 != 0 ? throw new InvalidArgumentException($"a slice's bound must be a whole number, not {number}")
        : number >= long.MaxValue ? long.MaxValue : (long)Math.Max(number, long.MinValue);
}
