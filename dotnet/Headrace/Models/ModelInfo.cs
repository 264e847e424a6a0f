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

    /// <summary>As in "image: uint8 (batch, 784)".</summary>
    public override string ToString() => $"{Name}: {DType.Name()} ({string.Join(", ", Shape)})";
}

/// <summary>An op in a <see cref="Model"/>'s graph.</summary>
/// <param name="Name">The node's name, such as "hidden".</param>
/// <param name="Op">The op's name, such as "dense".</param>
public sealed record NodeInfo(string Name, string Op);
