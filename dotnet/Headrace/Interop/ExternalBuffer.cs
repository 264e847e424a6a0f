using System.Buffers;
using System.IO.MemoryMappedFiles;
using System.Runtime.InteropServices;

namespace Headrace.Interop;

// The caller's memory, held still until the core's deleter releases it. Use: describe it to one native call, then
// pass that call's status to Settle. Disposing one that the core did not accept leaves the memory to the caller.
internal sealed unsafe class ExternalBuffer : IDisposable
{
    private static readonly void* Deleter = Callback.To<hr_deleter>(End);

    private readonly Scratch scratch = new();
    private readonly hr_array* array;
    private readonly Action unpin;
    private IDisposable? owner;
    private bool accepted;

    private ExternalBuffer(void* data, DType dtype, ReadOnlySpan<long> shape, bool readOnly, Action unpin)
    {
        this.unpin = unpin;
        array = scratch.Copy(new hr_array
        {
            struct_size = (ulong)sizeof(hr_array),
            data = data,
            dtype = (int)dtype,
            rank = shape.Length,
            shape = scratch.Copy(shape),
            flags = readOnly ? (uint)HR_READ_ONLY : 0,
            deleter = Deleter,
            deleter_context = (void*)GCHandle.ToIntPtr(GCHandle.Alloc(this)),
        });
    }

    public hr_array* Array => array;

    // For separate rows: the address of each.
    public void** Rows { get; private set; }

    public static ExternalBuffer Of<T>(ReadOnlyMemory<T> memory, ReadOnlySpan<long> shape, bool readOnly)
        where T : unmanaged
    {
        var (dtype, extents) = (DTypes.Of<T>(), Shapes.Fit(shape, memory.Length));
        MemoryHandle pin = memory.Pin();
        return new ExternalBuffer(pin.Pointer, dtype, extents, readOnly, pin.Dispose);
    }

    // Pools round sizes up, so the buffer may be longer than the shape.
    public static ExternalBuffer Of<T>(IMemoryOwner<T> owner, ReadOnlySpan<long> shape) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(owner);
        Memory<T> memory = owner.Memory;
        long count = Shapes.Count(Shapes.FitWithin(shape, memory.Length));
        ExternalBuffer buffer = Of<T>(memory[..(int)count], shape, readOnly: false);
        buffer.owner = owner;
        return buffer;
    }

    public static ExternalBuffer Of(Array values)
    {
        ArgumentNullException.ThrowIfNull(values);
        DType dtype = DTypes.Of(values.GetType().GetElementType()!);
        long[] shape = [.. Enumerable.Range(0, values.Rank).Select(values.GetLongLength)];
        var pin = GCHandle.Alloc(values, GCHandleType.Pinned);
        return new ExternalBuffer((void*)pin.AddrOfPinnedObject(), dtype, shape, readOnly: false, () => pin.Free());
    }

    // Holding the view's pointer keeps the file mapped even after the view is disposed.
    public static ExternalBuffer Of<T>(
        MemoryMappedViewAccessor view, ReadOnlySpan<long> shape, ReadOnlySpan<long> byteStrides) where T : unmanaged
    {
        ArgumentNullException.ThrowIfNull(view);
        ObjectDisposedException.ThrowIf(!view.CanRead, view);
        DType dtype = DTypes.Of<T>();
        if (byteStrides.IsEmpty) shape = Shapes.FitWithin(shape, view.Capacity / sizeof(T));
        else Shapes.CheckReach(shape, byteStrides, sizeof(T), view.Capacity);

        var mapping = view.SafeMemoryMappedViewHandle;
        byte* page = null;
        mapping.AcquirePointer(ref page);
        ExternalBuffer buffer = new(page + view.PointerOffset, dtype, shape, !view.CanWrite, mapping.ReleasePointer);
        if (!byteStrides.IsEmpty) buffer.array->strides = buffer.scratch.Copy(byteStrides);
        return buffer;
    }

    public static ExternalBuffer Of(Tensor tensor)
    {
        ArgumentNullException.ThrowIfNull(tensor);
        TensorHandle retained = tensor.RetainOnHost();
        hr_tensor_info info = Tensor.InfoOf(retained);
        return new ExternalBuffer(info.data, (DType)info.dtype, Tensor.ShapeOf(info), readOnly: true, retained.Dispose);
    }

    public static ExternalBuffer OfRows<T>(ReadOnlyMemory<T>[] rows, ReadOnlySpan<long> itemShape) where T : unmanaged
    {
        DType dtype = DTypes.Of<T>();
        var pins = new MemoryHandle[rows.Length];
        var buffer = new ExternalBuffer(null, dtype, itemShape, readOnly: true, () =>
        {
            foreach (ref MemoryHandle pin in pins.AsSpan()) pin.Dispose();
        });
        try
        {
            buffer.Rows = (void**)buffer.scratch.Allocate<nint>(rows.Length);
            for (int i = 0; i < rows.Length; i++) buffer.Rows[i] = (pins[i] = rows[i].Pin()).Pointer;
            return buffer;
        }
        catch
        {
            buffer.Dispose();
            throw;
        }
    }

    public void Settle(int status)
    {
        Check(status);
        accepted = true;
    }

    public void Dispose()
    {
        if (!accepted) TakeBack(array->deleter_context);
        scratch.Dispose();
    }

    private static ExternalBuffer TakeBack(void* context)
    {
        var root = GCHandle.FromIntPtr((nint)context);
        var buffer = (ExternalBuffer)root.Target!;
        root.Free();
        buffer.unpin();
        return buffer;
    }

    [MonoPInvokeCallback(typeof(hr_deleter))]
    private static void End(void* context)
    {
        try
        {
            TakeBack(context).owner?.Dispose();
        }
        catch (Exception)
        {
            // An owner's failure has no caller to go to, and leaving this method would end the process.
        }
    }
}
