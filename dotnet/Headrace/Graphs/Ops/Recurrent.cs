namespace Headrace;

public sealed partial class Graph
{
    /// <summary>Long short-term memory over whole sequences.</summary>
    /// <remarks>
    /// Its parameters are PyTorch's: "name.weight_ih_l0", "name.weight_hh_l0", "name.bias_ih_l0" and
    /// "name.bias_hh_l0", then the same ending in "_reverse", and so on for each layer.
    /// </remarks>
    /// <param name="x">Of shape (batch, steps, features).</param>
    /// <param name="hiddenSize">The width of each direction's state.</param>
    /// <param name="numLayers">How many layers are stacked.</param>
    /// <param name="bidirectional">Adds a direction that starts at each sequence's last step.</param>
    /// <param name="dropout">The rate of dropout between layers, in training.</param>
    /// <param name="lengths">Of shape (batch). They may be unsorted, and may be zero.</param>
    /// <param name="state">The initial state, shaped like the final one. Null stands for zeros.</param>
    /// <param name="batchFirst">If false, steps come before the batch in x and in Y.</param>
    /// <param name="algorithm">"auto", "fused", or "unfused", which composes ordinary ops step by step.</param>
    /// <param name="bias">Whether there are biases.</param>
    /// <param name="name">Prefixes the parameters.</param>
    /// <param name="reuse">Shares the parameters of the earlier layer of this name.</param>
    /// <returns>
    /// Y, which is (batch, steps, directions * hiddenSize) and zero past each length, and the state at each length,
    /// which is (numLayers * directions, batch, hiddenSize).
    /// </returns>
    public (Value Y, (Value H, Value C) State) Lstm(
        Value x, long hiddenSize, int numLayers = 1, bool bidirectional = false, double dropout = 0,
        Value? lengths = null, (Value? H, Value? C) state = default, bool batchFirst = true, string algorithm = "auto",
        bool bias = true, string? name = null, bool reuse = false)
    {
        var settings = LayerSettings(hiddenSize, numLayers, bidirectional, dropout, batchFirst, algorithm, bias);
        Value[] results = ApplyMany(3, "lstm", name, [x, lengths, state.H, state.C], settings, reuse);
        return (results[0], (results[1], results[2]));
    }

    /// <summary>Gated recurrent units over whole sequences. The arguments are those of <see cref="Lstm"/>.</summary>
    /// <remarks>
    /// With <paramref name="linearBeforeReset"/> the reset gate scales the recurrent product, as in PyTorch and cuDNN.
    /// Without, it scales the state, as in ONNX's default.
    /// </remarks>
    public (Value Y, Value H) Gru(
        Value x, long hiddenSize, int numLayers = 1, bool bidirectional = false, double dropout = 0,
        Value? lengths = null, Value? state = null, bool batchFirst = true, string algorithm = "auto",
        bool bias = true, bool linearBeforeReset = true, string? name = null, bool reuse = false)
    {
        var settings = LayerSettings(hiddenSize, numLayers, bidirectional, dropout, batchFirst, algorithm, bias);
        Value[] results = ApplyMany(
            2, "gru", name, [x, lengths, state], [.. settings, ("linear_before_reset", linearBeforeReset)], reuse);
        return (results[0], results[1]);
    }

    /// <summary>A plain recurrent layer over whole sequences. The arguments are as in <see cref="Lstm"/>.</summary>
    /// <remarks><paramref name="nonlinearity"/> is "tanh" or "relu".</remarks>
    public (Value Y, Value H) Rnn(
        Value x, long hiddenSize, int numLayers = 1, bool bidirectional = false, double dropout = 0,
        Value? lengths = null, Value? state = null, bool batchFirst = true, string algorithm = "auto",
        bool bias = true, string nonlinearity = "tanh", string? name = null, bool reuse = false)
    {
        var settings = LayerSettings(hiddenSize, numLayers, bidirectional, dropout, batchFirst, algorithm, bias);
        Value[] results = ApplyMany(
            2, "rnn", name, [x, lengths, state], [.. settings, ("nonlinearity", nonlinearity)], reuse);
        return (results[0], results[1]);
    }

    /// <summary>One step of an LSTM, from x of shape (batch, features) and a state of (batch, hiddenSize).</summary>
    /// <remarks>
    /// It creates "name.weight_ih", "name.weight_hh", "name.bias_ih" and "name.bias_hh". Later steps share them with
    /// <paramref name="reuse"/>.
    /// </remarks>
    public (Value H, Value C) LstmCell(
        Value x, long hiddenSize, (Value? H, Value? C) state = default, bool bias = true, string? name = null,
        bool reuse = false)
    {
        Value[] results = ApplyMany(
            2, "lstm_cell", name, [x, state.H, state.C], [("hidden_size", hiddenSize), ("bias", bias)], reuse);
        return (results[0], results[1]);
    }

    /// <summary>One step of a GRU. The arguments are those of <see cref="LstmCell"/> and <see cref="Gru"/>.</summary>
    public Value GruCell(
        Value x, long hiddenSize, Value? state = null, bool bias = true, bool linearBeforeReset = true,
        string? name = null, bool reuse = false) => Apply("gru_cell", name, [x, state],
            [("hidden_size", hiddenSize), ("bias", bias), ("linear_before_reset", linearBeforeReset)], reuse);

    private static (string Name, object? Content)[] LayerSettings(
        long hiddenSize, int numLayers, bool bidirectional, double dropout, bool batchFirst, string algorithm,
        bool bias) =>
    [
        ("hidden_size", hiddenSize), ("num_layers", numLayers), ("bidirectional", bidirectional), ("dropout", dropout),
        ("batch_first", batchFirst), ("algorithm", algorithm), ("bias", bias),
    ];
}
