namespace Headrace;

public sealed partial class Tensor
{
    /// <summary>Every tensor of a safetensors file, copied to the host. 16-bit floats become float32.</summary>
    public static Batch ReadSafetensors(string path, CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        Check(hr_tensor_map_read_safetensors(path, out TensorMapHandle tensors));
        return new Batch(tensors);
    }

    /// <summary>Writes tensors by name, from any device. The file is replaced whole, or not at all.</summary>
    public static void WriteSafetensors(
        string path, IReadOnlyDictionary<string, Tensor> tensors, CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        using var map = new MapArgument(tensors);
        Check(hr_tensor_map_write_safetensors(map.Handle, path));
    }
}
