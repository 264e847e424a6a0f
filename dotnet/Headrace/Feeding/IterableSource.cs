namespace Headrace;

/// <summary>Whole batches from the caller's own enumerable, prefetched and transferred like any others.</summary>
/// <remarks>
/// It is enumerated once an epoch, on the feeder's thread. Each batch is copied before the next is asked for, so an
/// iterator may refill one buffer. An exception reaches the consumer as itself, after the batches made before it.
/// </remarks>
public sealed unsafe class IterableSource : Source
{
    /// <summary>Makes a source from batches of host tensors, which stay the iterator's to reuse or dispose.</summary>
    /// <param name="batches">
    /// Is enumerated once an epoch. Each batch has its tensors by name, with the rows first.
    /// </param>
    public IterableSource(IEnumerable<IReadOnlyDictionary<string, Tensor>> batches) : this(EveryEpoch(batches))
    {
    }

    /// <summary>Makes a source from batches of host tensors that may differ from epoch to epoch.</summary>
    /// <param name="batches">Is given the epoch's number, and returns its batches.</param>
    public IterableSource(Func<long, IEnumerable<IReadOnlyDictionary<string, Tensor>>> batches)
        : this(batches is null ? throw new ArgumentNullException(nameof(batches))
            : epoch => batches(epoch).Select(ToArraySource))
    {
    }

    /// <summary>Makes a source from batches that may hold sequences and pooled buffers.</summary>
    /// <param name="batches">Gives a new <see cref="ArraySource"/> for each batch, which the feeder disposes.</param>
    public IterableSource(IEnumerable<ArraySource> batches) : this(EveryEpoch(batches))
    {
    }

    /// <summary>Makes a source from array sources that may differ from epoch to epoch.</summary>
    /// <param name="batches">
    /// Is given the epoch's number, and returns a new <see cref="ArraySource"/> for each batch, which the feeder
    /// disposes.
    /// </param>
    public IterableSource(Func<long, IEnumerable<ArraySource>> batches)
        : base(new Callbacks(batches ?? throw new ArgumentNullException(nameof(batches))))
    {
    }

    private static Func<long, IEnumerable<T>> EveryEpoch<T>(IEnumerable<T> batches)
    {
        ArgumentNullException.ThrowIfNull(batches);
        return _ => batches;
    }

    private static ArraySource ToArraySource(IReadOnlyDictionary<string, Tensor> batch)
    {
        using var tensors = new MapArgument(batch);
        var source = new ArraySource();
        foreach (string name in tensors.Handle.Names())
        {
            using TensorHandle tensor = tensors.Handle.Get(name);
            Check(hr_source_add_tensor(source.Handle, name, tensor));
        }
        return source;
    }

    private sealed class Callbacks(Func<long, IEnumerable<ArraySource>> batches) : SourceCallbacks
    {
        private static readonly void* Function = Callback.To<hr_next_batch_callback>(OnNext);

        private IEnumerator<ArraySource>? pass;

        protected override int Create(void* context, out SourceHandle source) =>
            hr_source_create_iterable(BeginEpochFunction, Function, context, Deleter, out source);

        protected override void BeginEpoch(long epoch)
        {
            Finish();
            pass = batches(epoch).GetEnumerator();
        }

        protected override void Finish() => Interlocked.Exchange(ref pass, null)?.Dispose();

        [MonoPInvokeCallback(typeof(hr_next_batch_callback))]
        private static int OnNext(void* context, nint* batch) =>
            Guard<Callbacks>(context, self => *batch = self.Next());

        private nint Next()
        {
            if (pass?.MoveNext() == true)
            {
                return pass.Current?.Handle.Detach() ?? throw new InvalidArgumentException("a batch is null");
            }
            Finish();
            return 0;
        }
    }
}
