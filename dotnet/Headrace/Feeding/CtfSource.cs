namespace Headrace;

/// <summary>A file in CNTK's text format, parsed natively on several threads.</summary>
public sealed unsafe partial class CtfSource : Source
{
    /// <summary>Opens the file, and reads all of it once to find its rows.</summary>
    /// <param name="path">The file.</param>
    /// <param name="streams">The streams to read, by the names that they get in each batch. Others are skipped.</param>
    /// <param name="chunkBytes">The unit in which the file is parsed.</param>
    /// <param name="windowBytes">How much of the file is held, and shuffled, at a time.</param>
    /// <param name="cancellationToken">Is checked before each chunk.</param>
    /// <exception cref="FileMissingException">There is no such file.</exception>
    /// <exception cref="FileException">The file cannot be read.</exception>
    /// <exception cref="DataFormatException">
    /// The file is malformed, is empty, or has no line with one of the streams.
    /// </exception>
    /// <exception cref="UnknownNameException">
    /// A stream's name in the file is not valid, or is that of another.
    /// </exception>
    /// <exception cref="InvalidArgumentException">There are no streams, or a setting is out of range.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public CtfSource(
        string path, IReadOnlyDictionary<string, CtfStream> streams, long? chunkBytes = null, long? windowBytes = null,
        CancellationToken cancellationToken = default)
        : base(Open(path, streams, chunkBytes, windowBytes, cancellationToken))
    {
    }

    private static SourceHandle Open(
        string path, IReadOnlyDictionary<string, CtfStream> streams, long? chunkBytes, long? windowBytes,
        CancellationToken cancellationToken)
    {
        ArgumentNullException.ThrowIfNull(streams);
        hr_ctf_options options;
        hr_ctf_options_init(&options, (ulong)sizeof(hr_ctf_options));
        options.chunk_bytes = chunkBytes ?? options.chunk_bytes;
        options.window_bytes = windowBytes ?? options.window_bytes;

        using var cancellation = new Cancellation(cancellationToken);
        using var scratch = new Scratch();
        hr_ctf_stream[] table = [.. streams.Select(pair => pair.Value.ToNative(pair.Key, scratch))];
        Check(hr_source_create_ctf(path, scratch.Copy(table), table.Length, &options, out SourceHandle source));

        // A file that fits in the window stays parsed, in about as many bytes.
        if (new FileInfo(path) is { Exists: true } file && file.Length <= options.window_bytes)
        {
            source.AddWeight(file.Length);
        }
        return source;
    }
}

/// <summary>One stream of a <see cref="CtfSource"/>.</summary>
/// <param name="Dimension">The number of values in a sample.</param>
/// <param name="Sparse">Whether the file has index:value pairs.</param>
/// <param name="Alias">Its name in the file, if that differs.</param>
/// <param name="Indices">Delivers each one-hot sparse sample as its int64 index, so it is never made dense.</param>
public sealed record CtfStream(long Dimension, bool Sparse = false, string? Alias = null, bool Indices = false)
{
    internal unsafe hr_ctf_stream ToNative(string name, Scratch scratch) => new()
    {
        struct_size = (ulong)sizeof(hr_ctf_stream),
        name = scratch.Text(name),
        alias = scratch.Text(Alias),
        dimension = Dimension,
        sparse = Sparse ? 1 : 0,
        indices = Indices ? 1 : 0,
    };
}
