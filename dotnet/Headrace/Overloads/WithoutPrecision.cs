// The forms for float32. A compiled program names the exact parameters of what it calls.
namespace Headrace;

public sealed partial class Model
{
    /// <inheritdoc cref="Model(Graph, string, ulong, string)" path="/*[not(@name='precision')]"/>
    public Model(Graph graph, string device, ulong seed) : this(graph, device, seed, "float32")
    {
    }

    /// <inheritdoc cref="Load(string, string, CancellationToken, string)" path="/*[not(@name='precision')]"/>
    public static Model Load(string path, string device, CancellationToken cancellationToken) =>
        Load(path, device, cancellationToken, "float32");

    /// <inheritdoc cref="Load(ReadOnlySpan{byte}, string, CancellationToken, string)"
    ///     path="/*[not(@name='precision')]"/>
    public static Model Load(ReadOnlySpan<byte> bytes, string device, CancellationToken cancellationToken) =>
        Load(bytes, device, cancellationToken, "float32");

    /// <inheritdoc cref="Load(byte[], string, CancellationToken, string)" path="/*[not(@name='precision')]"/>
    public static Model Load(byte[] bytes, string device, CancellationToken cancellationToken) =>
        Load(bytes, device, cancellationToken, "float32");

    /// <inheritdoc cref="Load(Stream, string, CancellationToken, string)" path="/*[not(@name='precision')]"/>
    public static Model Load(Stream stream, string device, CancellationToken cancellationToken) =>
        Load(stream, device, cancellationToken, "float32");
}

public static partial class Networks
{
    /// <inheritdoc cref="Create(string, long, string, string, ulong, IReadOnlyList{Dimension}, string)"
    ///     path="/*[not(@name='precision')]"/>
    public static Model Create(
        string network, long numClasses, string? weights, string device, ulong seed,
        IReadOnlyList<Dimension>? imageShape) =>
        Create(network, numClasses, weights, device, seed, imageShape, "float32");

    /// <inheritdoc path="/*[not(@name='precision')]"
    ///     cref="Create(string,long,IReadOnlyDictionary{string,Tensor},string,ulong,IReadOnlyList{Dimension},string)"/>
    public static Model Create(
        string network, long numClasses, IReadOnlyDictionary<string, Tensor>? weights, string device, ulong seed,
        IReadOnlyList<Dimension>? imageShape) =>
        Create(network, numClasses, weights, device, seed, imageShape, "float32");
}
