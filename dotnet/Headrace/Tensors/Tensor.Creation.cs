using System.Buffers;
using System.IO.MemoryMappedFiles;
using System.Runtime.InteropServices;

namespace Headrace;

public sealed unsafe partial class Tensor
{
    /// <summary>
    /// A tensor over the caller's memory, with no copy, so it sees refills. The memory stays pinned until the last
    /// view and the last queued use are gone.
    /// </summary>
    /// <typeparam name="T">float, double, long, int, byte or bool.</typeparam>
    /// <param name="values">The elements in row-major order.</param>
    /// <param name="shape">One extent may be -1, to be inferred. No extents mean one axis.</param>
    /// <returns>A host tensor that shares the memory.</returns>
    /// <exception cref="DTypeException">No tensor has elements of that type.</exception>
    /// <exception cref="ShapeException">The shape does not fit the number of elements.</exception>
    public static Tensor Borrow<T>(Memory<T> values, params ReadOnlySpan<long> shape) where T : unmanaged =>
        Adopt(ExternalBuffer.Of<T>(values, shape, readOnly: false));

    /// <returns>A read-only tensor.</returns>
    /// <inheritdoc cref="Borrow{T}(Memory{T}, ReadOnlySpan{long})"/>
    public static Tensor Borrow<T>(ReadOnlyMemory<T> values, params ReadOnlySpan<long> shape) where T : unmanaged =>
        Adopt(ExternalBuffer.Of(values, shape, readOnly: true));

    /// <inheritdoc cref="Borrow{T}(Memory{T}, ReadOnlySpan{long})"/>
    public static Tensor Borrow<T>(T[] values, params ReadOnlySpan<long> shape) where T : unmanaged =>
        Borrow((values ?? throw new ArgumentNullException(nameof(values))).AsMemory(), shape);

    /// <summary>Pins a multidimensional array, such as a <c>float[,]</c>, and takes its shape.</summary>
    /// <param name="values">The array.</param>
    /// <returns>A host tensor that shares its memory.</returns>
    /// <exception cref="DTypeException">No tensor has elements of that type, as with a jagged array.</exception>
    public static Tensor Borrow(Array values) => Adopt(ExternalBuffer.Of(values));

    /// <summary>
    /// Takes over a pooled buffer, and disposes it after its last use. If this throws, the buffer is still the
    /// caller's.
    /// </summary>
    /// <typeparam name="T">float, double, long, int, byte or bool.</typeparam>
    /// <param name="owner">The elements in row-major order. It may be longer than the shape.</param>
    /// <param name="shape">One extent may be -1, to be inferred. No extents mean one axis.</param>
    /// <returns>A host tensor over the start of the buffer.</returns>
    /// <exception cref="DTypeException">No tensor has elements of that type.</exception>
    /// <exception cref="ShapeException">The shape does not fit in the buffer.</exception>
    public static Tensor Borrow<T>(IMemoryOwner<T> owner, params ReadOnlySpan<long> shape) where T : unmanaged =>
        Adopt(ExternalBuffer.Of(owner, shape));

    /// <summary>
    /// A tensor over the start of a mapped file's view, of any size. The view may be disposed: the file stays mapped.
    /// </summary>
    /// <typeparam name="T">float, double, long, int, byte or bool.</typeparam>
    /// <param name="view">Starts at the first element, and may be longer than the shape.</param>
    /// <param name="shape">One extent may be -1, to be inferred. No extents mean one axis.</param>
    /// <returns>A host tensor, which is read-only if the view is.</returns>
    /// <exception cref="DTypeException">No tensor has elements of that type.</exception>
    /// <exception cref="ShapeException">The shape does not fit in the view.</exception>
    /// <exception cref="InvalidArgumentException">
    /// The view does not start at a multiple of the element's size.
    /// </exception>
    public static Tensor Borrow<T>(MemoryMappedViewAccessor view, params ReadOnlySpan<long> shape)
        where T : unmanaged => Adopt(ExternalBuffer.Of<T>(view, shape, byteStrides: []));

    /// <summary>A tensor over native host memory, which the caller keeps alive for as long as it is used.</summary>
    /// <param name="address">That of the first element. The others follow in row-major order.</param>
    /// <param name="dtype">The type of the elements.</param>
    /// <param name="shape">The extent of each axis. No extents mean one element.</param>
    /// <returns>A host tensor that shares the memory.</returns>
    /// <exception cref="ShapeException">The shape has a negative extent, or too many axes.</exception>
    /// <exception cref="InvalidArgumentException">
    /// The address is null, or is not a multiple of the element's size.
    /// </exception>
    public static Tensor Borrow(nint address, DType dtype, params ReadOnlySpan<long> shape)
    {
        fixed (long* extents = shape)
        {
            Check(hr_tensor_borrow((void*)address, (int)dtype, shape.Length, extents, out TensorHandle borrowed));
            return new Tensor(borrowed);
        }
    }

    /// <summary>A host tensor with a copy of the elements.</summary>
    /// <returns>A tensor that does not depend on the span.</returns>
    /// <inheritdoc cref="Borrow{T}(Memory{T}, ReadOnlySpan{long})" path="/typeparam|/param|/exception"/>
    public static Tensor Copy<T>(ReadOnlySpan<T> values, params ReadOnlySpan<long> shape) where T : unmanaged =>
        CopyOf(values, Shapes.Fit(shape, values.Length));

    /// <summary>
    /// A host tensor with a copy of the elements, widened as those of a safetensors file are: Half to
    /// float; sbyte, short and ushort to int; uint to long. Any other type is copied as it is.
    /// </summary>
    /// <typeparam name="T">One of those, or a type that tensors hold.</typeparam>
    /// <returns>A tensor that does not depend on the span.</returns>
    /// <inheritdoc cref="Borrow{T}(Memory{T}, ReadOnlySpan{long})" path="/param|/exception"/>
    public static Tensor CopyWidened<T>(ReadOnlySpan<T> values, params ReadOnlySpan<long> shape)
        where T : unmanaged => default(T) switch
        {
            sbyte => CopyAs<T, sbyte, int>(values, shape, narrow => narrow),
            short => CopyAs<T, short, int>(values, shape, narrow => narrow),
            ushort => CopyAs<T, ushort, int>(values, shape, narrow => narrow),
            uint => CopyAs<T, uint, long>(values, shape, narrow => narrow),
            _ => HalfFloats.Widen(values, shape) ?? Copy(values, shape),
        };

    /// <summary>A host tensor with no axes.</summary>
    /// <typeparam name="T">float, double, long, int, byte or bool.</typeparam>
    /// <param name="value">Its only element.</param>
    /// <returns>A tensor with a copy of the value.</returns>
    /// <exception cref="DTypeException">No tensor has elements of that type.</exception>
    public static Tensor Scalar<T>(T value) where T : unmanaged => CopyOf([value], []);

    /// <summary>A tensor of zeros.</summary>
    /// <param name="shape">The extent of each axis.</param>
    /// <param name="dtype">The type of the elements.</param>
    /// <param name="device">"cpu", "cuda", "cuda:N" or "auto".</param>
    /// <returns>A new tensor on that device.</returns>
    /// <exception cref="ShapeException">The shape has a negative extent, or too many axes.</exception>
    /// <exception cref="SizeOverflowException">Its size in bytes does not fit in 63 bits.</exception>
    /// <exception cref="OutOfNativeMemoryException">The device has too little memory.</exception>
    /// <exception cref="InvalidArgumentException">The device's name is unknown.</exception>
    /// <exception cref="DeviceException">The device is unavailable.</exception>
    public static Tensor Zeros(ReadOnlySpan<long> shape, DType dtype = DType.Float32, string device = "cpu")
    {
        fixed (long* extents = shape)
        {
            Check(hr_tensor_zeros((int)dtype, shape.Length, extents, device, out TensorHandle zeros));
            return new Tensor(zeros);
        }
    }

    /// <summary>Reads an IDX file, gzipped or not.</summary>
    /// <param name="path">The file.</param>
    /// <returns>A host tensor. Where it can be, it is a read-only map of the file.</returns>
    /// <exception cref="FileMissingException">There is no such file.</exception>
    /// <exception cref="FileException">The file cannot be read.</exception>
    /// <exception cref="DataFormatException">The file is of another format, or is truncated or corrupt.</exception>
    public static Tensor ReadIdx(string path)
    {
        Check(hr_tensor_read_idx(path, out TensorHandle contents));
        return new Tensor(contents);
    }

    /// <summary>Reads a .npy file, gzipped or not.</summary>
    /// <param name="path">The file.</param>
    /// <returns>A host tensor. Where it can be, it is a read-only map of the file.</returns>
    /// <exception cref="FileMissingException">There is no such file.</exception>
    /// <exception cref="FileException">The file cannot be read.</exception>
    /// <exception cref="DataFormatException">The file is of another format, or is truncated or corrupt.</exception>
    /// <exception cref="DTypeException">Its elements are of a type that cannot be read.</exception>
    public static Tensor ReadNpy(string path)
    {
        Check(hr_tensor_read_npy(path, out TensorHandle contents));
        return new Tensor(contents);
    }

    /// <summary>
    /// Imports host or device memory through DLPack, and on success takes ownership. Have the producer order its
    /// work before <see cref="Runtime.DeviceStream"/>.
    /// </summary>
    /// <param name="managed">A <c>DLManagedTensorVersioned*</c>.</param>
    /// <param name="versioned">False if it is the older <c>DLManagedTensor*</c>.</param>
    /// <param name="copy">
    /// Null borrows when it can, and true copies. False borrows or says why it cannot, as when the producer has
    /// flagged its export as a copy.
    /// </param>
    /// <returns>A tensor on the producer's device.</returns>
    /// <exception cref="DTypeException">No tensor has elements of that type.</exception>
    /// <exception cref="ShapeException">It has too many axes.</exception>
    /// <exception cref="DeviceException">Its device is unavailable, or of a kind that is not supported.</exception>
    /// <exception cref="InvalidArgumentException">
    /// Its DLPack version is not supported, or it cannot be borrowed and cannot be copied.
    /// </exception>
    public static Tensor FromDLPack(nint managed, bool versioned = true, bool? copy = null)
    {
        int mode = copy switch { null => HR_COPY_IF_NEEDED, false => HR_COPY_NEVER, true => HR_COPY_ALWAYS };
        Check(hr_tensor_from_dlpack((void*)managed, versioned ? 1 : 0, mode, out TensorHandle imported));
        return new Tensor(imported);
    }

    private static Tensor Adopt(ExternalBuffer buffer)
    {
        using (buffer)
        {
            buffer.Settle(hr_tensor_from_array(buffer.Array, HR_COPY_NEVER, out TensorHandle borrowed));
            return new Tensor(borrowed);
        }
    }

    // TNarrow is T, which the compiler cannot know.
    internal static Tensor CopyAs<T, TNarrow, TWide>(
        ReadOnlySpan<T> values, ReadOnlySpan<long> shape, Func<TNarrow, TWide> widen)
        where T : unmanaged where TNarrow : unmanaged where TWide : unmanaged
    {
        Tensor copy = Zeros(Shapes.Fit(shape, values.Length), DTypes.Of<TWide>());
        using TensorLease<TWide> lease = copy.Lease<TWide>();
        Span<TWide> wide = lease.Span;
        ReadOnlySpan<TNarrow> narrow = MemoryMarshal.Cast<T, TNarrow>(values);
        for (int i = 0; i < narrow.Length; i++) wide[i] = widen(narrow[i]);
        return copy;
    }

    private static Tensor CopyOf<T>(ReadOnlySpan<T> values, ReadOnlySpan<long> shape) where T : unmanaged
    {
        fixed (T* start = values)
        {
            using Tensor borrowed = Borrow((nint)start, DTypes.Of<T>(), shape);
            return borrowed.Clone();
        }
    }
}
