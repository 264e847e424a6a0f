using System.Collections;
using System.Diagnostics.CodeAnalysis;

namespace Headrace;

/// <summary>Named tensors in a fixed order: a feeder's batch, a model's outputs or its parameters.</summary>
/// <remarks>
/// A batch is valid for as long as it is held. Each look-up gives a <see cref="Tensor"/> of the caller's own over
/// the same memory, which outlives the batch.
/// </remarks>
public sealed class Batch : IReadOnlyDictionary<string, Tensor>, IDisposable
{
    private readonly TensorMapHandle handle;
    private readonly bool oneSlot;

    // If the tensors lie in `oneSlot`, any one of them keeps the memory of all.
    internal Batch(TensorMapHandle handle, bool oneSlot = false)
    {
        this.handle = handle;
        this.oneSlot = oneSlot;
        handle.AddWeight(handle.Bytes());
    }

    /// <summary>The number of tensors.</summary>
    public int Count => Handle.Names().Length;

    /// <summary>The names, in order.</summary>
    public IEnumerable<string> Keys => Handle.Names();

    /// <summary>The tensors, in order.</summary>
    public IEnumerable<Tensor> Values => Keys.Select(name => this[name]);

    internal TensorMapHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Batch)) : handle;

    /// <summary>The tensor of that name.</summary>
    /// <exception cref="UnknownNameException">There is none.</exception>
    public Tensor this[string key] => new(Handle.Get(key), oneSlot ? handle.Weight : null);

    /// <inheritdoc/>
    public bool ContainsKey(string key) => Keys.Contains(key);

    /// <inheritdoc/>
    public bool TryGetValue(string key, [MaybeNullWhen(false)] out Tensor value)
    {
        value = ContainsKey(key) ? this[key] : null;
        return value is not null;
    }

    /// <summary>Whether the queued work that fills the tensors has finished.</summary>
    public bool Ready() => Wait(TimeSpan.Zero);

    /// <summary>Waits for the queued work that fills the tensors, and throws that work's error if it had one.</summary>
    public void Wait() => Check(hr_tensor_map_wait(Handle, Waiting.Forever));

    /// <inheritdoc cref="Wait()"/>
    /// <returns>False if the time ran out first.</returns>
    public bool Wait(TimeSpan timeout) => Finished(hr_tensor_map_wait(Handle, Waiting.Milliseconds(timeout)));

    /// <inheritdoc cref="Wait()"/>
    public Task WaitAsync(CancellationToken cancellationToken = default) =>
        Waiting.UntilFinished(milliseconds => hr_tensor_map_wait(Handle, milliseconds), cancellationToken);

    /// <inheritdoc/>
    public IEnumerator<KeyValuePair<string, Tensor>> GetEnumerator() =>
        Keys.Select(name => KeyValuePair.Create(name, this[name])).GetEnumerator();

    IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

    /// <summary>The name, type, shape and device of each tensor. It does not wait.</summary>
    public override string ToString() => handle.IsClosed ? "Batch(disposed)" : handle.Describe();

    /// <summary>Lets go of the memory. Tensors that were looked up keep theirs.</summary>
    public void Dispose() => handle.Dispose();
}
