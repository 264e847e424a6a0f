namespace Headrace;

public sealed unsafe partial class Graph
{
    /// <summary>Adds the layers of a network of the model library.</summary>
    /// <param name="network">One of <see cref="Networks.Names"/>.</param>
    /// <param name="x">Images, (batch, channels, height, width).</param>
    /// <param name="numClasses">0 leaves the last layer out, and gives the features that it would take.</param>
    /// <param name="weights">
    /// All its parameters, under torchvision's names. A deeper network's are refused, and other tensors are ignored.
    /// </param>
    /// <param name="name">Prefixes the layers and their parameters.</param>
    /// <param name="reuse">Shares the parameters of the earlier network of this name, instead of refusing.</param>
    /// <returns>The logits, (batch, classes), or with no classes the features.</returns>
    /// <exception cref="UnknownNameException">
    /// There is no such network, the name is taken, or the weights lack a parameter or are of a deeper network.
    /// </exception>
    /// <exception cref="ShapeException">The images or a weight have a shape that does not fit the network.</exception>
    /// <exception cref="DTypeException">The images are not float32, or a weight is not of floats.</exception>
    /// <exception cref="InvalidArgumentException">
    /// The number of classes is negative, or weights are given with <paramref name="reuse"/>.
    /// </exception>
    public Value Network(
        string network, Value x, long numClasses = 1000, IReadOnlyDictionary<string, Tensor>? weights = null,
        string? name = null, bool reuse = false)
    {
        using var scratch = new Scratch();
        using MapArgument? map = weights is null ? null : new MapArgument(weights);
        var call = new hr_network_call
        {
            struct_size = (ulong)sizeof(hr_network_call),
            network = scratch.Text(network),
            name = scratch.Text(name),
            x = IdOf(x),
            num_classes = numClasses,
            reuse = reuse ? 1 : 0,
        };
        long id;
        Check(hr_graph_network(Handle, &call, map?.Handle ?? TensorMapHandle.None, &id));
        return new Value(this, id);
    }

    /// <summary>The same, with the weights of a safetensors file.</summary>
    /// <param name="network">One of <see cref="Networks.Names"/>.</param>
    /// <param name="x">Images, (batch, channels, height, width).</param>
    /// <param name="numClasses">0 leaves the last layer out, and gives the features that it would take.</param>
    /// <param name="weights">The path of a file with all its parameters, under torchvision's names.</param>
    /// <param name="name">Prefixes the layers and their parameters.</param>
    /// <param name="reuse">Must be false, since a network that shares its parameters takes no weights.</param>
    /// <exception cref="FileMissingException">There is no such file.</exception>
    /// <exception cref="FileException">The file cannot be read.</exception>
    /// <exception cref="DataFormatException">The file is not safetensors, or is truncated or corrupt.</exception>
    /// <inheritdoc cref="Network(string, Value, long, IReadOnlyDictionary{string, Tensor}, string, bool)"
    ///     path="/returns|/exception"/>
    public Value Network(
        string network, Value x, long numClasses, string weights, string? name = null, bool reuse = false)
    {
        using Batch tensors = Tensor.ReadSafetensors(weights);
        return Network(network, x, numClasses, tensors, name, reuse);
    }
}
