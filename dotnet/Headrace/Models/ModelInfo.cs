namespace Headrace;

/// <summary>An input, an output or a layer's result of a <see cref="Model"/>.</summary>
/// <param name="Name">Its name.</param>
/// <param name="Shape">Its axes.</param>
/// <param name="DType">The type of its elements.</param>
public sealed record ValueInfo(string Name, IReadOnlyList<Dimension> Shape, DType DType)
{
    internal unsafe ValueInfo(in hr_value_info info)
        : this(TextMarshaller.Read(info.name), Dimension.ShapeOf(info), (DType)info.dtype)
    {
    }

    internal unsafe delegate int Reader<in THandle>(THandle owner, long index, hr_value_info* info);

    /// <summary>Its axes. They print as "(batch, 784)".</summary>
    public IReadOnlyList<Dimension> Shape { get; init => field = ValueList.Shape(value); } =
        ValueList.Shape(Shape);

    /// <summary>As in "image: uint8 (batch, 784)".</summary>
    /// <inheritdoc/>
    public override string ToString() => $"{Name}: {DType.Name()} {Shape}";

    internal static unsafe IReadOnlyList<ValueInfo> List<THandle>(
        THandle owner, NativeList.Counter<THandle> counter, Reader<THandle> read) where THandle : NativeHandle =>
        ValueList.Of(NativeList.Read(owner, counter, index =>
        {
            var info = new hr_value_info { struct_size = (ulong)sizeof(hr_value_info) };
            Check(read(owner, index, &info));
            return new ValueInfo(info);
        }));
}

/// <summary>An op in a <see cref="Model"/>'s graph.</summary>
/// <param name="Name">The node's name, such as "hidden".</param>
/// <param name="Op">The op's name, such as "dense".</param>
public sealed record NodeInfo(string Name, string Op);
