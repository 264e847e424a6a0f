namespace Headrace;

/// <summary>A model joined to buffers that you refill. It comes from <see cref="Model.Bind"/>.</summary>
public sealed class BoundCall : IDisposable
{
    private readonly BoundCallHandle handle;

    internal BoundCall(BoundCallHandle handle) => this.handle = handle;

    /// <summary>Reads the inputs as they are now, and writes the outputs. It allocates no managed memory.</summary>
    /// <exception cref="OutOfRangeException">A label, length or index in the inputs is out of range.</exception>
    public void Run()
    {
        ObjectDisposedException.ThrowIf(handle.IsClosed, this);
        Check(hr_bound_call_run(handle));
    }

    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <exception cref="OperationCanceledException">The token was cancelled. Outputs may be partly written.</exception>
    /// <inheritdoc cref="Run()"/>
    public void Run(CancellationToken cancellationToken)
    {
        using var cancellation = new Cancellation(cancellationToken);
        Run();
    }

    /// <summary>Lets go of the model and the buffers.</summary>
    public void Dispose() => handle.Dispose();
}
