namespace Headrace;

/// <summary>A graph as it stood at creation, with parameters on one device.</summary>
/// <remarks>Many threads may run one model at once. Each call sees one whole version of the weights.</remarks>
public sealed unsafe partial class Model : IDisposable
{
    private readonly ModelHandle handle;

    /// <summary>Makes a model, and initializes its parameters.</summary>
    /// <param name="graph">Later changes to it do not reach the model. It may be disposed afterwards.</param>
    /// <param name="device">Where the model computes: "cpu", "cuda", "cuda:N" or "auto".</param>
    /// <param name="seed">The seed of the parameters' first values.</param>
    /// <param name="precision">
    /// "float32", or for a GPU's tensor cores "tf32" or "bfloat16". Parameters, inputs and results are float32 all the
    /// same.
    /// </param>
    /// <exception cref="InvalidArgumentException">
    /// The graph has no outputs, or the name of the device or the precision is unknown.
    /// </exception>
    /// <exception cref="DeviceException">The device is unavailable, or lacks the precision.</exception>
    /// <exception cref="OutOfNativeMemoryException">The device has too little memory for the parameters.</exception>
    public Model(Graph graph, string device = "cpu", ulong seed = 0, string precision = "float32")
    {
        ArgumentNullException.ThrowIfNull(graph);
        Check(hr_model_create_with_precision(graph.Handle, device, seed, precision, out handle));
    }

    private Model(ModelHandle handle) => this.handle = handle;

    /// <summary>"cpu" or "cuda:N".</summary>
    public string Device
    {
        get
        {
            byte* device;
            Check(hr_model_device(Handle, &device));
            return TextMarshaller.Read(device);
        }
    }

    /// <summary>What its products round their operands to: "float32", "tf32" or "bfloat16".</summary>
    public string Precision
    {
        get
        {
            byte* precision;
            Check(hr_model_precision(Handle, &precision));
            return TextMarshaller.Read(precision);
        }
    }

    internal ModelHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Model)) : handle;

    /// <summary>Reads a model file, a checkpoint or an ONNX file, whatever its name ends in.</summary>
    /// <remarks>Nothing in the file is executed, and the model does not depend on the file afterwards.</remarks>
    /// <param name="path">The file.</param>
    /// <param name="device">Where the model computes.</param>
    /// <param name="precision">"float32", or for a GPU's tensor cores "tf32" or "bfloat16".</param>
    /// <param name="cancellationToken">Is checked every few megabytes.</param>
    /// <returns>The model, with its weights.</returns>
    /// <exception cref="FileMissingException">There is no such file.</exception>
    /// <exception cref="FileException">The file cannot be read.</exception>
    /// <exception cref="DataFormatException">
    /// The file is not a model, is truncated or corrupt, or needs what Headrace lacks.
    /// </exception>
    /// <exception cref="InvalidArgumentException">The name of the device or the precision is unknown.</exception>
    /// <exception cref="DeviceException">The device is unavailable, or lacks the precision.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public static Model Load(
        string path, string device = "cpu", string precision = "float32",
        CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        Check(hr_model_load_with_precision(path, device, precision, out ModelHandle loaded));
        return new Model(loaded);
    }

    /// <summary>Writes the graph and its weights. The file is replaced whole, or not at all.</summary>
    /// <param name="path">The file is ONNX if this ends in ".onnx", and otherwise safetensors.</param>
    /// <param name="outputs">The outputs to keep, with what they need, or null for the whole graph.</param>
    /// <param name="cancellationToken">Is checked every few megabytes.</param>
    /// <exception cref="UnknownNameException">The model has no such output.</exception>
    /// <exception cref="InvalidArgumentException">The format cannot hold the model, as with a custom op.</exception>
    /// <exception cref="FileException">The file cannot be written.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public void Save(string path, IReadOnlyList<string>? outputs = null, CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        using var scratch = new Scratch();
        Check(hr_model_save(Handle, path, scratch.Texts(outputs), outputs?.Count ?? 0));
    }

    /// <summary>Computes outputs in evaluation mode. Host inputs have been read on return.</summary>
    /// <param name="inputs">Those that the outputs use; others are ignored. Doubles will do for floats.</param>
    /// <param name="outputs">The names of outputs or of <see cref="Layers"/>, or null for all outputs.</param>
    /// <param name="into">
    /// Buffers to write outputs to, by name. One may be exactly an input, but may not overlap an input in part.
    /// </param>
    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <returns>The outputs, by name.</returns>
    /// <exception cref="UnknownNameException">
    /// An input is missing, or a name that is asked for is not the model's.
    /// </exception>
    /// <exception cref="ShapeException">
    /// An input's shape does not fit the model, or a buffer's is not its output's.
    /// </exception>
    /// <exception cref="DTypeException">An input or a buffer is not of the type that the model has.</exception>
    /// <exception cref="OutOfRangeException">
    /// A label, length or index in the inputs is out of range. On a GPU, the next host read throws this instead.
    /// </exception>
    /// <exception cref="InvalidArgumentException">
    /// A buffer is read-only, or overlaps another or a part of an input.
    /// </exception>
    /// <exception cref="OperationCanceledException">The token was cancelled. Buffers may be partly written.</exception>
    public Batch Run(
        IReadOnlyDictionary<string, Tensor> inputs, IReadOnlyList<string>? outputs = null,
        IReadOnlyDictionary<string, Tensor>? into = null, CancellationToken cancellationToken = default)
    {
        using var map = new MapArgument(inputs);
        return Run(map.Handle, outputs, into, cancellationToken);
    }

    /// <inheritdoc cref="Run(IReadOnlyDictionary{string, Tensor}, IReadOnlyList{string}, IReadOnlyDictionary{string, Tensor}, CancellationToken)"/>
    public Batch Run(
        BatchView inputs, IReadOnlyList<string>? outputs = null, IReadOnlyDictionary<string, Tensor>? into = null,
        CancellationToken cancellationToken = default) =>
        Run(inputs.Handle, outputs, into, cancellationToken);

    /// <inheritdoc cref="Run(IReadOnlyDictionary{string, Tensor}, IReadOnlyList{string}, IReadOnlyDictionary{string, Tensor}, CancellationToken)"
    ///     path="/*[not(@name='cancellationToken' or contains(@cref, 'Canceled'))]"/>
    public Batch Run(
        IReadOnlyDictionary<string, Tensor> inputs, IReadOnlyList<string>? outputs,
        IReadOnlyDictionary<string, Tensor>? into) =>
        Run(inputs, outputs, into, CancellationToken.None);

    /// <inheritdoc cref="Run(IReadOnlyDictionary{string, Tensor}, IReadOnlyList{string}, IReadOnlyDictionary{string, Tensor}, CancellationToken)"
    ///     path="/*[not(@name='cancellationToken' or contains(@cref, 'Canceled'))]"/>
    public Batch Run(BatchView inputs, IReadOnlyList<string>? outputs, IReadOnlyDictionary<string, Tensor>? into) =>
        Run(inputs, outputs, into, CancellationToken.None);

    /// <summary>Runs the model on a thread of the pool, and ends once the device has the results.</summary>
    /// <remarks>The tensors may be disposed once it returns, but their memory is read and written later.</remarks>
    /// <inheritdoc cref="Run(IReadOnlyDictionary{string, Tensor}, IReadOnlyList{string}, IReadOnlyDictionary{string, Tensor}, CancellationToken)" path="/*[not(self::summary)]"/>
    public Task<Batch> RunAsync(
        IReadOnlyDictionary<string, Tensor> inputs, IReadOnlyList<string>? outputs = null,
        IReadOnlyDictionary<string, Tensor>? into = null, CancellationToken cancellationToken = default) =>
        BackgroundRun.Start(this, inputs, outputs?.ToArray(), into, cancellationToken);

    /// <summary>Prepares a run over buffers that you refill, for the least latency.</summary>
    /// <param name="inputs">Those that the outputs use. Each run reads what they hold by then.</param>
    /// <param name="into">A buffer for each output to compute. One may be exactly an input, to carry state.</param>
    /// <returns>The call, which keeps the model and the tensors alive.</returns>
    /// <exception cref="UnknownNameException">An input is missing, or a buffer is for no output or layer.</exception>
    /// <exception cref="ShapeException">
    /// An input's shape does not fit the model, or a buffer's is not its output's.
    /// </exception>
    /// <exception cref="DTypeException">An input or a buffer is not of the type that the model has.</exception>
    /// <exception cref="InvalidArgumentException">
    /// There is no buffer, or one is read-only, or overlaps another or a part of an input.
    /// </exception>
    public BoundCall Bind(IReadOnlyDictionary<string, Tensor> inputs, IReadOnlyDictionary<string, Tensor> into)
    {
        using var map = new MapArgument(inputs);
        using var buffers = new MapArgument(into);
        Check(hr_model_bind(Handle, map.Handle, buffers.Handle, out BoundCallHandle call));
        return new BoundCall(call);
    }

    /// <summary>Computes the gradients of an output.</summary>
    /// <param name="inputs">Those that the output uses.</param>
    /// <param name="of">An output of one element.</param>
    /// <param name="wrt">Names of parameters, inputs and layers, or null for all parameters but frozen ones.</param>
    /// <param name="training">Switches dropout on, with new masks in each call.</param>
    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <returns>The gradients, by the name of what each is taken with respect to.</returns>
    /// <exception cref="UnknownNameException">
    /// An input is missing, or a name that is asked for is not the model's.
    /// </exception>
    /// <exception cref="ShapeException">
    /// An input's shape does not fit the model, or the output is not one number.
    /// </exception>
    /// <exception cref="DTypeException">
    /// An input is of another type than the model takes, or the output or one of <paramref name="wrt"/> is not float32.
    /// </exception>
    /// <exception cref="OutOfRangeException">
    /// A label, length or index in the inputs is out of range. On a GPU, the next host read throws this instead.
    /// </exception>
    /// <exception cref="InvalidArgumentException">
    /// A gradient is asked of a running statistic, or must pass through an op that has none.
    /// </exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public Batch Gradients(
        IReadOnlyDictionary<string, Tensor> inputs, string of = "loss", IReadOnlyList<string>? wrt = null,
        bool training = false, CancellationToken cancellationToken = default)
    {
        using var map = new MapArgument(inputs);
        return Gradients(map.Handle, of, wrt, training, cancellationToken);
    }

    /// <inheritdoc cref="Gradients(IReadOnlyDictionary{string, Tensor}, string, IReadOnlyList{string}, bool, CancellationToken)"/>
    public Batch Gradients(
        BatchView inputs, string of = "loss", IReadOnlyList<string>? wrt = null, bool training = false,
        CancellationToken cancellationToken = default) =>
        Gradients(inputs.Handle, of, wrt, training, cancellationToken);

    /// <inheritdoc cref="Gradients(IReadOnlyDictionary{string, Tensor}, string, IReadOnlyList{string}, bool, CancellationToken)"
    ///     path="/*[not(@name='cancellationToken' or contains(@cref, 'Canceled'))]"/>
    public Batch Gradients(
        IReadOnlyDictionary<string, Tensor> inputs, string of, IReadOnlyList<string>? wrt, bool training) =>
        Gradients(inputs, of, wrt, training, CancellationToken.None);

    /// <inheritdoc cref="Gradients(IReadOnlyDictionary{string, Tensor}, string, IReadOnlyList{string}, bool, CancellationToken)"
    ///     path="/*[not(@name='cancellationToken' or contains(@cref, 'Canceled'))]"/>
    public Batch Gradients(BatchView inputs, string of, IReadOnlyList<string>? wrt, bool training) =>
        Gradients(inputs, of, wrt, training, CancellationToken.None);

    /// <summary>The inputs, in the order of their declaration.</summary>
    /// <returns>The name, shape and type of each.</returns>
    public IReadOnlyList<ValueInfo> Inputs() => ValueInfo.List(Handle, hr_model_input_count, hr_model_input_info);

    /// <summary>The outputs, in the order of their declaration.</summary>
    /// <returns>The name, shape and type of each.</returns>
    public IReadOnlyList<ValueInfo> Outputs() => ValueInfo.List(Handle, hr_model_output_count, hr_model_output_info);

    /// <summary>The results that a call can ask for by name: all but those inside a loop.</summary>
    /// <remarks>A layer's name stands for its first result, and "name[1]" for its second.</remarks>
    /// <returns>The name, shape and type of each.</returns>
    public IReadOnlyList<ValueInfo> Layers() => ValueInfo.List(Handle, hr_model_layer_count, hr_model_layer_info);

    /// <summary>The ops, in the order in which they were added.</summary>
    /// <returns>The name and the op of each node.</returns>
    public IReadOnlyList<NodeInfo> Nodes() => NativeList.Read(Handle, hr_model_node_count, index =>
    {
        var info = new hr_node_info { struct_size = (ulong)sizeof(hr_node_info) };
        Check(hr_model_node_info(handle, index, &info));
        return new NodeInfo(TextMarshaller.Read(info.name), TextMarshaller.Read(info.op));
    });

    /// <summary>The inputs, the outputs, the size and the device, on one line.</summary>
    /// <inheritdoc/>
    public override string ToString() => handle.IsClosed ? "Model(disposed)" : Summary("line");

    /// <summary>Releases the model. Its trainers and the tensors that it returned stay valid.</summary>
    public void Dispose() => handle.Dispose();

    private Batch Run(
        TensorMapHandle inputs, IReadOnlyList<string>? outputs, IReadOnlyDictionary<string, Tensor>? into,
        CancellationToken cancellationToken)
    {
        using var cancellation = new Cancellation(cancellationToken);
        using var scratch = new Scratch();
        using MapArgument? buffers = into is null ? null : new MapArgument(into);
        Check(hr_model_run(Handle, inputs, scratch.Texts(outputs), outputs?.Count ?? 0,
            buffers?.Handle ?? TensorMapHandle.None, out TensorMapHandle results));
        return new Batch(results);
    }

    private Batch Gradients(
        TensorMapHandle inputs, string of, IReadOnlyList<string>? wrt, bool training,
        CancellationToken cancellationToken)
    {
        using var cancellation = new Cancellation(cancellationToken);
        using var scratch = new Scratch();
        Check(hr_model_gradients(
            Handle, inputs, of, scratch.Texts(wrt), wrt?.Count ?? 0, training ? 1 : 0, out TensorMapHandle gradients));
        return new Batch(gradients);
    }
}
