namespace Headrace;

/// <summary>A network's inputs, parameters, ops and outputs, from which a <see cref="Model"/> is made.</summary>
/// <remarks>
/// Each op is a method that checks its shapes at once. Its <c>name</c> labels the node and prefixes its parameters;
/// null picks one. Types are never promoted silently. Build a graph from one thread at a time.
/// </remarks>
public sealed unsafe partial class Graph : IDisposable
{
    private readonly GraphHandle handle;

    /// <summary>Makes an empty graph.</summary>
    public Graph() => Check(hr_graph_create(out handle));

    internal bool IsDisposed => handle.IsClosed;

    internal GraphHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Graph)) : handle;

    /// <summary>Declares an input, as in <c>Input("image", ["batch", 784], DType.UInt8)</c>.</summary>
    /// <param name="name">The name under which a call or a batch gives it.</param>
    /// <param name="shape">A number for each fixed axis, and a name for each that may differ from call to call.</param>
    /// <param name="dtype">The type of its elements.</param>
    /// <returns>The value that stands for it.</returns>
    /// <exception cref="UnknownNameException">An input or a parameter has that name.</exception>
    /// <exception cref="ShapeException">An extent is negative, or there are too many axes.</exception>
    /// <exception cref="InvalidArgumentException">Its name, or that of an axis, is empty.</exception>
    public Value Input(string name, IReadOnlyList<Dimension> shape, DType dtype = DType.Float32)
    {
        using var scratch = new Scratch();
        long* extents = scratch.Copy([.. shape.Select(axis => axis.Extent ?? -1)]);
        byte** names = scratch.Texts([.. shape.Select(axis => axis.Name)]);
        long id;
        Check(hr_graph_input(Handle, name, (int)dtype, shape.Count, extents, names, &id));
        return new Value(this, id);
    }

    /// <summary>Looks up a parameter, such as "hidden.weight", in the innermost scope and then in each around it.</summary>
    /// <param name="name">The parameter's name.</param>
    /// <returns>The value that stands for it.</returns>
    /// <exception cref="UnknownNameException">There is no such parameter.</exception>
    public Value Parameter(string name)
    {
        long id;
        Check(hr_graph_find_parameter(Handle, name, &id));
        return new Value(this, id);
    }

    /// <summary>Creates a float32 parameter.</summary>
    /// <param name="name">Its name in the model.</param>
    /// <param name="shape">Its extents.</param>
    /// <param name="init">"uniform" (within 1/sqrt of the last extent), "normal", "zeros" or "ones".</param>
    /// <returns>The value that stands for it.</returns>
    /// <exception cref="UnknownNameException">An input or a parameter has that name.</exception>
    /// <exception cref="ShapeException">An extent is negative, or there are too many axes.</exception>
    /// <exception cref="InvalidArgumentException">
    /// The name is empty, or <paramref name="init"/> is none of those.
    /// </exception>
    public Value Parameter(string name, ReadOnlySpan<long> shape, string init = "uniform")
    {
        long id;
        fixed (long* extents = shape) Check(hr_graph_parameter(Handle, name, shape.Length, extents, init, &id));
        return new Value(this, id);
    }

    /// <summary>Creates a parameter that starts as a copy of <paramref name="value"/>.</summary>
    /// <param name="name">Its name in the model.</param>
    /// <param name="value">Its first values, of float32 or float64.</param>
    /// <returns>The value that stands for it.</returns>
    /// <exception cref="UnknownNameException">An input or a parameter has that name.</exception>
    /// <exception cref="DTypeException">The tensor is of another type.</exception>
    /// <exception cref="InvalidArgumentException">The name is empty.</exception>
    public Value Parameter(string name, Tensor value)
    {
        long id;
        Check(hr_graph_parameter_from(Handle, name, Tensor.HandleOf(value, nameof(value)), &id));
        return new Value(this, id);
    }

    /// <summary>A copy of <paramref name="value"/> that is never trained.</summary>
    /// <param name="value">The elements. It may be disposed afterwards.</param>
    /// <returns>The value that stands for the copy.</returns>
    public Value Constant(Tensor value)
    {
        long id;
        Check(hr_graph_constant(Handle, Tensor.HandleOf(value, nameof(value)), &id));
        return new Value(this, id);
    }

    /// <summary>Copies a part of a model, with its present weights.</summary>
    /// <param name="model">It is not changed, and may be disposed afterwards.</param>
    /// <param name="inputs">The inputs or layers at which the part begins, and what stands there instead.</param>
    /// <param name="outputs">The outputs or layers at which it ends, or null for all the model's outputs.</param>
    /// <param name="prefix">Goes before the names of the copied layers and parameters.</param>
    /// <param name="reuse">Shares parameters whose names are taken, instead of refusing them.</param>
    /// <returns>The value for each of <paramref name="outputs"/>.</returns>
    /// <exception cref="UnknownNameException">
    /// A name is not the model's, the part needs an input that is not given, or a name that it brings is taken.
    /// </exception>
    /// <exception cref="ShapeException">
    /// A value's shape does not fit what it stands for, or a shared parameter's differs.
    /// </exception>
    /// <exception cref="DTypeException">A value's type is not that of what it stands for.</exception>
    /// <exception cref="InvalidArgumentException">A value is of another graph.</exception>
    public IReadOnlyDictionary<string, Value> Include(
        Model model, IReadOnlyDictionary<string, Value> inputs, IReadOnlyList<string>? outputs = null,
        string prefix = "", bool reuse = false)
    {
        ArgumentNullException.ThrowIfNull(model);
        ArgumentNullException.ThrowIfNull(inputs);
        string[] ends = [.. outputs?.Distinct() ?? model.Outputs().Select(info => info.Name)];
        using var scratch = new Scratch();
        var inclusion = new hr_inclusion
        {
            struct_size = (ulong)sizeof(hr_inclusion),
            input_names = scratch.Texts([.. inputs.Keys]),
            inputs = scratch.Copy([.. inputs.Keys.Select(name => IdOf(inputs[name]))]),
            input_count = inputs.Count,
            outputs = scratch.Texts(ends),
            output_count = ends.Length,
            prefix = scratch.Text(prefix),
            reuse = reuse ? 1 : 0,
        };
        var ids = new long[ends.Length];
        fixed (long* first = ids) Check(hr_graph_include(Handle, model.Handle, &inclusion, first));
        return ends.Zip(ids).ToDictionary(end => end.First, end => new Value(this, end.Second));
    }

    /// <summary>Names a value as something that a model can compute.</summary>
    /// <param name="name">The name by which calls ask for it. A trainer minimizes "loss" by default.</param>
    /// <param name="value">A value of this graph.</param>
    /// <exception cref="UnknownNameException">An output has that name.</exception>
    /// <exception cref="InvalidArgumentException">The name is empty, or the value is of another graph.</exception>
    public void Output(string name, Value value) => Check(hr_graph_output(Handle, name, IdOf(value)));

    /// <summary>Tables of the inputs, the layers and the outputs so far, as for a <see cref="Model"/>.</summary>
    /// <param name="format">"table", "html" for the same as a part of a page, or "line" for one line.</param>
    /// <returns>The text.</returns>
    /// <exception cref="InvalidArgumentException">The format is none of those.</exception>
    public string Summary(string format = "table")
    {
        Check(hr_graph_describe(Handle, format, out TextHandle text));
        return text.Take();
    }

    /// <summary>One line with the inputs, the outputs, and the numbers of layers and parameters.</summary>
    /// <inheritdoc/>
    public override string ToString() => handle.IsClosed ? "Graph(disposed)" : Summary("line");

    /// <summary>Releases the graph. Models made from it stay valid.</summary>
    public void Dispose() => handle.Dispose();

    internal ValueInfo Describe(Value value)
    {
        using var text = new HandleHold(Handle);
        var info = new hr_value_info { struct_size = (ulong)sizeof(hr_value_info) };
        Check(hr_graph_value_info(Handle, value.Id, &info));
        return new ValueInfo(info);
    }

    internal Value Index(Value x, ReadOnlySpan<Subscript> subscripts)
    {
        hr_subscript[] native = Subscript.ToNative(subscripts, IdOf);
        long id;
        fixed (hr_subscript* first = native) Check(hr_graph_index(Handle, x.Id, first, native.Length, &id));
        return new Value(this, id);
    }

    private long IdOf(Value value)
    {
        ArgumentNullException.ThrowIfNull(value);
        return value.Graph == this ? value.Id : throw new InvalidArgumentException("the value is of another graph");
    }

    private Value Scalar(double number, Value? like)
    {
        long id;
        long likeId = IdOf(like ?? throw new InvalidArgumentException("one of the operands must be a Value"));
        Check(hr_graph_scalar(Handle, number, likeId, &id));
        return new Value(this, id);
    }

    // An operand that is a number takes the type of `like`.
    private Value? Beside(Operand? operand, Value? like) =>
        operand is { } given ? given.Value ?? Scalar(given.Number, like) : null;

    // A null input is an optional one that is left out.
    private Value Apply(
        string op, string? name, Value?[] inputs, (string Name, object? Content)[]? settings = null,
        bool reuse = false) => ApplyMany(1, op, name, inputs, settings, reuse)[0];

    // A null count is for an op that gives a list.
    private Value[] ApplyMany(
        int? count, string op, string? name, Value?[] inputs, (string Name, object? Content)[]? settings = null,
        bool reuse = false)
    {
        using var scratch = new Scratch();
        hr_attribute[] attributes = [.. (settings ?? []).Where(setting => setting.Content is not null)
            .Select(setting => Attributes.ToNative(setting.Name, setting.Content!, scratch))];
        var call = new hr_op_call
        {
            struct_size = (ulong)sizeof(hr_op_call),
            op = scratch.Text(op),
            name = scratch.Text(name),
            inputs = scratch.Copy([.. inputs.Select(input => input is null ? 0 : IdOf(input))]),
            input_count = inputs.Length,
            attributes = scratch.Copy(attributes),
            attribute_count = attributes.Length,
            reuse = reuse ? 1 : 0,
        };
        long length = count ?? 0;
        if (count is null) Check(hr_graph_count_results(Handle, &call, &length));
        var ids = new long[length];
        fixed (long* first = ids) Check(hr_graph_apply(Handle, &call, first, length));
        return [.. ids.Select(id => new Value(this, id))];
    }
}
