namespace Headrace;

/// <summary>Writes a batch for a <see cref="FillSource"/>.</summary>
/// <param name="slot">The batch's memory.</param>
/// <returns>The rows that were written. 0 ends the epoch.</returns>
public delegate long FillFunction(FillSlot slot);

/// <summary>A source whose callback writes each batch straight into the feeder's slot, with no copy between.</summary>
/// <remarks>
/// The callbacks run on the feeder's thread, one at a time. An exception reaches the consumer as itself, after the
/// batches made before it.
/// </remarks>
public sealed unsafe partial class FillSource : Source
{
    /// <summary>Makes a source of whole batches.</summary>
    /// <param name="streams">The name, row shape and type of each stream.</param>
    /// <param name="fill">Writes up to the batch size in rows, and returns how many. 0 ends the epoch.</param>
    /// <param name="beginEpoch">Is given the epoch's number before its first batch.</param>
    /// <exception cref="InvalidArgumentException">There are no streams.</exception>
    /// <exception cref="UnknownNameException">A stream's name is empty, or is given twice.</exception>
    /// <exception cref="ShapeException">A shape has a negative extent, or too many axes.</exception>
    public FillSource(IReadOnlyList<TensorSpec> streams, FillFunction fill, Action<long>? beginEpoch = null)
        : base(new Callbacks(streams, fill, beginEpoch))
    {
    }

    private sealed class Callbacks(IReadOnlyList<TensorSpec> streams, FillFunction? fill, Action<long>? begin)
        : SourceCallbacks
    {
        private static readonly void* Function = Callback.To<hr_fill_batch_callback>(OnFill);

        private readonly FillFunction fill = fill ?? throw new ArgumentNullException(nameof(fill));

        protected override int Create(void* context, out SourceHandle source)
        {
            using var scratch = new Scratch();
            hr_tensor_spec* specs = TensorSpec.ToNative(streams, scratch);
            return hr_source_create_fill(
                specs, streams.Count, BeginEpochFunction, Function, context, Deleter, out source);
        }

        protected override void BeginEpoch(long epoch) => begin?.Invoke(epoch);

        [MonoPInvokeCallback(typeof(hr_fill_batch_callback))]
        private static int OnFill(void* context, nint slot, long* rows) =>
            Guard<Callbacks>(context, self => *rows = FillSlot.Lend(slot, self.fill));
    }
}

/// <summary>The host memory of one batch, page-locked if the feeder has a device, lent for one callback.</summary>
public readonly unsafe ref struct FillSlot
{
    private readonly TensorMapHandle slot;

    private FillSlot(TensorMapHandle slot) => this.slot = slot;

    /// <summary>How many rows there is room for. To a FillSource, that is the feeder's batch size.</summary>
    public long Capacity => Tensor.ShapeOf(Info(slot.Names()[0]))[0];

    /// <summary>The room for a stream's rows. It may hold an earlier batch's values.</summary>
    /// <typeparam name="T">The type of the stream's elements.</typeparam>
    /// <param name="name">The stream's name.</param>
    /// <returns>The elements in row-major order, valid until the callback returns.</returns>
    /// <exception cref="UnknownNameException">There is no such stream.</exception>
    /// <exception cref="DTypeException">Its elements are of another type.</exception>
    /// <exception cref="SizeOverflowException">They are too many for a span.</exception>
    public Span<T> GetSpan<T>(string name) where T : unmanaged
    {
        hr_tensor_info info = Info(name);
        ((DType)info.dtype).Require<T>();
        long length = info.bytes / sizeof(T);
        return length <= int.MaxValue ? new Span<T>(info.data, (int)length)
            : throw new SizeOverflowException($"the {length} elements of a batch of '{name}' are too many for a span");
    }

    // The map is only lent, so it is detached again rather than released.
    internal static long Lend(nint map, FillFunction use)
    {
        using var lent = new TensorMapHandle();
        lent.Attach(map);
        try
        {
            return use(new FillSlot(lent));
        }
        finally
        {
            lent.Detach();
        }
    }

    private hr_tensor_info Info(string name)
    {
        using TensorHandle tensor = slot.Get(name);
        return Tensor.InfoOf(tensor);
    }
}
