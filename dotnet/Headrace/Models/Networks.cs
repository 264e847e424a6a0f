namespace Headrace;

/// <summary>The model library. <c>Graph.Network</c> adds one of its networks to a graph of your own.</summary>
public static unsafe partial class Networks
{
    /// <summary>"alexnet", "vgg16", "resnet18" and "resnet50".</summary>
    public static IReadOnlyList<string> Names => TextMarshaller.Read(hr_network_names()).Split(' ');

    /// <summary>A model from a batch of "image" to "logits", or with no classes to "features".</summary>
    /// <param name="network">One of <see cref="Names"/>.</param>
    /// <param name="numClasses">0 leaves the last layer out.</param>
    /// <param name="weights">A safetensors file with all its parameters. Null draws them.</param>
    /// <param name="device">Where it computes.</param>
    /// <param name="seed">Of the parameters that are drawn.</param>
    /// <param name="imageShape">That of one image. Null means (3, 224, 224).</param>
    /// <param name="precision">"float32", or for a GPU's tensor cores "tf32" or "bfloat16".</param>
    /// <returns>The model, whose batch may be of any size.</returns>
    /// <exception cref="UnknownNameException">
    /// There is no such network, or the weights lack a parameter or are of a deeper one.
    /// </exception>
    /// <exception cref="ShapeException">A weight or the images have a shape that does not fit the network.</exception>
    /// <exception cref="InvalidArgumentException">
    /// The number of classes is negative, or the name of the device or the precision is unknown.
    /// </exception>
    /// <exception cref="DeviceException">The device is unavailable, or lacks the precision.</exception>
    /// <exception cref="FileMissingException">There is no such file.</exception>
    /// <exception cref="FileException">The file cannot be read.</exception>
    /// <exception cref="DataFormatException">The file is not safetensors, or is truncated or corrupt.</exception>
    public static Model Create(
        string network, long numClasses = 1000, string? weights = null, string device = "cpu", ulong seed = 0,
        IReadOnlyList<Dimension>? imageShape = null, string precision = "float32")
    {
        using Batch? tensors = weights is null ? null : Tensor.ReadSafetensors(weights);
        return Create(network, numClasses, tensors, device, seed, imageShape, precision);
    }

    /// <summary>The same, with weights that are in memory.</summary>
    /// <param name="network">One of <see cref="Names"/>.</param>
    /// <param name="numClasses">0 leaves the last layer out.</param>
    /// <param name="weights">All its parameters, under torchvision's names. Null draws them.</param>
    /// <param name="device">Where it computes.</param>
    /// <param name="seed">Of the parameters that are drawn.</param>
    /// <param name="imageShape">That of one image. Null means (3, 224, 224).</param>
    /// <param name="precision">"float32", or for a GPU's tensor cores "tf32" or "bfloat16".</param>
    /// <returns>The model, whose batch may be of any size.</returns>
    /// <exception cref="UnknownNameException">
    /// There is no such network, or the weights lack a parameter or are of a deeper one.
    /// </exception>
    /// <exception cref="ShapeException">A weight or the images have a shape that does not fit the network.</exception>
    /// <exception cref="InvalidArgumentException">
    /// The number of classes is negative, or the name of the device or the precision is unknown.
    /// </exception>
    /// <exception cref="DeviceException">The device is unavailable, or lacks the precision.</exception>
    public static Model Create(
        string network, long numClasses, IReadOnlyDictionary<string, Tensor>? weights, string device = "cpu",
        ulong seed = 0, IReadOnlyList<Dimension>? imageShape = null, string precision = "float32")
    {
        using var g = new Graph();
        Value image = g.Input("image", ["batch", .. imageShape ?? [3, 224, 224]]);
        g.Output(numClasses == 0 ? "features" : "logits", g.Network(network, image, numClasses, weights));
        return new Model(g, device, seed, precision);
    }
}
