namespace Headrace;

/// <summary>A C-contiguous array on one device.</summary>
/// <remarks>
/// A tensor keeps its memory alive by itself, whatever becomes of the batch, model or tensor that it came from.
/// Disposing it lets go at once; otherwise the collector does.
/// </remarks>
public sealed unsafe partial class Tensor : IDisposable
{
    private readonly TensorHandle handle;

    internal Tensor(TensorHandle handle) => this.handle = handle;

    /// <summary>The extent of each axis. It prints as "(2, 3)", and <c>Equals</c> compares its extents.</summary>
    public IReadOnlyList<long> Shape => ValueList.Shape(ShapeOf(Info));

    /// <summary>The number of axes.</summary>
    public int Rank => Info.rank;

    /// <summary>The number of elements.</summary>
    public long Length => Shapes.Count(ShapeOf(Info));

    /// <summary>The size of the elements in bytes.</summary>
    public long ByteLength => Info.bytes;

    /// <summary>The type of the elements.</summary>
    public DType DType => (DType)Info.dtype;

    /// <summary>"cpu" or "cuda:N".</summary>
    public string Device => TextMarshaller.Read(Info.device);

    /// <summary>Whether the memory must not be written.</summary>
    public bool IsReadOnly => (Info.flags & HR_READ_ONLY) != 0;

    /// <summary>Whether this is page-locked host memory, which a device copies from directly.</summary>
    public bool IsPinned => (Info.flags & HR_PINNED) != 0;

    /// <summary>
    /// The address of the first element, on <see cref="Device"/>. <see cref="Wait()"/> before using it, and keep
    /// the tensor alive meanwhile, as a <c>using</c> declaration does.
    /// </summary>
    public nint DataPtr => (nint)Info.data;

    internal TensorHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Tensor)) : handle;

    private hr_tensor_info Info => InfoOf(Handle);

    /// <summary>Indexes it as numpy does, as in <c>t[0, 2..5]</c> or <c>t[.., ^1]</c>.</summary>
    /// <param name="subscripts">One for each axis, from the first. Axes that get none are taken whole.</param>
    /// <returns>A tensor on the same device: a view if its elements are contiguous, and otherwise a copy.</returns>
    /// <exception cref="OutOfRangeException">
    /// A position is outside its axis, or there are more subscripts than axes.
    /// </exception>
    /// <exception cref="InvalidArgumentException">A step is 0, or a subscript holds a graph's value.</exception>
    [System.Runtime.CompilerServices.IndexerName("At")]  // Item is a method.
    public Tensor this[params ReadOnlySpan<Subscript> subscripts]
    {
        get
        {
            hr_subscript[] native = Subscript.ToNative(
                subscripts, _ => throw new InvalidArgumentException("a tensor cannot be indexed by a graph's value"));
            TensorHandle picked;
            fixed (hr_subscript* first = native) Check(hr_tensor_index(Handle, first, native.Length, out picked));
            return new Tensor(picked);
        }
    }

    /// <summary>Whether the queued work that fills the tensor has finished.</summary>
    /// <returns>True if it has. This does not wait.</returns>
    /// <inheritdoc cref="Wait()" path="/exception"/>
    public bool Ready() => Wait(TimeSpan.Zero);

    /// <summary>Waits for the queued work that fills the tensor, and throws that work's error if it had one.</summary>
    /// <exception cref="OutOfRangeException">
    /// The queued work met a label, length or index that is out of range.
    /// </exception>
    /// <exception cref="NonFiniteException">
    /// The queued work was a training step whose loss or gradient is not finite.
    /// </exception>
    /// <exception cref="DeviceException">The device has failed.</exception>
    public void Wait() => Check(hr_tensor_wait(Handle, Waiting.Forever));

    /// <param name="timeout">The longest to wait, or <see cref="Timeout.InfiniteTimeSpan"/>.</param>
    /// <returns>False if the time ran out first.</returns>
    /// <exception cref="InvalidArgumentException">The timeout is negative.</exception>
    /// <inheritdoc cref="Wait()"/>
    public bool Wait(TimeSpan timeout) => Finished(hr_tensor_wait(Handle, Waiting.Milliseconds(timeout)));

    /// <param name="cancellationToken">Ends the wait, but not the work.</param>
    /// <returns>A task that ends when the work has.</returns>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    /// <inheritdoc cref="Wait()"/>
    public Task WaitAsync(CancellationToken cancellationToken = default) =>
        Waiting.UntilFinished(milliseconds => hr_tensor_wait(Handle, milliseconds), cancellationToken);

    /// <summary>The tensor on a device. A copy to the CPU is complete on return.</summary>
    /// <param name="device">"cpu", "cuda", "cuda:N" or "auto".</param>
    /// <returns>A tensor of the same memory if it is on that device already, and otherwise a copy.</returns>
    /// <exception cref="InvalidArgumentException">The device's name is unknown.</exception>
    /// <exception cref="DeviceException">The device is unavailable.</exception>
    /// <exception cref="OutOfNativeMemoryException">The device has too little memory for the copy.</exception>
    public Tensor To(string device)
    {
        Check(hr_tensor_to(Handle, device, out TensorHandle moved));
        return new Tensor(moved);
    }

    /// <summary>A copy on the same device.</summary>
    /// <returns>A tensor with memory of its own.</returns>
    /// <exception cref="OutOfNativeMemoryException">The device has too little memory.</exception>
    public Tensor Clone()
    {
        Check(hr_tensor_clone(Handle, out TensorHandle copy));
        return new Tensor(copy);
    }

    /// <summary>The same elements in another shape.</summary>
    /// <param name="shape">The new extents. One may be -1, to be inferred.</param>
    /// <returns>A view of the same memory.</returns>
    /// <exception cref="ShapeException">The shape does not fit the number of elements.</exception>
    public Tensor Reshape(params ReadOnlySpan<long> shape)
    {
        fixed (long* extents = shape)
        {
            Check(hr_tensor_reshape(Handle, shape.Length, extents, out TensorHandle view));
            return new Tensor(view);
        }
    }

    /// <summary>Waits for the device, and copies the elements to the start of <paramref name="destination"/>.</summary>
    /// <typeparam name="T">The type of the elements.</typeparam>
    /// <param name="destination">Has room for at least all of them.</param>
    /// <exception cref="DTypeException">The elements are of another type.</exception>
    /// <exception cref="ShapeException">The span is too short.</exception>
    /// <inheritdoc cref="Wait()" path="/exception"/>
    public void CopyTo<T>(Span<T> destination) where T : unmanaged
    {
        DType.Require<T>();
        Shapes.FitWithin([Length], destination.Length);
        fixed (T* start = destination) Check(hr_tensor_read(Handle, start, Info.bytes));
    }

    /// <summary>Waits for the device, and copies the elements to a new array.</summary>
    /// <typeparam name="T">The type of the elements.</typeparam>
    /// <returns>The elements in row-major order.</returns>
    /// <exception cref="DTypeException">The elements are of another type.</exception>
    /// <exception cref="SizeOverflowException">They are too many for an array.</exception>
    /// <inheritdoc cref="Wait()" path="/exception"/>
    public T[] ToArray<T>() where T : unmanaged
    {
        DType.Require<T>();
        T[] values = GC.AllocateUninitializedArray<T>(WholeLength());
        CopyTo(values.AsSpan());
        return values;
    }

    /// <summary>Waits for the device, and reads a tensor of one element.</summary>
    /// <typeparam name="T">The type of the element.</typeparam>
    /// <returns>The element.</returns>
    /// <exception cref="DTypeException">The element is of another type.</exception>
    /// <exception cref="ShapeException">The tensor does not have exactly one element.</exception>
    /// <inheritdoc cref="Wait()" path="/exception"/>
    public T Item<T>() where T : unmanaged
    {
        if (Length != 1) throw new ShapeException($"Item needs one element, but the shape is {Shapes.Describe(Shape)}");
        T value = default;
        CopyTo(new Span<T>(&value, 1));
        return value;
    }

    /// <summary>Waits for a host tensor, and gives access to its memory in place until the lease is disposed.</summary>
    /// <typeparam name="T">The type of the elements.</typeparam>
    /// <returns>A lease of all the elements. It must be disposed.</returns>
    /// <exception cref="DTypeException">The elements are of another type.</exception>
    /// <exception cref="DeviceException">The tensor is not on the host.</exception>
    /// <exception cref="SizeOverflowException">The elements are too many for one span.</exception>
    public TensorLease<T> Lease<T>() where T : unmanaged => Lease<T>(0, WholeLength());

    /// <summary>Leases a part of a host tensor, which reaches into tensors too long for one span.</summary>
    /// <typeparam name="T">The type of the elements.</typeparam>
    /// <param name="start">The first element's position in row-major order.</param>
    /// <param name="length">The number of elements.</param>
    /// <returns>A lease of those elements. It must be disposed.</returns>
    /// <exception cref="DTypeException">The elements are of another type.</exception>
    /// <exception cref="DeviceException">The tensor is not on the host.</exception>
    /// <exception cref="OutOfRangeException">The part is not within the tensor.</exception>
    public TensorLease<T> Lease<T>(long start, int length) where T : unmanaged
    {
        DType.Require<T>();
        if (start < 0 || length < 0 || start > Length - length)
        {
            throw new OutOfRangeException($"{length} elements from {start} are not within the tensor's {Length}");
        }
        return new TensorLease<T>(RetainOnHost(), (T*)Info.data + start, length, IsReadOnly);
    }

    /// <summary>Exports the memory through DLPack. The consumer must call the result's deleter.</summary>
    /// <param name="stream">
    /// The consumer's <c>cudaStream_t</c>, which is made to wait for the tensor and must outlive the export.
    /// 1 is the legacy default stream, 2 the per-thread one, and -1 asks for no ordering.
    /// </param>
    /// <param name="versioned">False gives the older <c>DLManagedTensor</c>, which cannot be read-only.</param>
    /// <param name="copyTo">The device of a copy that is the consumer's alone. Null shares the memory.</param>
    /// <returns>A <c>DLManagedTensorVersioned*</c>.</returns>
    /// <exception cref="InvalidArgumentException">
    /// A read-only tensor is to be shared in the older form, or the device's name is unknown.
    /// </exception>
    /// <exception cref="DeviceException">The device of the copy is unavailable.</exception>
    public nint ToDLPack(nint stream = 1, bool versioned = true, string? copyTo = null)
    {
        void* managed;
        Check(hr_tensor_to_dlpack(Handle, versioned ? 1 : 0, stream, copyTo, &managed));
        return (nint)managed;
    }

    /// <summary>Waits for the device, and gives the values with the shape and type. Many are cut short.</summary>
    /// <inheritdoc/>
    public override string ToString()
    {
        if (handle.IsClosed) return "Tensor(disposed)";
        Check(hr_tensor_to_text(handle, out TextHandle text));
        return text.Take();
    }

    /// <summary>Lets go of the memory. Views, leases and queued work that use it keep it until they are done.</summary>
    public void Dispose() => handle.Dispose();

    internal static TensorHandle HandleOf(Tensor? tensor, string name) =>
        tensor?.Handle ?? throw new ArgumentNullException(name, $"the tensor '{name}' is null");

    internal static hr_tensor_info InfoOf(TensorHandle tensor)
    {
        var info = new hr_tensor_info { struct_size = (ulong)sizeof(hr_tensor_info) };
        Check(hr_tensor_get_info(tensor, &info));
        return info;
    }

    internal static long[] ShapeOf(hr_tensor_info info) => Shapes.Read(info.shape, info.rank);

    // Another handle, for one who is about to use the memory from the host.
    internal TensorHandle RetainOnHost()
    {
        if (Device != "cpu") throw new DeviceException($"the tensor is on {Device}: use To(\"cpu\") first");
        Wait();
        Check(hr_tensor_retain(Handle, out TensorHandle retained));
        return retained;
    }

    private int WholeLength() => Length <= Array.MaxLength ? (int)Length : throw new SizeOverflowException(
        $"{Length} elements are too many for one span or array: use Lease(start, length)");
}
