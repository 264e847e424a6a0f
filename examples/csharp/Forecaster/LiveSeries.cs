using Headrace;

/// <summary>The state of one series whose readings are still arriving. Any number of them share a model.</summary>
internal sealed class LiveSeries : IDisposable
{
    private static readonly string[] Outputs = ["step_forecast", "next_h", "next_c"];

    private readonly Model model;
    private readonly float[] reading = new float[1];
    private readonly Dictionary<string, Tensor> inputs, into;

    public LiveSeries(Model model)
    {
        Tensor ZeroState() => Tensor.Zeros([1, 1, Network.Hidden], device: model.Device);
        this.model = model;
        inputs = new() { ["reading"] = Tensor.Borrow(reading, 1, 1, 1), ["h"] = ZeroState(), ["c"] = ZeroState() };
        into = new() { ["next_h"] = inputs["h"], ["next_c"] = inputs["c"] };
    }

    /// <summary>Takes in a reading, which advances the state in place, and gives the forecast so far.</summary>
    public float Advance(float value)
    {
        reading[0] = value;
        using var results = model.Run(inputs, Outputs, into);
        using var forecast = results["step_forecast"];
        return forecast.Item<float>();
    }

    public void Dispose()
    {
        foreach (Tensor tensor in inputs.Values) tensor.Dispose();
    }
}
