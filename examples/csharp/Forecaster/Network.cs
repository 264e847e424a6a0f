using Headrace;

/// <summary>One set of weights, with a branch for whole series and another for one reading at a time.</summary>
internal static class Network
{
    public const int Hidden = 32;

    public static Model Create(Series[] training, string device)
    {
        var readingScale = Moments(training.SelectMany(series => series.Readings));
        var targetScale = Moments(training.Select(series => series.Target));
        using var g = new Graph();

        (Value Forecast, Value H, Value C) Branch(Value readings, Value? lengths, (Value?, Value?) state, bool reuse)
        {
            var x = (readings - readingScale.Mean) / readingScale.Deviation;
            var (_, (h, c)) = g.Lstm(x, Hidden, lengths: lengths, state: state, name: "lstm", reuse: reuse);
            var standardized = g.Reshape(g.Dense(h, 1, name: "head", reuse: reuse), [-1]);
            return (standardized * targetScale.Deviation + targetScale.Mean, h, c);
        }

        var lengths = g.Input("readings_lengths", ["batch"], DType.Int64);
        var whole = Branch(g.Input("readings", ["batch", "steps", 1]), lengths, default, reuse: false);
        var target = g.Input("target", ["batch"]);
        g.Output("forecast", whole.Forecast);
        g.Output("loss", g.MseLoss(whole.Forecast / targetScale.Deviation, target / targetScale.Deviation));

        var before = (g.Input("h", [1, 1, Hidden]), g.Input("c", [1, 1, Hidden]));
        var step = Branch(g.Input("reading", [1, 1, 1]), null, before, reuse: true);
        g.Output("step_forecast", step.Forecast);
        g.Output("next_h", step.H);
        g.Output("next_c", step.C);
        return new Model(g, device);
    }

    public static ArraySource Source(Series[] all) => new ArraySource()
        .AddSequences("readings", all.Select(series => series.Readings), 1)
        .Add("target", all.Select(series => series.Target).ToArray());

    private static (double Mean, double Deviation) Moments(IEnumerable<float> values)
    {
        double mean = values.Average(value => (double)value);
        double variance = values.Average(value => Math.Pow(value - mean, 2));
        return (mean, variance > 0 ? Math.Sqrt(variance) : 1);
    }
}
