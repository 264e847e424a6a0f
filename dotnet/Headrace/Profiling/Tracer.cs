namespace Headrace;

/// <summary>Records what all threads and devices do until it is closed, for Perfetto or chrome://tracing.</summary>
/// <remarks>One tracer records at a time.</remarks>
public sealed class Tracer : IDisposable
{
    private readonly TracerHandle handle;

    /// <summary>Starts recording. It keeps the first <paramref name="maxEvents"/> spans, and counts the rest.</summary>
    public Tracer(string path, long maxEvents = 1_000_000) => Check(hr_tracer_create(path, maxEvents, out handle));

    /// <summary>Stops recording and writes the file. After a failure it may be called again.</summary>
    public void Close()
    {
        if (!handle.IsClosed) Check(hr_tracer_close(handle));
    }

    /// <summary>Closes the tracer, and releases it even if its file cannot be written.</summary>
    public void Dispose()
    {
        using (handle) Close();
    }
}
