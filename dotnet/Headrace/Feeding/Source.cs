namespace Headrace;

/// <summary>Where a <see cref="Feeder"/>'s rows come from: named streams with one entry a row.</summary>
/// <remarks>
/// A stream of sequences is delivered zero-padded as (batch, steps, ...), beside an int64 stream "name_lengths".
/// </remarks>
public abstract unsafe class Source : IDisposable
{
    private readonly SourceHandle handle;

    private protected Source(SourceHandle handle, SourceCallbacks.Failure? failure = null) =>
        (this.handle, Failure) = (handle, failure);

    private protected Source(SourceCallbacks callbacks) => (handle, Failure) = (callbacks.Create(), callbacks.Latest);

    /// <summary>The number of rows, or null for a source that makes them as it goes.</summary>
    /// <exception cref="ShapeException">The streams disagree about it.</exception>
    public long? RowCount
    {
        get
        {
            long count;
            Check(hr_source_row_count(Handle, &count));
            return count < 0 ? null : count;
        }
    }

    internal SourceHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(GetType().Name) : handle;

    internal SourceCallbacks.Failure? Failure { get; }

    /// <summary>The streams. An <see cref="IterableSource"/> lists none.</summary>
    /// <returns>Each one's name, and its shape and type in a batch, before any conversion.</returns>
    public IReadOnlyList<ValueInfo> Streams() => ValueInfo.List(Handle, hr_source_stream_count, hr_source_stream_info);

    /// <summary>Splits the rows into two sources over the same memory.</summary>
    /// <remarks>
    /// Of windows, <paramref name="shuffle"/> holds out whole series. Without it, the last windows of each series are
    /// held out, and earlier ones that overlap their targets go to neither part. The parts outlive this source.
    /// </remarks>
    /// <param name="validation">The fraction of the rows to hold out. Their number is rounded down.</param>
    /// <param name="shuffle">Whether they are a random choice, or the last ones.</param>
    /// <param name="seed">The seed of that choice.</param>
    /// <returns>The rows to train on, and those to validate on.</returns>
    /// <exception cref="InvalidArgumentException">
    /// The fraction is not between 0 and 1 or leaves a part empty, or the source makes its own batches.
    /// </exception>
    /// <exception cref="ShapeException">The streams differ in their number of rows.</exception>
    public (Subset Training, Subset Validation) Split(double validation, bool shuffle = true, ulong seed = 0)
    {
        Check(hr_source_split(Handle, validation, shuffle ? 1 : 0, seed, out var training, out var heldOut));
        return (new Subset(training, Failure), new Subset(heldOut, Failure));
    }

    /// <summary>As in "ArraySource(100 rows, image: uint8 (batch, 784))".</summary>
    /// <inheritdoc/>
    public override string ToString()
    {
        if (handle.IsClosed) return $"{GetType().Name}(disposed)";
        // Streams that disagree about their rows are an error only once they are read.
        long count;
        string[] rows = hr_source_row_count(handle, &count) == HR_OK && count >= 0 ? [$"{count} rows"] : [];
        return $"{GetType().Name}({string.Join(", ", rows.Concat(Streams().Select(stream => stream.ToString())))})";
    }

    /// <summary>Lets go of the source. Feeders that read it keep it until they are done.</summary>
    public void Dispose()
    {
        handle.Dispose();
        GC.SuppressFinalize(this);
    }
}
