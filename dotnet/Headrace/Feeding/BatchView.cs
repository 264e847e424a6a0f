using System.Diagnostics.CodeAnalysis;

namespace Headrace;

/// <summary>The current batch of a <c>foreach</c> over a <see cref="Feeder"/>, lent until the loop moves on.</summary>
/// <remarks>
/// The compiler lets no field, collection or closure hold a <c>ref struct</c>, so the feeder can reuse the memory
/// at once, without the collector. To be held, a view converts implicitly to a <see cref="Batch"/>, which stays
/// valid, as do the tensors that are looked up in it.
/// </remarks>
public readonly ref struct BatchView : IDisposable
{
    private readonly TensorMapHandle? handle;

    internal BatchView(TensorMapHandle? handle) => this.handle = handle;

    /// <inheritdoc cref="Batch.Count"/>
    public int Count => Handle.Names().Length;

    /// <inheritdoc cref="Batch.Keys"/>
    public IEnumerable<string> Keys => Handle.Names();

    /// <inheritdoc cref="Batch.Values"/>
    public IEnumerable<Tensor> Values => Tensors().Select(pair => pair.Value);

    internal TensorMapHandle Handle => handle is { IsClosed: false } ? handle : throw new ObjectDisposedException(
        nameof(BatchView), "The view was disposed, or its loop has moved on. To hold a batch, assign it to a Batch.");

    /// <inheritdoc cref="Batch.this[string]"/>
    public Tensor this[string key] => new(Handle.Get(key));

    /// <inheritdoc cref="Batch.CopyTo"/>
    public void CopyTo<T>(string key, Span<T> destination) where T : unmanaged => Handle.CopyTo(key, destination);

    /// <inheritdoc cref="Batch.ToArray"/>
    public T[] ToArray<T>(string key) where T : unmanaged => Handle.Read(key, tensor => tensor.ToArray<T>());

    /// <inheritdoc cref="Batch.GetScalar"/>
    public T GetScalar<T>(string key) where T : unmanaged => Handle.Read(key, tensor => tensor.Item<T>());

    /// <inheritdoc cref="Batch.GetShape"/>
    public IReadOnlyList<long> GetShape(string key) => Handle.Read(key, tensor => tensor.Shape);

    /// <param name="view">The view to hold on to.</param>
    /// <inheritdoc cref="ToBatch"/>
    public static implicit operator Batch(BatchView view) => view.ToBatch();

    /// <summary>Holds on to the batch after the loop has moved on.</summary>
    /// <returns>A batch of the same memory that is valid for as long as it is held.</returns>
    public Batch ToBatch() => new(Handle.Share());

    /// <summary>Whether the batch has a tensor of that name.</summary>
    /// <param name="key">The name.</param>
    /// <returns>True if it has one.</returns>
    public bool ContainsKey(string key) => Keys.Contains(key);

    /// <summary>Looks up a tensor that the batch may not have.</summary>
    /// <param name="key">The tensor's name.</param>
    /// <param name="value">A tensor of the caller's own over the same memory, or null if there is none.</param>
    /// <returns>True if there is one.</returns>
    public bool TryGetValue(string key, [MaybeNullWhen(false)] out Tensor value)
    {
        using Batch batch = ToBatch();
        return batch.TryGetValue(key, out value);
    }

    /// <inheritdoc cref="Batch.Ready"/>
    public bool Ready() => Wait(TimeSpan.Zero);

    /// <inheritdoc cref="Batch.Wait()"/>
    public void Wait() => Check(hr_tensor_map_wait(Handle, Waiting.Forever));

    /// <inheritdoc cref="Batch.Wait(TimeSpan)"/>
    public bool Wait(TimeSpan timeout) => Finished(hr_tensor_map_wait(Handle, Waiting.Milliseconds(timeout)));

    /// <summary>Enumerates the names and their tensors.</summary>
    /// <returns>The pairs in order. Each tensor is the caller's own, and outlives the view.</returns>
    public IEnumerator<KeyValuePair<string, Tensor>> GetEnumerator() => Tensors().GetEnumerator();

    /// <inheritdoc cref="Batch.ToString"/>
    public override string ToString() => handle is { IsClosed: false } ? handle.Describe() : "Batch(disposed)";

    /// <summary>Gives the batch back before the loop moves on. This is never required.</summary>
    public void Dispose() => handle?.Dispose();

    private List<KeyValuePair<string, Tensor>> Tensors()
    {
        using Batch batch = ToBatch();
        return [.. batch];
    }
}
