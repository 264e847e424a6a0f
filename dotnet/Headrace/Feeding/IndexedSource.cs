using System.Runtime.InteropServices;

namespace Headrace;

/// <summary>
/// Rows that a callback makes on demand, by number. The feeder chooses them, so they can be shuffled, sharded,
/// weighted and split.
/// </summary>
/// <remarks>
/// The callback runs on a feeder's thread, one call at a time. An exception reaches the consumer as itself, after the
/// batches made before it.
/// </remarks>
/// <param name="streams">The name, row shape and type of each stream.</param>
/// <param name="rowCount">How many rows there are.</param>
/// <param name="fill">Writes the rows with the given numbers into the slot, which has room for just those.</param>
public sealed unsafe class IndexedSource(
    IReadOnlyList<TensorSpec> streams, long rowCount, Action<ReadOnlySpan<long>, FillSlot> fill)
    : Source(new Callbacks(streams, rowCount, fill ?? throw new ArgumentNullException(nameof(fill))))
{
    private sealed class Callbacks(
        IReadOnlyList<TensorSpec> streams, long rowCount, Action<ReadOnlySpan<long>, FillSlot> fill) : SourceCallbacks
    {
        protected override int Create(void* context, out SourceHandle source)
        {
            using var scratch = new Scratch();
            hr_tensor_spec* specs = TensorSpec.ToNative(streams, scratch);
            return hr_source_create_indexed(specs, streams.Count, rowCount, &OnFill, context, Deleter, out source);
        }

        [UnmanagedCallersOnly]
        private static int OnFill(void* context, long* rows, long count, nint slot) =>
            Guard<Callbacks>(context, self => self.Fill(rows, count, slot));

        private void Fill(long* rows, long count, nint slot) =>
            FillSlot.Lend(slot, lent => fill(new ReadOnlySpan<long>(rows, checked((int)count)), lent));
    }
}
