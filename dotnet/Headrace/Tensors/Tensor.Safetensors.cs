namespace Headrace;

public sealed partial class Tensor
{
    /// <summary>Every tensor of a safetensors file, copied to the host. 16-bit floats become float32.</summary>
    /// <param name="path">The file.</param>
    /// <param name="cancellationToken">Is checked every few megabytes.</param>
    /// <returns>The tensors, by name.</returns>
    /// <exception cref="FileMissingException">There is no such file.</exception>
    /// <exception cref="FileException">The file cannot be read.</exception>
    /// <exception cref="DataFormatException">The file is of another format, or is truncated or corrupt.</exception>
    /// <exception cref="DTypeException">A tensor is of a type that cannot be read.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public static Batch ReadSafetensors(string path, CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        Check(hr_tensor_map_read_safetensors(path, out TensorMapHandle tensors));
        return new Batch(tensors);
    }

    /// <summary>Writes tensors by name, from any device. The file is replaced whole, or not at all.</summary>
    /// <param name="path">The file.</param>
    /// <param name="tensors">The tensors, by the names that they get in the file.</param>
    /// <param name="cancellationToken">Is checked every few megabytes.</param>
    /// <exception cref="FileException">The file cannot be written.</exception>
    /// <exception cref="UnknownNameException">
    /// A name is one that the format does not allow, such as "__metadata__".
    /// </exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public static void WriteSafetensors(
        string path, IReadOnlyDictionary<string, Tensor> tensors, CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        using var map = new MapArgument(tensors);
        Check(hr_tensor_map_write_safetensors(map.Handle, path));
    }
}
