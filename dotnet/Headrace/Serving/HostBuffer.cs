using System.Buffers;
using System.Runtime.InteropServices;

namespace Headrace;

/// <summary>The caller's memory with a shape, as an input or an output of a <see cref="Predictor"/>.</summary>
/// <remarks>It owns nothing, and making one allocates nothing. The memory is pinned only during a request.</remarks>
public unsafe struct HostBuffer
{
    // An array or a MemoryManager, which is how a Memory of any element type is held without a box.
    private object? owner;
    private int start;
    private int elementBytes;
    private bool readOnly;
    private hr_buffer native;

    /// <summary>The elements that the latest request has written to this output, from its start.</summary>
    public readonly long Written => native.written;

    /// <summary>The number of axes: as given for an input, and as the latest request has set for an output.</summary>
    public readonly int Rank => native.rank;

    /// <summary>The extent of each axis. <see cref="GetExtent"/> reads them without allocating.</summary>
    public readonly IReadOnlyList<long> Shape
    {
        get
        {
            hr_buffer copy = native;
            return ValueList.Shape(Shapes.Read(copy.shape, copy.rank));
        }
    }

    /// <summary>A buffer over an input's elements, or over the room for an output.</summary>
    /// <typeparam name="T">The type of the elements.</typeparam>
    /// <param name="values">The elements in row-major order.</param>
    /// <param name="shape">An input's. It may be left out if the model leaves at most one of its extents open.</param>
    /// <returns>The buffer.</returns>
    /// <exception cref="DTypeException">No tensor has elements of that type.</exception>
    /// <exception cref="ShapeException">The shape has too many axes.</exception>
    public static HostBuffer Of<T>(Memory<T> values, ReadOnlySpan<long> shape = default) where T : unmanaged =>
        Of<T>(values, shape, readOnly: false);

    /// <inheritdoc cref="Of{T}(Memory{T}, ReadOnlySpan{long})"/>
    public static HostBuffer Of<T>(ReadOnlyMemory<T> values, ReadOnlySpan<long> shape = default) where T : unmanaged =>
        Of(values, shape, readOnly: true);

    /// <inheritdoc cref="Of{T}(Memory{T}, ReadOnlySpan{long})"/>
    public static HostBuffer Of<T>(T[] values, ReadOnlySpan<long> shape = default) where T : unmanaged =>
        Of((values ?? throw new ArgumentNullException(nameof(values))).AsMemory(), shape);

    /// <summary>The extent of one axis.</summary>
    /// <param name="axis">From 0, and less than <see cref="Rank"/>.</param>
    /// <returns>Its extent.</returns>
    /// <exception cref="OutOfRangeException">There is no such axis.</exception>
    public readonly long GetExtent(int axis) => axis >= 0 && axis < Rank ? native.shape[axis]
        : throw new OutOfRangeException($"there is no axis {axis}; there are {Rank}");

    internal static hr_buffer Describe<T>(T* data, int count, ReadOnlySpan<long> shape) where T : unmanaged
    {
        var buffer = new hr_buffer
        {
            struct_size = (ulong)sizeof(hr_buffer),
            data = data,
            count = count,
            dtype = (int)DTypes.Of<T>(),
            rank = shape.Length,
        };
        Shapes.Write(shape, buffer.shape, "the buffer");
        return buffer;
    }

    // The result is valid until `pin` is disposed.
    internal readonly hr_buffer Pin(bool toWrite, out MemoryHandle pin)
    {
        if (owner is null) throw new InvalidArgumentException("a buffer must come from HostBuffer.Of");
        if (toWrite && readOnly) throw new InvalidArgumentException("the buffer for an output is read-only");
        if (owner is IPinnable manager)
        {
            pin = manager.Pin(start);
        }
        else
        {
            var array = GCHandle.Alloc(owner, GCHandleType.Pinned);
            pin = new MemoryHandle((byte*)array.AddrOfPinnedObject() + (long)start * elementBytes, array);
        }
        return native with { data = pin.Pointer };
    }

    internal void TakeResult(in hr_buffer written) => native = written with { data = null };

    private static HostBuffer Of<T>(ReadOnlyMemory<T> values, ReadOnlySpan<long> shape, bool readOnly)
        where T : unmanaged
    {
        var buffer = new HostBuffer
        {
            native = Describe<T>(null, values.Length, shape),
            elementBytes = sizeof(T),
            readOnly = readOnly,
        };
        if (MemoryMarshal.TryGetMemoryManager(values, out MemoryManager<T>? manager, out buffer.start, out _))
        {
            buffer.owner = manager;
        }
        else if (MemoryMarshal.TryGetArray(values, out ArraySegment<T> segment))
        {
            (buffer.owner, buffer.start) = (segment.Array, segment.Offset);
        }
        return buffer;
    }
}
