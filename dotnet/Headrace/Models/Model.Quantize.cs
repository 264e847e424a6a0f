namespace Headrace;

/// <summary>An error is the norm of a difference, over the norm of the original model's result.</summary>
/// <param name="Name">The layer's name in the graph.</param>
/// <param name="Precision">That of its weights, such as "int8".</param>
/// <param name="Error">Its own, on exact inputs. Both errors are NaN inside a branch or a loop.</param>
/// <param name="TotalError">With that of all the layers before it.</param>
public sealed record QuantizedLayer(string Name, string Precision, double Error, double TotalError);

/// <summary>What quantizing does to a model's results. It prints as a table.</summary>
public sealed class QuantizationReport
{
    /// <summary>A report of these figures. <c>Model.QuantizationReport</c> measures them.</summary>
    /// <param name="layers">The quantized layers.</param>
    /// <param name="outputs">The error of each output.</param>
    /// <param name="table">The same as text.</param>
    public QuantizationReport(
        IReadOnlyList<QuantizedLayer> layers, IReadOnlyDictionary<string, double> outputs, string table) =>
        (Layers, Outputs, Table) = (layers, outputs, table);

    /// <summary>Those that are quantized, in the order in which they were added.</summary>
    public IReadOnlyList<QuantizedLayer> Layers { get; }

    /// <summary>The error of each float32 output that the inputs suffice for.</summary>
    public IReadOnlyDictionary<string, double> Outputs { get; }

    /// <summary>All of it, for people to read.</summary>
    public string Table { get; }

    /// <summary>The table.</summary>
    /// <inheritdoc/>
    public override string ToString() => Table.TrimEnd('\n');
}

public sealed unsafe partial class Model
{
    /// <summary>Makes a new model for inference, with smaller weights, on the same device.</summary>
    /// <remarks>It needs no calibration data. The new model cannot be trained.</remarks>
    /// <param name="precision">"int8", or for the weights alone "float16" or "bfloat16".</param>
    /// <param name="exclude">Glob patterns for the layers or parameters to leave as they are.</param>
    /// <param name="reduceRange">Gives int8 weights 7 bits, which is faster on x86 without VNNI.</param>
    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <returns>The new model. It does not depend on this one.</returns>
    /// <exception cref="InvalidArgumentException">The precision is unknown, or cannot hold a weight.</exception>
    /// <exception cref="UnknownNameException">A pattern matches nothing.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public Model Quantize(
        string precision = "int8", IReadOnlyList<string>? exclude = null, bool reduceRange = false,
        CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        using var scratch = new Scratch();
        hr_quantize_options options = QuantizeOptions(scratch, exclude, reduceRange);
        Check(hr_model_quantize(Handle, precision, &options, out ModelHandle quantized));
        return new Model(quantized);
    }

    /// <summary>Measures the error that <see cref="Quantize"/> would give each layer and each output.</summary>
    /// <param name="inputs">A sample of what the model will be given.</param>
    /// <param name="precision">"int8", "float16" or "bfloat16".</param>
    /// <param name="exclude">Glob patterns for the layers or parameters to leave as they are.</param>
    /// <param name="reduceRange">Gives int8 weights 7 bits.</param>
    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <returns>The errors.</returns>
    /// <exception cref="InvalidArgumentException">The precision is unknown, or cannot hold a weight.</exception>
    /// <exception cref="UnknownNameException">An input is missing, or a pattern matches nothing.</exception>
    /// <exception cref="ShapeException">An input's shape does not fit the model.</exception>
    /// <exception cref="DTypeException">An input's type is not the one that the model takes.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public QuantizationReport QuantizationReport(
        IReadOnlyDictionary<string, Tensor> inputs, string precision = "int8", IReadOnlyList<string>? exclude = null,
        bool reduceRange = false, CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        using var map = new MapArgument(inputs);
        using var scratch = new Scratch();
        hr_quantize_options options = QuantizeOptions(scratch, exclude, reduceRange);
        Check(hr_model_quantization_report(
            Handle, map.Handle, precision, &options, out QuantizationReportHandle report));
        using (report) return ReadReport(report);
    }

    private static hr_quantize_options QuantizeOptions(
        Scratch scratch, IReadOnlyList<string>? exclude, bool reduceRange) => new()
        {
            struct_size = (ulong)sizeof(hr_quantize_options),
            exclude = scratch.Texts(exclude),
            exclude_count = exclude?.Count ?? 0,
            reduce_range = reduceRange ? 1 : 0,
        };

    private static QuantizationReport ReadReport(QuantizationReportHandle report)
    {
        var info = new hr_quantization_report_info { struct_size = (ulong)sizeof(hr_quantization_report_info) };
        Check(hr_quantization_report_get_info(report, &info));
        var layers = new QuantizedLayer[info.layer_count];
        for (int i = 0; i < layers.Length; i++)
        {
            var row = new hr_quantized_layer { struct_size = (ulong)sizeof(hr_quantized_layer) };
            Check(hr_quantization_report_layer(report, i, &row));
            layers[i] = new QuantizedLayer(
                TextMarshaller.Read(row.name), TextMarshaller.Read(row.precision), row.error, row.total_error);
        }
        var outputs = new Dictionary<string, double>();
        for (int i = 0; i < info.output_count; i++)
        {
            byte* name;
            double error;
            Check(hr_quantization_report_output(report, i, &name, &error));
            outputs[TextMarshaller.Read(name)] = error;
        }
        return new QuantizationReport(layers, outputs, TextMarshaller.Read(info.table));
    }
}
