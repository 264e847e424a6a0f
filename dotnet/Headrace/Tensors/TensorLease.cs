namespace Headrace;

/// <summary>
/// Keeps a host tensor's memory alive, even past the tensor's disposal, while spans over it are in use.
/// </summary>
/// <remarks>
/// A span does not keep its owner alive, so the collector never ends a lease: one that is not disposed leaks.
/// </remarks>
/// <typeparam name="T">The type of the elements.</typeparam>
public sealed unsafe class TensorLease<T> : IDisposable where T : unmanaged
{
    private readonly T* first;
    private readonly int length;
    private readonly bool readOnly;

    // A raw hr_tensor, where a SafeHandle would be finalized from under a span.
    private IntPtr tensor;

    internal TensorLease(TensorHandle tensor, T* first, int length, bool readOnly)
    {
        this.tensor = tensor.Detach();
        this.first = first;
        this.length = length;
        this.readOnly = readOnly;
    }

    /// <summary>The elements in row-major order, valid until the lease is disposed.</summary>
    public ReadOnlySpan<T> ReadOnlySpan => Elements;

    /// <inheritdoc cref="ReadOnlySpan"/>
    /// <exception cref="InvalidArgumentException">The tensor is read-only.</exception>
    public Span<T> Span =>
        readOnly ? throw new InvalidArgumentException("the tensor is read-only: use ReadOnlySpan") : Elements;

    private Span<T> Elements =>
        tensor == default ? throw new ObjectDisposedException(nameof(TensorLease<>)) : new Span<T>(first, length);

    /// <summary>Ends the lease. Its spans must not be used afterwards.</summary>
    public void Dispose() => hr_tensor_release(Interlocked.Exchange(ref tensor, default));
}
