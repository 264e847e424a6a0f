using System.Buffers;

namespace Headrace;

/// <summary>What one request to a <see cref="Predictor"/> has given.</summary>
/// <param name="Version">That of the model which answered.</param>
/// <param name="Written">The elements that were written to the output, or to the first of several.</param>
public readonly record struct Prediction(long Version, int Written);

/// <summary>Answers requests from any number of threads at once, from and into their own memory.</summary>
/// <remarks>
/// A request allocates no managed memory and leaves nothing to dispose. One model answers all of it, even amid a
/// <see cref="Swap"/>.
/// </remarks>
public sealed unsafe class Predictor : IDisposable
{
    private readonly PredictorHandle handle;
    private readonly IReadOnlyList<ValueInfo> inputs, outputs;

    /// <summary>Makes a predictor, which keeps the model alive.</summary>
    /// <param name="model">The first model to serve. It may be disposed afterwards.</param>
    /// <param name="outputs">What each request computes, or null for all of the model's outputs.</param>
    /// <exception cref="UnknownNameException">The model has no such output or layer, or one is named twice.</exception>
    /// <exception cref="InvalidArgumentException">The list of outputs is empty.</exception>
    public Predictor(Model model, IReadOnlyList<string>? outputs = null)
    {
        ArgumentNullException.ThrowIfNull(model);
        using var scratch = new Scratch();
        Check(hr_predictor_create(model.Handle, scratch.Texts(outputs), outputs?.Count ?? 0, out handle));
        inputs = ValueInfo.List(handle, hr_predictor_input_count, hr_predictor_input_info);
        this.outputs = ValueInfo.List(handle, hr_predictor_output_count, hr_predictor_output_info);
    }

    /// <summary>0 for the first model, and one more after each swap.</summary>
    public long Version
    {
        get
        {
            long version;
            Check(hr_predictor_version(Handle, &version));
            return version;
        }
    }

    private PredictorHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Predictor)) : handle;

    /// <summary>The inputs that the outputs need. No swap changes them.</summary>
    /// <returns>Them, in the order of a request's buffers.</returns>
    public IReadOnlyList<ValueInfo> Inputs() => inputs;

    /// <summary>What a request computes. No swap changes it.</summary>
    /// <returns>The outputs, in the order of a request's buffers.</returns>
    public IReadOnlyList<ValueInfo> Outputs() => outputs;

    /// <summary>Answers a request to a model of one input and one output.</summary>
    /// <typeparam name="TInput">The type of the input's elements.</typeparam>
    /// <typeparam name="TOutput">The type of the output's elements.</typeparam>
    /// <param name="input">The elements in row-major order.</param>
    /// <param name="output">Is filled from its start, and may have more room than is needed.</param>
    /// <param name="shape">The input's. It may be left out if the model leaves at most one of its extents open.</param>
    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <returns>Which model has answered, and how much it has written.</returns>
    /// <exception cref="ShapeException">An input does not fit the model, or an output has too little room.</exception>
    /// <exception cref="DTypeException">A buffer's elements are not of the type that the model has.</exception>
    /// <exception cref="InvalidArgumentException">There is not one buffer for each input and output.</exception>
    /// <exception cref="OutOfRangeException">A label, length or index in the inputs is out of range.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled. Outputs may be partly written.</exception>
    public Prediction Run<TInput, TOutput>(
        ReadOnlySpan<TInput> input, Span<TOutput> output, ReadOnlySpan<long> shape = default,
        CancellationToken cancellationToken = default) where TInput : unmanaged where TOutput : unmanaged
    {
        fixed (TInput* read = input)
        fixed (TOutput* written = output)
        {
            hr_buffer from = HostBuffer.Describe(read, input.Length, shape);
            hr_buffer into = HostBuffer.Describe(written, output.Length, default);
            return Run(&from, 1, &into, 1, cancellationToken);
        }
    }

    /// <summary>The same for floats. Before C# 14, only this form takes arrays without type arguments.</summary>
    /// <inheritdoc cref="Run{TInput, TOutput}" path="/*[not(self::summary or self::typeparam)]"/>
    public Prediction Run(
        ReadOnlySpan<float> input, Span<float> output, ReadOnlySpan<long> shape = default,
        CancellationToken cancellationToken = default) => Run<float, float>(input, output, shape, cancellationToken);

    /// <summary>Answers a request with any number of inputs and outputs.</summary>
    /// <param name="inputs">One for each of <see cref="Inputs"/>, in that order.</param>
    /// <param name="outputs">One for each of <see cref="Outputs"/>. Each gets the shape of what was written.</param>
    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <returns>Which model has answered, and how much it has written to the first output.</returns>
    /// <exception cref="ShapeException">An input does not fit the model, or an output has too little room.</exception>
    /// <exception cref="DTypeException">A buffer's elements are not of the type that the model has.</exception>
    /// <exception cref="InvalidArgumentException">
    /// There is not one buffer for each input and output, or that of an output is read-only.
    /// </exception>
    /// <exception cref="OutOfRangeException">A label, length or index in the inputs is out of range.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled. Outputs may be partly written.</exception>
    public Prediction Run(
        ReadOnlySpan<HostBuffer> inputs, Span<HostBuffer> outputs, CancellationToken cancellationToken = default)
    {
        int count = inputs.Length + outputs.Length, pinned = 0;
        hr_buffer[] buffers = ArrayPool<hr_buffer>.Shared.Rent(count);
        MemoryHandle[] pins = ArrayPool<MemoryHandle>.Shared.Rent(count);
        try
        {
            for (; pinned < count; pinned++)
            {
                bool isOutput = pinned >= inputs.Length;
                HostBuffer buffer = isOutput ? outputs[pinned - inputs.Length] : inputs[pinned];
                buffers[pinned] = buffer.Pin(toWrite: isOutput, out pins[pinned]);
            }
            fixed (hr_buffer* from = buffers)
            {
                hr_buffer* into = from + inputs.Length;
                Prediction prediction = Run(from, inputs.Length, into, outputs.Length, cancellationToken);
                for (int index = 0; index < outputs.Length; index++) outputs[index].TakeResult(into[index]);
                return prediction;
            }
        }
        finally
        {
            foreach (ref MemoryHandle pin in pins.AsSpan(0, pinned)) pin.Dispose();
            ArrayPool<MemoryHandle>.Shared.Return(pins);
            ArrayPool<hr_buffer>.Shared.Return(buffers);
        }
    }

    /// <summary>Answers a request on a thread of the pool. Leave the buffers alone until it has ended.</summary>
    /// <inheritdoc cref="Run(ReadOnlySpan{HostBuffer}, Span{HostBuffer}, CancellationToken)" path="/*[not(self::summary)]"/>
    public Task<Prediction> RunAsync(
        HostBuffer[] inputs, HostBuffer[] outputs, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(inputs);
        ArgumentNullException.ThrowIfNull(outputs);
        return Task.Run(() => Run(inputs, outputs, cancellationToken), cancellationToken);
    }

    /// <summary>Sends later requests to another model. Those in flight finish on the old one, and none waits.</summary>
    /// <param name="model">It must have the predictor's inputs and outputs. It may be disposed afterwards.</param>
    /// <returns>The new <see cref="Version"/>.</returns>
    /// <exception cref="UnknownNameException">The model needs another input, or lacks an output.</exception>
    /// <exception cref="ShapeException">An input or an output has another shape.</exception>
    /// <exception cref="DTypeException">An input or an output has another type.</exception>
    public long Swap(Model model)
    {
        ArgumentNullException.ThrowIfNull(model);
        long version;
        Check(hr_predictor_swap(Handle, model.Handle, &version));
        return version;
    }

    /// <summary>Lets go of the model, once the requests in flight have finished.</summary>
    public void Dispose() => handle.Dispose();

    private Prediction Run(hr_buffer* from, int inputCount, hr_buffer* into, int outputCount, CancellationToken token)
    {
        using var cancellation = new Cancellation(token);
        long version;
        Check(hr_predictor_run(Handle, from, inputCount, into, outputCount, &version));
        return new Prediction(version, (int)into->written);
    }
}
