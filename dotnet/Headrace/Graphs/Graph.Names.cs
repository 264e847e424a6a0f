namespace Headrace;

// Scopes, and the calls that pick layers or parameters by their names.
public sealed unsafe partial class Graph
{
    /// <summary>Until the result is disposed, puts "name." before the names of new layers and parameters.</summary>
    /// <remarks>Scopes nest, as <c>using</c> does. The names of inputs and outputs stay as they are given.</remarks>
    /// <param name="name">The prefix, without its dot.</param>
    /// <returns>What ends the scope when it is disposed.</returns>
    /// <exception cref="InvalidArgumentException">The name is empty or too long.</exception>
    public IDisposable Scope(string name)
    {
        Check(hr_graph_begin_scope(Handle, name));
        return new OpenScope(this);
    }

    /// <summary>Chooses how a model draws the parameters that match, of those added so far.</summary>
    /// <remarks>The latest choice for a parameter holds, and also replaces values that it was given.</remarks>
    /// <param name="patterns">
    /// Globs such as "*.weight", of which each must match a parameter. In a scope, they see only its own parameters,
    /// without its prefix.
    /// </param>
    /// <param name="initializer">From a method of <see cref="Init"/>.</param>
    /// <exception cref="UnknownNameException">A pattern matches no parameter.</exception>
    /// <exception cref="InvalidArgumentException">
    /// There are no patterns, or a setting of the initializer is out of range.
    /// </exception>
    /// <exception cref="ShapeException">The initializer needs two axes or more, and a parameter has fewer.</exception>
    public void Initialize(IReadOnlyList<string> patterns, Initializer initializer)
    {
        ArgumentNullException.ThrowIfNull(patterns);
        ArgumentNullException.ThrowIfNull(initializer);
        using var scratch = new Scratch();
        hr_attribute[] settings =
            [.. initializer.Settings.Select(setting => Attributes.ToNative(setting.Name, setting.Content, scratch))];
        Check(hr_graph_initialize(
            Handle, scratch.Texts(patterns), patterns.Count, initializer.Name, scratch.Copy(settings), settings.Length));
    }

    /// <inheritdoc cref="Initialize(IReadOnlyList{string}, Initializer)"/>
    public void Initialize(string patterns, Initializer initializer) => Initialize([patterns], initializer);

    /// <summary>Freezes the batch norm layers that match, of those added so far.</summary>
    /// <remarks>
    /// They then use their running statistics in training too, and do not move them. It is for layers that came from
    /// <see cref="Include"/> or the model library.
    /// </remarks>
    /// <param name="patterns">Globs such as "layer1.*", as for <see cref="Initialize(string, Initializer)"/>.</param>
    /// <exception cref="UnknownNameException">A pattern matches no batch norm layer.</exception>
    /// <exception cref="InvalidArgumentException">There are no patterns.</exception>
    public void FreezeBatchNorm(IReadOnlyList<string> patterns)
    {
        ArgumentNullException.ThrowIfNull(patterns);
        using var scratch = new Scratch();
        Check(hr_graph_freeze_batch_norm(Handle, scratch.Texts(patterns), patterns.Count));
    }

    /// <inheritdoc cref="FreezeBatchNorm(IReadOnlyList{string})"/>
    public void FreezeBatchNorm(string patterns = "*") => FreezeBatchNorm([patterns]);

    /// <summary>Freezes the parameters that match, of those added so far.</summary>
    /// <remarks>
    /// A trainer then moves them, and <see cref="Model"/> gives their gradients, only if they are named. They stay frozen
    /// when the model is saved as safetensors, or included in another graph.
    /// </remarks>
    /// <param name="patterns">Globs such as "layer1.*", as for <see cref="Initialize(string, Initializer)"/>.</param>
    /// <exception cref="UnknownNameException">A pattern matches no parameter.</exception>
    /// <exception cref="InvalidArgumentException">There are no patterns.</exception>
    public void FreezeParameters(IReadOnlyList<string> patterns)
    {
        ArgumentNullException.ThrowIfNull(patterns);
        using var scratch = new Scratch();
        Check(hr_graph_freeze_parameters(Handle, scratch.Texts(patterns), patterns.Count));
    }

    /// <inheritdoc cref="FreezeParameters(IReadOnlyList{string})"/>
    public void FreezeParameters(string patterns = "*") => FreezeParameters([patterns]);

    private sealed class OpenScope(Graph graph) : IDisposable
    {
        private bool ended;

        public void Dispose()
        {
            if (!ended && !graph.handle.IsClosed) Check(hr_graph_end_scope(graph.handle));
            ended = true;
        }
    }
}
