namespace Headrace;

/// <summary>Writes rows for an <see cref="IndexedSource"/>.</summary>
/// <param name="rows">Their numbers.</param>
/// <param name="slot">Memory with room for just those.</param>
public delegate void FillRowsFunction(ReadOnlySpan<long> rows, FillSlot slot);

/// <summary>
/// Rows that a callback makes on demand, by number. The feeder chooses them, so they can be shuffled, sharded,
/// weighted and split.
/// </summary>
/// <remarks>
/// The callback runs on a feeder's thread, one call at a time. An exception reaches the consumer as itself, after the
/// batches made before it.
/// </remarks>
public sealed unsafe partial class IndexedSource : Source
{
    /// <summary>Makes a source of numbered rows.</summary>
    /// <param name="streams">The name, row shape and type of each stream.</param>
    /// <param name="rowCount">How many rows there are.</param>
    /// <param name="fill">Writes the rows with the given numbers into the slot, which has room for just those.</param>
    /// <exception cref="InvalidArgumentException">There are no streams, or the number of rows is negative.</exception>
    /// <exception cref="UnknownNameException">A stream's name is empty, or is given twice.</exception>
    /// <exception cref="ShapeException">A shape has a negative extent, or too many axes.</exception>
    public IndexedSource(IReadOnlyList<TensorSpec> streams, long rowCount, FillRowsFunction fill)
        : base(new Callbacks(streams, rowCount, fill))
    {
    }

    private sealed class Callbacks(IReadOnlyList<TensorSpec> streams, long rowCount, FillRowsFunction? fill)
        : SourceCallbacks
    {
        private static readonly void* Function = Callback.To<hr_fill_rows_callback>(OnFill);

        private readonly FillRowsFunction fill = fill ?? throw new ArgumentNullException(nameof(fill));

        protected override int Create(void* context, out SourceHandle source)
        {
            using var scratch = new Scratch();
            hr_tensor_spec* specs = TensorSpec.ToNative(streams, scratch);
            return hr_source_create_indexed(specs, streams.Count, rowCount, Function, context, Deleter, out source);
        }

        [MonoPInvokeCallback(typeof(hr_fill_rows_callback))]
        private static int OnFill(void* context, long* rows, long count, nint slot) =>
            Guard<Callbacks>(context, self => self.Fill(rows, count, slot));

        private void Fill(long* rows, long count, nint slot) => FillSlot.Lend(slot, lent =>
        {
            fill(new ReadOnlySpan<long>(rows, checked((int)count)), lent);
            return count;
        });
    }
}
