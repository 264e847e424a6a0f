using System.Runtime.InteropServices;

namespace Headrace;

public sealed unsafe partial class Model
{
    // The most that one call to a stream moves. A model may be longer than any span.
    private const int PieceBytes = 1 << 20;

    /// <summary>Reads the contents of a model file, a checkpoint or an ONNX file without external data.</summary>
    /// <remarks>Nothing in the bytes is executed, and the model does not depend on them afterwards.</remarks>
    /// <param name="bytes">The whole contents.</param>
    /// <param name="device">Where the model computes.</param>
    /// <param name="precision">"float32", or for a GPU's tensor cores "tf32" or "bfloat16".</param>
    /// <param name="cancellationToken">Is checked every few megabytes.</param>
    /// <returns>The model, with its weights.</returns>
    /// <exception cref="DataFormatException">
    /// The contents are not a model, are truncated or corrupt, or need what Headrace lacks.
    /// </exception>
    /// <exception cref="InvalidArgumentException">The name of the device or the precision is unknown.</exception>
    /// <exception cref="DeviceException">The device is unavailable, or lacks the precision.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public static Model Load(
        ReadOnlySpan<byte> bytes, string device = "cpu", string precision = "float32",
        CancellationToken cancellationToken = default)
    {
        fixed (byte* data = bytes) return Load(data, bytes.Length, device, precision, cancellationToken);
    }

    /// <inheritdoc cref="Load(ReadOnlySpan{byte}, string, string, CancellationToken)"/>
    public static Model Load(
        byte[] bytes, string device = "cpu", string precision = "float32",
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(bytes);
        return Load(bytes.AsSpan(), device, precision, cancellationToken);
    }

    /// <summary>Reads a model file, a checkpoint or an ONNX file without external data from a stream.</summary>
    /// <param name="stream">Is read from its position to its end. It need not seek, and stays open.</param>
    /// <param name="device">Where the model computes.</param>
    /// <param name="precision">"float32", or for a GPU's tensor cores "tf32" or "bfloat16".</param>
    /// <param name="cancellationToken">Is checked every few megabytes.</param>
    /// <exception cref="InvalidArgumentException">
    /// The stream cannot be read, or the name of the device or the precision is unknown.
    /// </exception>
    /// <inheritdoc cref="Load(ReadOnlySpan{byte}, string, string, CancellationToken)" path="/returns|/exception"/>
    public static Model Load(
        Stream stream, string device = "cpu", string precision = "float32",
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(stream);
        if (!stream.CanRead) throw new InvalidArgumentException("the stream cannot be read");
        long size = 0, capacity = PieceBytes + (stream.CanSeek ? Math.Max(stream.Length - stream.Position, 0) : 0);
        byte* data = Resize(null, capacity);
        try
        {
            while (stream.Read(new Span<byte>(data + size, PieceBytes)) is var count and > 0)
            {
                cancellationToken.ThrowIfCancellationRequested();
                size += count;
                if (capacity - size < PieceBytes) data = Resize(data, capacity *= 2);
            }
            return Load(data, size, device, precision, cancellationToken);
        }
        finally
        {
            Marshal.FreeHGlobal((nint)data);
        }
    }

    /// <summary>What saving to a file would write.</summary>
    /// <param name="format">"safetensors" or "onnx".</param>
    /// <param name="outputs">The outputs to keep, with what they need, or null for the whole graph.</param>
    /// <param name="cancellationToken">Is checked every few megabytes.</param>
    /// <returns>The contents of the file.</returns>
    /// <exception cref="SizeOverflowException">The model is too long for an array. Save it to a stream.</exception>
    /// <exception cref="UnknownNameException">The model has no such output.</exception>
    /// <exception cref="InvalidArgumentException">
    /// The format is unknown or cannot hold the model, as with a custom op.
    /// </exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public byte[] ToBytes(
        string format = "safetensors", IReadOnlyList<string>? outputs = null,
        CancellationToken cancellationToken = default)
    {
        using Tensor bytes = Serialize(format, outputs, cancellationToken);
        return bytes.Length <= Array.MaxLength ? bytes.ToArray<byte>() : throw new SizeOverflowException(
            $"the model takes {bytes.Length} bytes, which are too many for an array: save it to a stream");
    }

    /// <summary>Writes the graph and its weights. If the model is refused, nothing has been written.</summary>
    /// <param name="stream">It need not seek, and stays open.</param>
    /// <param name="format">"safetensors" or "onnx".</param>
    /// <param name="outputs">The outputs to keep, with what they need, or null for the whole graph.</param>
    /// <param name="cancellationToken">Is checked every few megabytes.</param>
    /// <exception cref="UnknownNameException">The model has no such output.</exception>
    /// <exception cref="InvalidArgumentException">
    /// The stream cannot be written, or the format is unknown or cannot hold the model, as with a custom op.
    /// </exception>
    /// <exception cref="OperationCanceledException">
    /// The token was cancelled. The stream may be partly written.
    /// </exception>
    public void Save(
        Stream stream, string format = "safetensors", IReadOnlyList<string>? outputs = null,
        CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(stream);
        if (!stream.CanWrite) throw new InvalidArgumentException("the stream cannot be written");
        using Tensor bytes = Serialize(format, outputs, cancellationToken);
        for (long done = 0, size = bytes.Length; done < size; done += PieceBytes)
        {
            cancellationToken.ThrowIfCancellationRequested();
            stream.Write(new ReadOnlySpan<byte>((byte*)bytes.DataPtr + done, (int)Math.Min(size - done, PieceBytes)));
        }
    }

    private static Model Load(
        byte* data, long size, string device, string precision, CancellationToken cancellationToken)
    {
        using var cancellation = new Cancellation(cancellationToken);
        Check(hr_model_load_bytes_with_precision(data, size, device, precision, out ModelHandle loaded));
        return new Model(loaded);
    }

    private static byte* Resize(byte* data, long size)
    {
        try
        {
            return (byte*)(data is null ? Marshal.AllocHGlobal((nint)size)
                : Marshal.ReAllocHGlobal((nint)data, (nint)size));
        }
        catch (OutOfMemoryException)
        {
            throw new OutOfNativeMemoryException($"out of host memory: reading the stream needs {size} bytes");
        }
    }

    private Tensor Serialize(string format, IReadOnlyList<string>? outputs, CancellationToken cancellationToken)
    {
        using var cancellation = new Cancellation(cancellationToken);
        using var scratch = new Scratch();
        Check(hr_model_to_bytes(Handle, format, scratch.Texts(outputs), outputs?.Count ?? 0, out TensorHandle bytes));
        return new Tensor(bytes);
    }
}
