// F#, and C# before version 13, spread arguments only into an array. Later C# prefers the forms that these call.
using System.Buffers;
using System.Data;
using System.IO.MemoryMappedFiles;

namespace Headrace;

public sealed partial class Tensor
{
    /// <inheritdoc cref="this[ReadOnlySpan{Subscript}]"/>
    [System.Runtime.CompilerServices.IndexerName("At")]
    public Tensor this[params Subscript[] subscripts] => this[new ReadOnlySpan<Subscript>(subscripts)];

    /// <inheritdoc cref="Borrow{T}(Memory{T}, ReadOnlySpan{long})"/>
    public static Tensor Borrow<T>(Memory<T> values, params long[] shape) where T : unmanaged =>
        Borrow(values, new ReadOnlySpan<long>(shape));

    /// <inheritdoc cref="Borrow{T}(ReadOnlyMemory{T}, ReadOnlySpan{long})"/>
    public static Tensor Borrow<T>(ReadOnlyMemory<T> values, params long[] shape) where T : unmanaged =>
        Borrow(values, new ReadOnlySpan<long>(shape));

    /// <inheritdoc cref="Borrow{T}(T[], ReadOnlySpan{long})"/>
    public static Tensor Borrow<T>(T[] values, params long[] shape) where T : unmanaged =>
        Borrow(values, new ReadOnlySpan<long>(shape));

    /// <inheritdoc cref="Borrow{T}(IMemoryOwner{T}, ReadOnlySpan{long})"/>
    public static Tensor Borrow<T>(IMemoryOwner<T> owner, params long[] shape) where T : unmanaged =>
        Borrow(owner, new ReadOnlySpan<long>(shape));

    /// <inheritdoc cref="Borrow{T}(MemoryMappedViewAccessor, ReadOnlySpan{long})"/>
    public static Tensor Borrow<T>(MemoryMappedViewAccessor view, params long[] shape) where T : unmanaged =>
        Borrow<T>(view, new ReadOnlySpan<long>(shape));

    /// <inheritdoc cref="Borrow(nint, DType, ReadOnlySpan{long})"/>
    public static Tensor Borrow(nint address, DType dtype, params long[] shape) =>
        Borrow(address, dtype, new ReadOnlySpan<long>(shape));

    /// <inheritdoc cref="Copy{T}(ReadOnlySpan{T}, ReadOnlySpan{long})"/>
    public static Tensor Copy<T>(ReadOnlySpan<T> values, params long[] shape) where T : unmanaged =>
        Copy(values, new ReadOnlySpan<long>(shape));

    /// <inheritdoc cref="CopyWidened{T}(ReadOnlySpan{T}, ReadOnlySpan{long})"/>
    public static Tensor CopyWidened<T>(ReadOnlySpan<T> values, params long[] shape) where T : unmanaged =>
        CopyWidened(values, new ReadOnlySpan<long>(shape));

    /// <inheritdoc cref="Reshape(ReadOnlySpan{long})"/>
    public Tensor Reshape(params long[] shape) =>
        Reshape(new ReadOnlySpan<long>(shape));
}

public sealed partial class Value
{
    /// <inheritdoc cref="this[ReadOnlySpan{Subscript}]"/>
    public Value this[params Subscript[] subscripts] => this[new ReadOnlySpan<Subscript>(subscripts)];
}

public sealed partial class ArraySource
{
    /// <inheritdoc cref="Add{T}(string, ReadOnlyMemory{T}, ReadOnlySpan{long})"/>
    public ArraySource Add<T>(string name, ReadOnlyMemory<T> values, params long[] shape) where T : unmanaged =>
        Add(name, values, new ReadOnlySpan<long>(shape));

    /// <inheritdoc cref="Add{T}(string, Memory{T}, ReadOnlySpan{long})"/>
    public ArraySource Add<T>(string name, Memory<T> values, params long[] shape) where T : unmanaged =>
        Add(name, values, new ReadOnlySpan<long>(shape));

    /// <inheritdoc cref="Add{T}(string, T[], ReadOnlySpan{long})"/>
    public ArraySource Add<T>(string name, T[] values, params long[] shape) where T : unmanaged =>
        Add(name, values, new ReadOnlySpan<long>(shape));

    /// <inheritdoc cref="Add{T}(string, IMemoryOwner{T}, ReadOnlySpan{long})"/>
    public ArraySource Add<T>(string name, IMemoryOwner<T> owner, params long[] shape) where T : unmanaged =>
        Add(name, owner, new ReadOnlySpan<long>(shape));

    /// <inheritdoc cref="AddRows{T}(string, IEnumerable{ReadOnlyMemory{T}}, ReadOnlySpan{long})"/>
    public ArraySource AddRows<T>(string name, IEnumerable<ReadOnlyMemory<T>> rows, params long[] rowShape)
        where T : unmanaged => AddRows(name, rows, new ReadOnlySpan<long>(rowShape));

    /// <inheritdoc cref="AddRows{T}(string, IEnumerable{T[]}, ReadOnlySpan{long})"/>
    public ArraySource AddRows<T>(string name, IEnumerable<T[]> rows, params long[] rowShape) where T : unmanaged =>
        AddRows(name, rows, new ReadOnlySpan<long>(rowShape));

    /// <inheritdoc cref="AddSequences{T}(string, IEnumerable{ReadOnlyMemory{T}}, ReadOnlySpan{long})"/>
    public ArraySource AddSequences<T>(string name, IEnumerable<ReadOnlyMemory<T>> sequences, params long[] stepShape)
        where T : unmanaged => AddSequences(name, sequences, new ReadOnlySpan<long>(stepShape));

    /// <inheritdoc cref="AddSequences{T}(string, IEnumerable{T[]}, ReadOnlySpan{long})"/>
    public ArraySource AddSequences<T>(string name, IEnumerable<T[]> sequences, params long[] stepShape)
        where T : unmanaged => AddSequences(name, sequences, new ReadOnlySpan<long>(stepShape));

    /// <inheritdoc cref="AddColumns(string, IEnumerable{DataColumn})"/>
    public ArraySource AddColumns(string name, params DataColumn[] columns) =>
        AddColumns(name, (IEnumerable<DataColumn>)columns);
}

public sealed partial class Transferer
{
    /// <inheritdoc cref="Reserve(IReadOnlyList{TensorSpec})"/>
    public Batch Reserve(params TensorSpec[] specs) =>
        Reserve((IReadOnlyList<TensorSpec>)specs);
}

public sealed partial class Trainer
{
    /// <inheritdoc cref="Step(BatchView, IReadOnlyList{string})"/>
    public Batch Step(BatchView batch, params string[] outputs) =>
        Step(batch, (IReadOnlyList<string>)outputs);

    /// <inheritdoc cref="Step(IReadOnlyDictionary{string, Tensor}, IReadOnlyList{string})"/>
    public Batch Step(IReadOnlyDictionary<string, Tensor> batch, params string[] outputs) =>
        Step(batch, (IReadOnlyList<string>)outputs);
}
