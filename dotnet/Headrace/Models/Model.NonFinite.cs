namespace Headrace;

/// <summary>Where a NaN or an infinity comes from.</summary>
/// <param name="Name">The name of the input, parameter or layer.</param>
/// <param name="Kind">"input", "parameter" or "layer".</param>
/// <param name="Backward">The forward pass is finite, and this is in the backward pass.</param>
/// <param name="Message">All that as a sentence.</param>
public sealed record NonFiniteReport(string Name, string Kind, bool Backward, string Message)
{
    /// <summary>The message.</summary>
    /// <inheritdoc/>
    public override string ToString() => Message;
}

public sealed unsafe partial class Model
{
    /// <summary>Finds the first input, parameter or layer that holds or makes a NaN or an infinity.</summary>
    /// <remarks>The -inf of a mask does not count. No parameter, statistic or random state changes.</remarks>
    /// <param name="inputs">Those that the output uses.</param>
    /// <param name="of">
    /// The output whose forward pass is searched, and then its backward pass if it is one number. Null stands for
    /// "loss", or for all outputs if there is no such one.
    /// </param>
    /// <param name="training">Whether dropout and batch norm act as in a training step.</param>
    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <returns>Where it is, or null if all is finite.</returns>
    /// <exception cref="UnknownNameException">
    /// An input is missing, or a name that is asked for is not the model's.
    /// </exception>
    /// <exception cref="ShapeException">An input's shape does not fit the model.</exception>
    /// <exception cref="DTypeException">An input's type is not the one that the model takes.</exception>
    /// <exception cref="OutOfRangeException">A label, length or index in the inputs is out of range.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public NonFiniteReport? FindNonFinite(
        IReadOnlyDictionary<string, Tensor> inputs, string? of = null, bool training = true,
        CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        using var map = new MapArgument(inputs);
        using var hold = new HandleHold(Handle);
        var report = new hr_non_finite_report { struct_size = (ulong)sizeof(hr_non_finite_report) };
        Check(hr_model_find_non_finite(handle, map.Handle, of, training ? 1 : 0, &report, out TextHandle text));
        string message = text.Take();
        return report.name is null ? null : new NonFiniteReport(
            TextMarshaller.Read(report.name), TextMarshaller.Read(report.kind), report.backward != 0, message);
    }

    /// <summary>The same, on the current batch of a feeder.</summary>
    /// <inheritdoc cref="FindNonFinite(IReadOnlyDictionary{string, Tensor}, string, bool, CancellationToken)"
    ///     path="/*[not(self::summary)]"/>
    public NonFiniteReport? FindNonFinite(
        BatchView inputs, string? of = null, bool training = true, CancellationToken cancellationToken = default)
    {
        using Batch batch = inputs.ToBatch();
        return FindNonFinite(batch, of, training, cancellationToken);
    }
}
