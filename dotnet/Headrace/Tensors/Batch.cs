using System.Collections;
using System.Diagnostics.CodeAnalysis;

namespace Headrace;

/// <summary>Named tensors in a fixed order: a feeder's batch, a model's outputs or its parameters.</summary>
/// <remarks>
/// A batch is valid for as long as it is held. Each look-up gives a <see cref="Tensor"/> of the caller's own over
/// the same memory, which outlives the batch. <see cref="CopyTo"/>, <see cref="ToArray"/>, <see cref="GetScalar"/> and
/// <see cref="GetShape"/> leave nothing to dispose.
/// </remarks>
public sealed class Batch : IReadOnlyDictionary<string, Tensor>, IDisposable
{
    private readonly TensorMapHandle handle;

    internal Batch(TensorMapHandle handle) => this.handle = handle;

    /// <summary>The number of tensors.</summary>
    public int Count => Handle.Names().Length;

    /// <summary>The names, in order.</summary>
    public IEnumerable<string> Keys => Handle.Names();

    /// <summary>The tensors, in order.</summary>
    public IEnumerable<Tensor> Values => Keys.Select(name => this[name]);

    internal TensorMapHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Batch)) : handle;

    /// <summary>The tensor of that name.</summary>
    /// <param name="key">The tensor's name.</param>
    /// <returns>A tensor of the caller's own over the same memory, which outlives the batch.</returns>
    /// <exception cref="UnknownNameException">There is none.</exception>
    public Tensor this[string key] => new(Handle.Get(key));

    /// <summary>Waits for the device, and copies a tensor's elements to the start of a span.</summary>
    /// <typeparam name="T">The type of the elements.</typeparam>
    /// <param name="key">The tensor's name.</param>
    /// <param name="destination">Has room for at least all of them.</param>
    /// <exception cref="UnknownNameException">There is no such tensor.</exception>
    /// <exception cref="DTypeException">Its elements are of another type.</exception>
    /// <exception cref="ShapeException">The span is too short.</exception>
    /// <inheritdoc cref="Wait()" path="/exception"/>
    public void CopyTo<T>(string key, Span<T> destination) where T : unmanaged => Handle.CopyTo(key, destination);

    /// <summary>Waits for the device, and copies a tensor's elements to a new array.</summary>
    /// <typeparam name="T">The type of the elements.</typeparam>
    /// <param name="key">The tensor's name.</param>
    /// <returns>The elements in row-major order.</returns>
    /// <exception cref="UnknownNameException">There is no such tensor.</exception>
    /// <exception cref="DTypeException">Its elements are of another type.</exception>
    /// <inheritdoc cref="Wait()" path="/exception"/>
    public T[] ToArray<T>(string key) where T : unmanaged => Handle.Read(key, tensor => tensor.ToArray<T>());

    /// <summary>Waits for the device, and reads a tensor of one element, such as a loss.</summary>
    /// <typeparam name="T">The type of the element.</typeparam>
    /// <param name="key">The tensor's name.</param>
    /// <returns>The element.</returns>
    /// <exception cref="UnknownNameException">There is no such tensor.</exception>
    /// <exception cref="DTypeException">Its element is of another type.</exception>
    /// <exception cref="ShapeException">It does not have exactly one element.</exception>
    /// <inheritdoc cref="Wait()" path="/exception"/>
    public T GetScalar<T>(string key) where T : unmanaged => Handle.Read(key, tensor => tensor.Item<T>());

    /// <summary>A tensor's shape. It does not wait.</summary>
    /// <param name="key">The tensor's name.</param>
    /// <returns>The extent of each axis.</returns>
    /// <exception cref="UnknownNameException">There is no such tensor.</exception>
    public IReadOnlyList<long> GetShape(string key) => Handle.Read(key, tensor => tensor.Shape);

    /// <inheritdoc/>
    public bool ContainsKey(string key) => Keys.Contains(key);

    /// <inheritdoc/>
    public bool TryGetValue(string key, [MaybeNullWhen(false)] out Tensor value)
    {
        value = ContainsKey(key) ? this[key] : null;
        return value is not null;
    }

    /// <summary>Whether the queued work that fills the tensors has finished.</summary>
    /// <returns>True if it has. This does not wait.</returns>
    /// <inheritdoc cref="Wait()" path="/exception"/>
    public bool Ready() => Wait(TimeSpan.Zero);

    /// <summary>Waits for the queued work that fills the tensors, and throws that work's error if it had one.</summary>
    /// <exception cref="OutOfRangeException">
    /// The queued work met a label, length or index that is out of range.
    /// </exception>
    /// <exception cref="NonFiniteException">
    /// The queued work was a training step whose loss or gradient is not finite.
    /// </exception>
    /// <exception cref="DeviceException">The device has failed.</exception>
    public void Wait() => Check(hr_tensor_map_wait(Handle, Waiting.Forever));

    /// <param name="timeout">The longest to wait, or <see cref="Timeout.InfiniteTimeSpan"/>.</param>
    /// <returns>False if the time ran out first.</returns>
    /// <exception cref="InvalidArgumentException">The timeout is negative.</exception>
    /// <inheritdoc cref="Wait()"/>
    public bool Wait(TimeSpan timeout) => Finished(hr_tensor_map_wait(Handle, Waiting.Milliseconds(timeout)));

    /// <param name="cancellationToken">Ends the wait, but not the work.</param>
    /// <returns>A task that ends when the work has.</returns>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    /// <inheritdoc cref="Wait()"/>
    public Task WaitAsync(CancellationToken cancellationToken = default) =>
        Waiting.UntilFinished(milliseconds => hr_tensor_map_wait(Handle, milliseconds), cancellationToken);

    /// <inheritdoc/>
    public IEnumerator<KeyValuePair<string, Tensor>> GetEnumerator() =>
        Keys.Select(name => KeyValuePair.Create(name, this[name])).GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    /// <summary>The name, type, shape and device of each tensor. It does not wait.</summary>
    /// <inheritdoc/>
    public override string ToString() => handle.IsClosed ? "Batch(disposed)" : handle.Describe();

    /// <summary>Lets go of the memory. Tensors that were looked up keep theirs.</summary>
    public void Dispose() => handle.Dispose();
}
