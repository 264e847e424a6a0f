namespace Headrace;

/// <summary>Records what all threads and devices do until it is closed, for Perfetto or chrome://tracing.</summary>
/// <remarks>One tracer records at a time.</remarks>
public sealed class Tracer : IDisposable
{
    private readonly TracerHandle handle;

    /// <summary>Starts recording.</summary>
    /// <param name="path">The file that closing writes, as JSON.</param>
    /// <param name="maxEvents">How many spans are kept. Later ones are only counted.</param>
    /// <exception cref="StateException">Another tracer is recording.</exception>
    /// <exception cref="InvalidArgumentException">The number of spans is negative.</exception>
    /// <exception cref="FileException">The file cannot be written.</exception>
    public Tracer(string path, long maxEvents = 1_000_000) => Check(hr_tracer_create(path, maxEvents, out handle));

    /// <summary>Stops recording and writes the file. After a failure it may be called again.</summary>
    /// <exception cref="FileException">The file cannot be written.</exception>
    public void Close()
    {
        if (!handle.IsClosed) Check(hr_tracer_close(handle));
    }

    /// <summary>Closes the tracer, and releases it even if its file cannot be written.</summary>
    /// <exception cref="FileException">The file cannot be written.</exception>
    public void Dispose()
    {
        using (handle) Close();
    }
}
