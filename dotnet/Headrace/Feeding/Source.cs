namespace Headrace;

/// <summary>Where a <see cref="Feeder"/>'s rows come from: named streams with one entry a row.</summary>
/// <remarks>
/// A stream of sequences is delivered zero-padded as (batch, steps, ...), beside an int64 stream "name_lengths".
/// </remarks>
public abstract unsafe class Source : IDisposable
{
    private readonly SourceHandle handle;

    private protected Source(SourceHandle handle) => this.handle = handle;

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

    /// <summary>Lets go of the source. Feeders that read it keep it until they are done.</summary>
    public void Dispose()
    {
        handle.Dispose();
        GC.SuppressFinalize(this);
    }
}
