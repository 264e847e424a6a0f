namespace Headrace;

public sealed partial class Model
{
    /// <summary>A snapshot of the parameters, on the model's device.</summary>
    /// <returns>The tensors, by name. Later training does not change them.</returns>
    public Batch Parameters()
    {
        Check(hr_model_parameters(Handle, out TensorMapHandle parameters));
        return new Batch(parameters);
    }

    /// <summary>Overwrites parameters: all that are given or, if any is refused, none.</summary>
    /// <param name="values">float32 or float64 tensors, by name.</param>
    /// <param name="strict">Whether the names must be exactly the model's, but for num_batches_tracked.</param>
    /// <exception cref="UnknownNameException">
    /// The names do not match the model's, and <paramref name="strict"/> is set.
    /// </exception>
    /// <exception cref="ShapeException">A value's shape is not its parameter's.</exception>
    /// <exception cref="DTypeException">A value is not of floats.</exception>
    public void LoadParameters(IReadOnlyDictionary<string, Tensor> values, bool strict = true)
    {
        using var map = new MapArgument(values);
        Check(hr_model_load_parameters(Handle, map.Handle, strict ? 1 : 0));
    }

    /// <summary>Overwrites parameters from a file: all that it has or, if any is refused, none.</summary>
    /// <param name="path">Safetensors, 16-bit floats included, or anything that <see cref="Load(string, string, string, CancellationToken)"/> takes.</param>
    /// <param name="strict">Whether the names must be exactly the model's, but for num_batches_tracked.</param>
    /// <param name="cancellationToken">Is checked every few megabytes.</param>
    /// <exception cref="UnknownNameException">
    /// The names do not match the model's, and <paramref name="strict"/> is set.
    /// </exception>
    /// <exception cref="ShapeException">A value's shape is not its parameter's.</exception>
    /// <exception cref="DTypeException">A value is not of floats.</exception>
    /// <exception cref="FileMissingException">There is no such file.</exception>
    /// <exception cref="FileException">The file cannot be read.</exception>
    /// <exception cref="DataFormatException">The file is of another format, or is truncated or corrupt.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public void LoadParameters(string path, bool strict = true, CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        Check(hr_model_load_parameters_file(Handle, path, strict ? 1 : 0));
    }

    /// <summary>Overwrites parameters, and tells which names did not match.</summary>
    /// <param name="values">The new values, by name.</param>
    /// <param name="strict">Whether names that do not match are refused.</param>
    /// <param name="keys">The parameters that got no value, and the values that are for none.</param>
    /// <inheritdoc cref="LoadParameters(IReadOnlyDictionary{string, Tensor}, bool)" path="/exception"/>
    public void LoadParameters(IReadOnlyDictionary<string, Tensor> values, bool strict, out IncompatibleKeys keys)
    {
        using var map = new MapArgument(values);
        Check(hr_model_load_parameters_with_keys(
            Handle, map.Handle, strict ? 1 : 0, out var missing, out var unexpected));
        keys = new IncompatibleKeys(missing, unexpected);
    }

    /// <summary>Overwrites parameters from a file, and tells which names did not match.</summary>
    /// <param name="path">Safetensors, or anything that <see cref="Load(string, string, string, CancellationToken)"/> takes.</param>
    /// <param name="strict">Whether names that do not match are refused.</param>
    /// <param name="keys">The parameters that got no value, and the values that are for none.</param>
    /// <param name="cancellationToken">Is checked every few megabytes.</param>
    /// <inheritdoc cref="LoadParameters(string, bool, CancellationToken)" path="/exception"/>
    public void LoadParameters(
        string path, bool strict, out IncompatibleKeys keys, CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        Check(hr_model_load_parameters_file_with_keys(
            Handle, path, strict ? 1 : 0, out var missing, out var unexpected));
        keys = new IncompatibleKeys(missing, unexpected);
    }
}
