namespace Headrace;

/// <summary>Asynchronous copies to and from a device, for a loop of your own.</summary>
/// <remarks>
/// Each call returns its batch at once. Models wait for it on the device; the host can poll with
/// <see cref="Batch.Ready"/> or await <see cref="Batch.WaitAsync"/>. Dispose batches to have their slots reused.
/// </remarks>
public sealed unsafe partial class Transferer : IDisposable
{
    private readonly TransfererHandle handle;

    /// <summary>Makes a transferer.</summary>
    /// <param name="device">Where submitted tensors go.</param>
    /// <param name="slots">How many copies may be under way before a submit has to wait for the oldest.</param>
    /// <exception cref="InvalidArgumentException">
    /// The device's name is unknown, or the number of slots is out of range.
    /// </exception>
    /// <exception cref="DeviceException">The device is unavailable.</exception>
    public Transferer(string device, int slots = 3) => Check(hr_transferer_create(device, slots, out handle));

    private TransfererHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Transferer)) : handle;

    /// <summary>
    /// Page-locked host tensors in one slot, to be filled through <see cref="Tensor.Lease{T}()"/> and submitted.
    /// A new lease waits for the copy that is reading them, so they can be refilled safely.
    /// </summary>
    /// <param name="specs">The name, whole shape and type of each tensor.</param>
    /// <returns>The tensors, by name.</returns>
    /// <exception cref="UnknownNameException">A name is given twice.</exception>
    /// <exception cref="ShapeException">A shape has a negative extent, or too many axes.</exception>
    /// <exception cref="OutOfNativeMemoryException">There is not enough page-locked memory.</exception>
    public Batch Reserve(params IReadOnlyList<TensorSpec> specs)
    {
        using var scratch = new Scratch();
        Check(hr_transferer_reserve(Handle, TensorSpec.ToNative(specs, scratch), specs.Count, out var reserved));
        return new Batch(reserved);
    }

    /// <summary>
    /// Starts one copy of all the host tensors. Ordinary memory has been read on return; reserved tensors are sent from
    /// where they lie.
    /// </summary>
    /// <param name="tensors">Host tensors, by name.</param>
    /// <returns>The device tensors, under the same names.</returns>
    /// <exception cref="DeviceException">A tensor is not on the host.</exception>
    public Batch Submit(IReadOnlyDictionary<string, Tensor> tensors)
    {
        using var host = new MapArgument(tensors);
        return Submit(host.Handle);
    }

    /// <inheritdoc cref="Submit(IReadOnlyDictionary{string, Tensor})"/>
    public Batch Submit(BatchView tensors) => Submit(tensors.Handle);

    /// <summary>Starts copying device tensors to the host.</summary>
    /// <param name="tensors">Tensors on the transferer's device, by name.</param>
    /// <returns>Page-locked host tensors, under the same names.</returns>
    /// <exception cref="DeviceException">A tensor is not on the transferer's device.</exception>
    public Batch Download(IReadOnlyDictionary<string, Tensor> tensors)
    {
        using var onDevice = new MapArgument(tensors);
        return Download(onDevice.Handle);
    }

    /// <inheritdoc cref="Download(IReadOnlyDictionary{string, Tensor})"/>
    public Batch Download(BatchView tensors) => Download(tensors.Handle);

    /// <summary>Releases the transferer. Its batches stay valid, and their copies finish.</summary>
    public void Dispose() => handle.Dispose();

    private Batch Submit(TensorMapHandle tensors)
    {
        Check(hr_transferer_submit(Handle, tensors, out TensorMapHandle sent));
        return new Batch(sent);
    }

    private Batch Download(TensorMapHandle tensors)
    {
        Check(hr_transferer_download(Handle, tensors, out TensorMapHandle fetched));
        return new Batch(fetched);
    }
}
