namespace Headrace;

/// <summary>What a <see cref="Feeder"/> does to a stream while gathering: value * scale + offset.</summary>
/// <param name="DType">
/// The result's type. Null means float32 if there is a scale or an offset or the stream is float64, and otherwise
/// the stream's own.
/// </param>
/// <param name="Scale">The factor.</param>
/// <param name="Offset">What is added after it.</param>
public sealed record Conversion(DType? DType = null, double Scale = 1, double Offset = 0)
{
    internal unsafe hr_conversion ToNative(string stream, Scratch scratch) => new()
    {
        struct_size = (ulong)sizeof(hr_conversion),
        stream = scratch.Text(stream),
        dtype = (int?)DType ?? 0,
        scale = Scale,
        offset = Offset,
    };
}

/// <summary>A feeder's position, which can be serialized and restored in another process.</summary>
/// <param name="Seed">The seed of the order.</param>
/// <param name="Epoch">The epoch.</param>
/// <param name="Batches">How many of its batches have been delivered.</param>
/// <param name="Fingerprint">Of the row count and the options that decide the order.</param>
public sealed record FeederState(ulong Seed, long Epoch, long Batches, ulong Fingerprint);

/// <summary>A feeder's totals since it was created.</summary>
/// <param name="Batches">The number of batches.</param>
/// <param name="Rows">Their rows.</param>
/// <param name="Bytes">Their size.</param>
/// <param name="GatherTime">Spent reading the source into host slots.</param>
/// <param name="CopyTime">Spent on finished copies to the device, by the device's clock.</param>
/// <param name="WaitTime">Spent by the consumer waiting for a batch: starvation.</param>
public readonly record struct FeederStats(
    long Batches, long Rows, long Bytes, TimeSpan GatherTime, TimeSpan CopyTime, TimeSpan WaitTime);
