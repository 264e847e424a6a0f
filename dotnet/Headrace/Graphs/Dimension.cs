using System.Globalization;

namespace Headrace;

/// <summary>An axis of a graph's value: a number, or a name for an extent that may differ from call to call.</summary>
/// <remarks>Both convert implicitly, so a shape reads <c>["batch", 784]</c>.</remarks>
public readonly record struct Dimension
{
    /// <summary>An axis of a fixed extent. F# warns of the implicit conversion, and calls this instead.</summary>
    /// <param name="extent">Its extent.</param>
    public Dimension(long extent) => Extent = extent;

    /// <summary>A named axis.</summary>
    /// <param name="name">Its name.</param>
    public Dimension(string name) => Name = name;

    private Dimension(long? extent, string? name) => (Extent, Name) = (extent, name);

    /// <summary>The extent, or null if it is known only at run time.</summary>
    public long? Extent { get; }

    /// <summary>The name, if there is one. Axes of one name must agree within a call.</summary>
    public string? Name { get; }

    /// <summary>An axis of a fixed extent.</summary>
    /// <param name="extent">The number of elements along it.</param>
    /// <returns>The axis.</returns>
    public static implicit operator Dimension(long extent) => new(extent);

    /// <summary>A named axis.</summary>
    /// <param name="name">Its name, such as "batch".</param>
    /// <returns>The axis, whose extent may differ from call to call.</returns>
    public static implicit operator Dimension(string name) => new(name);

    /// <summary>The name, the extent, or "?".</summary>
    /// <inheritdoc/>
    public override string ToString() => Name ?? Extent?.ToString(CultureInfo.InvariantCulture) ?? "?";

    internal static unsafe Dimension[] ShapeOf(in hr_value_info info)
    {
        var shape = new Dimension[info.rank];
        for (int axis = 0; axis < shape.Length; axis++)
        {
            string? name = info.axis_names[axis] == 0 ? null : TextMarshaller.Read((byte*)info.axis_names[axis]);
            shape[axis] = new Dimension(info.shape[axis] < 0 ? null : info.shape[axis], name);
        }
        return shape;
    }
}
