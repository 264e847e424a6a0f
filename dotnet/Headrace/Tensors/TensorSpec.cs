namespace Headrace;

/// <summary>A tensor that Headrace is to allocate and the caller to fill.</summary>
/// <param name="Name">Its name in the batch.</param>
/// <param name="Shape">For a <see cref="FillSource"/>, of one row; for a <see cref="Transferer"/>, of all.</param>
/// <param name="DType">The type of its elements.</param>
public sealed record TensorSpec(string Name, IReadOnlyList<long> Shape, DType DType = DType.Float32)
{
    /// <summary>Its extents.</summary>
    public IReadOnlyList<long> Shape { get; init => field = ValueList.Shape(value); } = ValueList.Shape(Shape);

    internal static unsafe hr_tensor_spec* ToNative(IReadOnlyList<TensorSpec> specs, Scratch scratch)
    {
        ArgumentNullException.ThrowIfNull(specs);
        hr_tensor_spec* table = scratch.Allocate<hr_tensor_spec>(specs.Count);
        for (int i = 0; i < specs.Count; i++)
        {
            var (name, shape, dtype) = specs[i];
            table[i] = new hr_tensor_spec
            {
                struct_size = (ulong)sizeof(hr_tensor_spec),
                name = scratch.Text(name),
                dtype = (int)dtype,
                rank = shape.Count,
            };
            Shapes.Write(shape.ToArray(), table[i].shape, $"'{name}'");
        }
        return table;
    }
}
