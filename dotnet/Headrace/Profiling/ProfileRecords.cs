namespace Headrace;

/// <summary>Where a layer's time in Winograd's algorithm goes.</summary>
/// <param name="FiltersMs">Transforming the filters, or their gradient.</param>
/// <param name="InputMs">Transforming the input.</param>
/// <param name="ProductMs">The matrix products.</param>
/// <param name="OutputMs">Transforming the output.</param>
public sealed record WinogradPhases(double FiltersMs, double InputMs, double ProductMs, double OutputMs);

/// <summary>One layer of a <see cref="Profile"/>, with those that were fused into it.</summary>
/// <param name="Name">Its name in the graph.</param>
/// <param name="Op">Such as "conv2d".</param>
/// <param name="Kind">Such as "convolution".</param>
/// <param name="Algorithm">That of its forward pass. Empty where there is no choice.</param>
/// <param name="BackwardAlgorithm">That of its backward pass.</param>
/// <param name="Fused">The other layers whose work its steps do.</param>
/// <param name="Shape">Of its output.</param>
/// <param name="ForwardMs">Its time in the forward pass.</param>
/// <param name="BackwardMs">Its time in the backward pass.</param>
/// <param name="Share">Of all layers' time, from 0 to 1.</param>
/// <param name="Gflops">A second, by the plain algorithm's count. 0 where none is kept.</param>
/// <param name="Parameters">How many numbers it learns.</param>
/// <param name="MemoryBytes">What its steps write.</param>
/// <param name="Phases">Null unless it uses Winograd's algorithm.</param>
public sealed record LayerProfile(
    string Name, string Op, string Kind, string Algorithm, string BackwardAlgorithm, IReadOnlyList<string> Fused,
    IReadOnlyList<long> Shape, double ForwardMs, double BackwardMs, double Share, double Gflops, long Parameters,
    long MemoryBytes, WinogradPhases? Phases)
{
    /// <summary>The other layers whose work its steps do.</summary>
    public IReadOnlyList<string> Fused { get; init => field = ValueList.Of(value); } = ValueList.Of(Fused);

    /// <summary>Of its output.</summary>
    public IReadOnlyList<long> Shape { get; init => field = ValueList.Shape(value); } = ValueList.Shape(Shape);

    /// <summary>Such as "encoder.layer.3". Empty if its name puts it in none.</summary>
    public string Block { get; init; } = "";

    /// <summary>Of a convolution, and otherwise empty.</summary>
    public IReadOnlyList<long> KernelSize { get; init => field = ValueList.Shape(value); } =
        ValueList.Shape<long>([]);

    /// <summary>Of a convolution, and otherwise empty.</summary>
    public IReadOnlyList<long> Stride { get; init => field = ValueList.Shape(value); } = ValueList.Shape<long>([]);

    /// <summary>Of a convolution, and otherwise 0.</summary>
    public long Groups { get; init; }

    /// <summary>That of its quantized weights, such as "int8", or else the model's.</summary>
    public string Precision { get; init; } = "float32";
}

/// <summary>The totals of one kind of layer.</summary>
/// <param name="Kind">Such as "convolution" or "fully connected".</param>
/// <param name="LayerCount">How many layers are of it.</param>
/// <param name="ForwardMs">Their time in the forward pass.</param>
/// <param name="BackwardMs">Their time in the backward pass.</param>
/// <param name="Share">Of all layers' time, from 0 to 1.</param>
/// <param name="Gflops">A second, by the plain algorithm's count.</param>
/// <param name="Parameters">How many numbers they learn.</param>
public sealed record KindProfile(
    string Kind, long LayerCount, double ForwardMs, double BackwardMs, double Share, double Gflops, long Parameters);

/// <summary>The totals of the layers whose names put them in one block.</summary>
/// <param name="Name">Such as "encoder.layer.3". Empty for the layers that are in no block.</param>
/// <param name="LayerCount">How many layers are in it.</param>
/// <param name="ForwardMs">Their time in the forward pass.</param>
/// <param name="BackwardMs">Their time in the backward pass.</param>
/// <param name="Share">Of all layers' time, from 0 to 1.</param>
/// <param name="Gflops">A second, by the plain algorithm's count.</param>
/// <param name="Parameters">How many numbers they learn.</param>
public sealed record BlockProfile(
    string Name, long LayerCount, double ForwardMs, double BackwardMs, double Share, double Gflops, long Parameters);
