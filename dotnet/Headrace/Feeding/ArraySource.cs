using System.Buffers;
using System.IO.MemoryMappedFiles;

namespace Headrace;

/// <summary>A source over the caller's memory, which is pinned and never copied as a whole.</summary>
/// <remarks>
/// Each method adds one stream and returns this source. A feeder sees the streams that had been added when it was
/// created.
/// </remarks>
public sealed unsafe partial class ArraySource() : Source(Create())
{
    /// <summary>Adds a stream whose rows lie along the first axis.</summary>
    /// <typeparam name="T">float, double, long, int, byte or bool.</typeparam>
    /// <param name="name">The stream's name in each batch.</param>
    /// <param name="values">The elements in row-major order.</param>
    /// <param name="shape">Rows first. One extent may be -1, to be inferred. No extents mean one element a row.</param>
    /// <returns>This source.</returns>
    /// <exception cref="UnknownNameException">The name is empty or taken.</exception>
    /// <exception cref="DTypeException">No tensor has elements of that type.</exception>
    /// <exception cref="ShapeException">The shape does not fit the number of elements.</exception>
    public ArraySource Add<T>(string name, ReadOnlyMemory<T> values, params ReadOnlySpan<long> shape)
        where T : unmanaged => Add(name, ExternalBuffer.Of(values, shape, readOnly: true));

    /// <inheritdoc cref="Add{T}(string, ReadOnlyMemory{T}, ReadOnlySpan{long})"/>
    public ArraySource Add<T>(string name, Memory<T> values, params ReadOnlySpan<long> shape) where T : unmanaged =>
        Add(name, (ReadOnlyMemory<T>)values, shape);

    /// <inheritdoc cref="Add{T}(string, ReadOnlyMemory{T}, ReadOnlySpan{long})"/>
    public ArraySource Add<T>(string name, T[] values, params ReadOnlySpan<long> shape) where T : unmanaged =>
        Add(name, (values ?? throw new ArgumentNullException(nameof(values))).AsMemory(), shape);

    /// <summary>Adds a multidimensional array, such as a <c>float[,]</c>.</summary>
    /// <param name="name">The stream's name in each batch.</param>
    /// <param name="values">The array, whose first index is the row.</param>
    /// <returns>This source.</returns>
    /// <exception cref="UnknownNameException">The name is empty or taken.</exception>
    /// <exception cref="DTypeException">No tensor has elements of that type, as with a jagged array.</exception>
    public ArraySource Add(string name, Array values) => Add(name, ExternalBuffer.Of(values));

    /// <summary>
    /// Takes over a pooled buffer, and disposes it once this source and its feeders are done. If this throws, the
    /// buffer is still the caller's.
    /// </summary>
    /// <typeparam name="T">float, double, long, int, byte or bool.</typeparam>
    /// <param name="name">The stream's name in each batch.</param>
    /// <param name="owner">The elements in row-major order. It may be longer than the shape.</param>
    /// <param name="shape">Rows first. One extent may be -1, to be inferred. No extents mean one element a row.</param>
    /// <returns>This source.</returns>
    /// <exception cref="UnknownNameException">The name is empty or taken.</exception>
    /// <exception cref="DTypeException">No tensor has elements of that type.</exception>
    /// <exception cref="ShapeException">The shape does not fit in the buffer.</exception>
    public ArraySource Add<T>(string name, IMemoryOwner<T> owner, params ReadOnlySpan<long> shape)
        where T : unmanaged => Add(name, ExternalBuffer.Of(owner, shape));

    /// <summary>Adds a mapped file's view, of any size. The view may be disposed: the file stays mapped.</summary>
    /// <typeparam name="T">float, double, long, int, byte or bool.</typeparam>
    /// <param name="name">The stream's name in each batch.</param>
    /// <param name="view">Starts at the first element, and may be longer than the shape.</param>
    /// <param name="shape">Rows first.</param>
    /// <param name="byteStrides">The distance along each axis, for a field of records. None means contiguous.</param>
    /// <returns>This source.</returns>
    /// <exception cref="UnknownNameException">The name is empty or taken.</exception>
    /// <exception cref="DTypeException">No tensor has elements of that type.</exception>
    /// <exception cref="ShapeException">
    /// The shape reaches past the view, or a stride is missing or negative.
    /// </exception>
    public ArraySource Add<T>(
        string name, MemoryMappedViewAccessor view, ReadOnlySpan<long> shape, ReadOnlySpan<long> byteStrides = default)
        where T : unmanaged => Add(name, ExternalBuffer.Of<T>(view, shape, byteStrides));

    /// <summary>Adds a host tensor whose rows lie along the first axis.</summary>
    /// <param name="name">The stream's name in each batch.</param>
    /// <param name="tensor">The rows. It may be disposed afterwards.</param>
    /// <returns>This source.</returns>
    /// <exception cref="UnknownNameException">The name is empty or taken.</exception>
    /// <exception cref="ShapeException">The tensor has no axes.</exception>
    /// <exception cref="DeviceException">The tensor is not on the host.</exception>
    public ArraySource Add(string name, Tensor tensor)
    {
        Check(hr_source_add_tensor(Handle, name, Tensor.HandleOf(tensor, name)));
        return this;
    }

    /// <summary>Adds an IDX or .npy file, which is mapped into memory unless it is gzipped.</summary>
    /// <param name="name">The stream's name in each batch.</param>
    /// <param name="path">The file, whose first axis is the rows.</param>
    /// <returns>This source.</returns>
    /// <exception cref="UnknownNameException">The name is empty or taken.</exception>
    /// <exception cref="FileMissingException">There is no such file.</exception>
    /// <exception cref="FileException">The file cannot be read.</exception>
    /// <exception cref="DataFormatException">The file is of neither format, or is truncated or corrupt.</exception>
    /// <exception cref="DTypeException">Its elements are of a type that cannot be read.</exception>
    public ArraySource AddFile(string name, string path)
    {
        Check(hr_source_add_file(Handle, name, path));
        return this;
    }

    /// <summary>Adds rows of one size that each have a buffer of their own, as in a jagged array.</summary>
    /// <typeparam name="T">float, double, long, int, byte or bool.</typeparam>
    /// <param name="name">The stream's name in each batch.</param>
    /// <param name="rows">The rows. The list is read now, and the buffers at each epoch.</param>
    /// <param name="rowShape">The shape of one row. No extents mean one axis.</param>
    /// <returns>This source.</returns>
    /// <exception cref="UnknownNameException">The name is empty or taken.</exception>
    /// <exception cref="DTypeException">No tensor has elements of that type.</exception>
    /// <exception cref="ShapeException">The rows differ in length, or do not fit the shape.</exception>
    public ArraySource AddRows<T>(string name, IEnumerable<ReadOnlyMemory<T>> rows, params ReadOnlySpan<long> rowShape)
        where T : unmanaged
    {
        ReadOnlyMemory<T>[] buffers = rows.ToArray();
        long[] shape = Shapes.Fit(rowShape, buffers.Length > 0 ? buffers[0].Length : Shapes.Count(rowShape));
        if (Array.FindIndex(buffers, row => row.Length != buffers[0].Length) is int odd and >= 0)
        {
            throw new ShapeException($"row {odd} of '{name}' has {buffers[odd].Length} elements, but row 0 has " +
                $"{buffers[0].Length}; rows that differ in length are for AddSequences");
        }
        return AddJagged(name, buffers, shape, lengths: null);
    }

    /// <exception cref="InvalidArgumentException">A row is null.</exception>
    /// <inheritdoc cref="AddRows{T}(string, IEnumerable{ReadOnlyMemory{T}}, ReadOnlySpan{long})"/>
    public ArraySource AddRows<T>(string name, IEnumerable<T[]> rows, params ReadOnlySpan<long> rowShape)
        where T : unmanaged => AddRows(name, AsMemories(name, rows), rowShape);

    /// <summary>Adds sequences of any lengths that each have a buffer of their own.</summary>
    /// <typeparam name="T">float, double, long, int, byte or bool.</typeparam>
    /// <param name="name">The stream's name in each batch, which also gets "name_lengths".</param>
    /// <param name="sequences">The steps of each, end to end.</param>
    /// <param name="stepShape">The shape of one step. No extents mean one element.</param>
    /// <returns>This source.</returns>
    /// <exception cref="DTypeException">No tensor has elements of that type.</exception>
    /// <exception cref="UnknownNameException">The name is empty, or it or "name_lengths" is taken.</exception>
    /// <exception cref="ShapeException">A sequence is not a whole number of steps.</exception>
    public ArraySource AddSequences<T>(
        string name, IEnumerable<ReadOnlyMemory<T>> sequences, params ReadOnlySpan<long> stepShape) where T : unmanaged
    {
        ReadOnlyMemory<T>[] buffers = sequences.ToArray();
        long stepSize = Shapes.Count(stepShape);
        if (Array.FindIndex(buffers, steps => stepSize == 0 || steps.Length % stepSize != 0) is int odd and >= 0)
        {
            throw new ShapeException($"sequence {odd} of '{name}' has {buffers[odd].Length} elements, which is not " +
                $"a whole number of steps of shape {Shapes.Describe([.. stepShape])}");
        }
        return AddJagged(name, buffers, stepShape, [.. buffers.Select(steps => steps.Length / stepSize)]);
    }

    /// <exception cref="InvalidArgumentException">A sequence is null.</exception>
    /// <inheritdoc cref="AddSequences{T}(string, IEnumerable{ReadOnlyMemory{T}}, ReadOnlySpan{long})"/>
    public ArraySource AddSequences<T>(string name, IEnumerable<T[]> sequences, params ReadOnlySpan<long> stepShape)
        where T : unmanaged => AddSequences(name, AsMemories(name, sequences), stepShape);

    /// <summary>Adds sequences that lie end to end along the first axis of a host tensor.</summary>
    /// <param name="name">The stream's name in each batch, which also gets "name_lengths".</param>
    /// <param name="steps">All the steps.</param>
    /// <param name="lengths">How many of them each sequence has. This is copied.</param>
    /// <returns>This source.</returns>
    /// <exception cref="UnknownNameException">The name is empty, or it or "name_lengths" is taken.</exception>
    /// <exception cref="ShapeException">The lengths do not add up to the number of steps.</exception>
    /// <exception cref="OutOfRangeException">A length is negative.</exception>
    /// <exception cref="DeviceException">The tensor is not on the host.</exception>
    public ArraySource AddSequences(string name, Tensor steps, ReadOnlySpan<long> lengths)
    {
        using ExternalBuffer buffer = ExternalBuffer.Of(steps);
        fixed (long* table = lengths)
        {
            buffer.Settle(hr_source_add_sequences(Handle, name, buffer.Array, table, lengths.Length));
        }
        return this;
    }

    private static SourceHandle Create()
    {
        Check(hr_source_create_arrays(out SourceHandle source));
        return source;
    }

    private static IEnumerable<ReadOnlyMemory<T>> AsMemories<T>(string name, IEnumerable<T[]> rows) =>
        rows.Select((row, index) => new ReadOnlyMemory<T>(
            row ?? throw new InvalidArgumentException($"row {index} of '{name}' is null")));

    private ArraySource Add(string name, ExternalBuffer buffer)
    {
        using (buffer) buffer.Settle(hr_source_add_array(Handle, name, buffer.Array));
        return this;
    }

    private ArraySource AddJagged<T>(string name, ReadOnlyMemory<T>[] rows, ReadOnlySpan<long> item, long[]? lengths)
        where T : unmanaged
    {
        using var scratch = new Scratch();
        using ExternalBuffer buffer = ExternalBuffer.OfRows(rows, item);
        long* table = lengths is null ? null : scratch.Copy(lengths);
        buffer.Settle(hr_source_add_jagged(Handle, name, buffer.Array, buffer.Rows, table, rows.Length));
        return this;
    }
}
