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
    /// <returns>A tensor on the same device: a view if its elements are contiguous, and otherwise a copy.</returns>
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
    public bool Ready() => Wait(TimeSpan.Zero);

    /// <summary>Waits for the queued work that fills the tensor, and throws that work's error if it had one.</summary>
    public void Wait() => Check(hr_tensor_wait(Handle, Waiting.Forever));

    /// <inheritdoc cref="Wait()"/>
    /// <returns>False if the time ran out first.</returns>
    public bool Wait(TimeSpan timeout) => Finished(hr_tensor_wait(Handle, Waiting.Milliseconds(timeout)));

    /// <inheritdoc cref="Wait()"/>
    public Task WaitAsync(CancellationToken cancellationToken = default) =>
        Waiting.UntilFinished(milliseconds => hr_tensor_wait(Handle, milliseconds), cancellationToken);

    /// <summary>A tensor of the same memory if it is on that device already, and otherwise a copy.</summary>
    public Tensor To(string device)
    {
        Check(hr_tensor_to(Handle, device, out TensorHandle moved));
        return new Tensor(moved);
    }

    /// <summary>A copy on the same device.</summary>
    public Tensor Clone()
    {
        Check(hr_tensor_clone(Handle, out TensorHandle copy));
        return new Tensor(copy);
    }

    /// <summary>A view of the same memory. One extent may be -1, to be inferred.</summary>
    public Tensor Reshape(params ReadOnlySpan<long> shape)
    {
        fixed (long* extents = shape)
        {
            Check(hr_tensor_reshape(Handle, shape.Length, extents, out TensorHandle view));
            return new Tensor(view);
        }
    }

    /// <summary>Waits for the device, and copies the elements to the start of <paramref name="destination"/>.</summary>
    public void CopyTo<T>(Span<T> destination) where T : unmanaged
    {
        DType.Require<T>();
        Shapes.FitWithin([Length], destination.Length);
        fixed (T* start = destination) Check(hr_tensor_read(Handle, start, Info.bytes));
    }

    /// <summary>Waits for the device, and copies the elements to a new array in row-major order.</summary>
    public T[] ToArray<T>() where T : unmanaged
    {
        DType.Require<T>();
        T[] values = GC.AllocateUninitializedArray<T>(WholeLength());
        CopyTo(values.AsSpan());
        return values;
    }

    /// <summary>Waits for the device, and returns the only element.</summary>
    public T Item<T>() where T : unmanaged
    {
        if (Length != 1) throw new ShapeException($"Item needs one element, but the shape is {Shapes.Describe(Shape)}");
        T value = default;
        CopyTo(new Span<T>(&value, 1));
        return value;
    }

    /// <summary>Waits for a host tensor, and gives access to its memory in place until the lease is disposed.</summary>
    public TensorLease<T> Lease<T>() where T : unmanaged => Lease<T>(0, WholeLength());

    /// <summary>Leases <paramref name="length"/> elements, which reaches into tensors too long for one span.</summary>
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
    public nint ToDLPack(nint stream = 1, bool versioned = true, string? copyTo = null)
    {
        void* managed;
        Check(hr_tensor_to_dlpack(Handle, versioned ? 1 : 0, stream, copyTo, &managed));
        return (nint)managed;
    }

    /// <summary>Waits for the device, and gives the values with the shape and type. Many are cut short.</summary>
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
