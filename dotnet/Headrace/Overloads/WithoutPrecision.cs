// The forms for float32. A compiled program names the exact parameters of what it calls.
namespace Headrace;

public sealed partial class Model
{
    /// <inheritdoc cref="Model(Graph, string, ulong, string)" path="/*[not(@name='precision')]"/>
    public Model(Graph graph, string device, ulong seed) : this(graph, device, seed, "float32")
    {
    }

    /// <inheritdoc cref="Load(string, string, string, CancellationToken)"
    ///     path="/*[not(@name='precision' or @name='cancellationToken' or contains(@cref, 'Canceled'))]"/>
    public static Model Load(string path, string device) => Load(path, device, "float32");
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
