using System.Runtime.InteropServices;

namespace Headrace;

/// <summary>Computes a custom op's results, which start as zeros.</summary>
/// <remarks>All the tensors are on the host, and are disposed when it returns.</remarks>
/// <param name="inputs">Copies of the op's inputs, in order.</param>
/// <param name="results">The tensors to fill, one for each result.</param>
public delegate void CustomFunction(IReadOnlyList<Tensor> inputs, IReadOnlyList<Tensor> results);

/// <summary>Computes the gradients of a custom op's inputs, which start as zeros.</summary>
/// <remarks>All the tensors are on the host, and are disposed when it returns.</remarks>
/// <param name="inputs">Copies of the op's inputs, in order.</param>
/// <param name="results">The results that were computed from them.</param>
/// <param name="resultGradients">The gradient of each result.</param>
/// <param name="inputGradients">The tensors to fill, one for each input.</param>
public delegate void CustomGradient(
    IReadOnlyList<Tensor> inputs, IReadOnlyList<Tensor> results, IReadOnlyList<Tensor> resultGradients,
    IReadOnlyList<Tensor> inputGradients);

/// <summary>The shape and type of a custom op's result. A <see cref="Value"/> converts to its own.</summary>
public sealed class ResultSpec
{
    /// <summary>A result of a given shape and type.</summary>
    /// <param name="shape">Its axes. They may name those of the op's inputs, as in <c>["batch", 4]</c>.</param>
    /// <param name="dtype">The type of its elements.</param>
    public ResultSpec(IReadOnlyList<Dimension> shape, DType dtype = DType.Float32) =>
        (Shape, DType) = ([.. shape], dtype);

    internal Value? Like { get; private init; }

    internal Dimension[] Shape { get; }

    internal DType DType { get; }

    /// <summary>A result with the shape and type of a value.</summary>
    /// <param name="like">The value, such as one of the op's inputs.</param>
    /// <returns>The result's description.</returns>
    public static implicit operator ResultSpec(Value like) =>
        new([]) { Like = like ?? throw new ArgumentNullException(nameof(like)) };
}

public sealed unsafe partial class Graph
{
    /// <summary>Adds an op that calls a function on the host. A model with one cannot be saved.</summary>
    /// <param name="function">An exception in it comes out of the call that runs the model.</param>
    /// <param name="inputs">One or more.</param>
    /// <param name="results">The shape and type of each result.</param>
    /// <param name="gradient">It is needed if a gradient is to pass through the op.</param>
    /// <param name="name">Labels the op.</param>
    /// <returns>A value for each result.</returns>
    /// <exception cref="ShapeException">A result has an axis whose extent follows from none of the inputs.</exception>
    /// <exception cref="UnknownNameException">The name is taken.</exception>
    /// <exception cref="InvalidArgumentException">
    /// There is no input or no result, there are too many results, or a value is of another graph.
    /// </exception>
    public Value[] CustomOp(
        CustomFunction function, IReadOnlyList<Value> inputs, IReadOnlyList<ResultSpec> results,
        CustomGradient? gradient = null, string? name = null)
    {
        ArgumentNullException.ThrowIfNull(function);
        ArgumentNullException.ThrowIfNull(inputs);
        ArgumentNullException.ThrowIfNull(results);
        using var scratch = new Scratch();
        var op = new hr_custom_op
        {
            struct_size = (ulong)sizeof(hr_custom_op),
            name = scratch.Text(name),
            function = CustomCallbacks.Function,
            gradient = gradient is null ? null : CustomCallbacks.Gradient,
            deleter = CustomCallbacks.Deleter,
            inputs = scratch.Copy([.. inputs.Select(IdOf)]),
            input_count = inputs.Count,
            results = scratch.Copy([.. results.Select(result => ToNative(result, scratch))]),
            result_count = results.Count,
        };
        var ids = new long[results.Count];
        var root = GCHandle.Alloc(new CustomCallbacks(function, gradient));
        try
        {
            op.context = (void*)GCHandle.ToIntPtr(root);
            fixed (long* first = ids) Check(hr_graph_custom_op(Handle, &op, first));
        }
        catch
        {
            root.Free();
            throw;
        }
        return [.. ids.Select(id => new Value(this, id))];
    }

    /// <summary>The same, for an op with one result.</summary>
    /// <returns>The result.</returns>
    /// <inheritdoc cref="CustomOp(CustomFunction, IReadOnlyList{Value}, IReadOnlyList{ResultSpec}, CustomGradient, string)"
    ///     path="/param|/exception"/>
    public Value CustomOp(
        CustomFunction function, IReadOnlyList<Value> inputs, ResultSpec results, CustomGradient? gradient = null,
        string? name = null) => CustomOp(function, inputs, [results], gradient, name)[0];

    private hr_result_spec ToNative(ResultSpec result, Scratch scratch)
    {
        ArgumentNullException.ThrowIfNull(result);
        var spec = new hr_result_spec
        {
            struct_size = (ulong)sizeof(hr_result_spec),
            like = result.Like is null ? 0 : IdOf(result.Like),
            dtype = (int)result.DType,
            rank = result.Shape.Length,
        };
        Shapes.Write([.. result.Shape.Select(axis => axis.Extent ?? -1)], spec.shape, "a result");
        for (int axis = 0; axis < spec.rank; axis++)
        {
            spec.axis_names[axis] = (long)scratch.Text(result.Shape[axis].Name);
        }
        return spec;
    }
}
