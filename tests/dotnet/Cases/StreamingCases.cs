namespace Headrace.Tests;

internal static class StreamingCases
{
    private const int Hidden = 8;

    public static void ThreadsThatStepThroughOneModelGetWhatPaddedBatchesGive(string device)
    {
        using var g = new Graph();
        var lengths = g.Input("x_lengths", ["batch"], DType.Int64);
        var (_, (last, _)) = g.Lstm(g.Input("x", ["batch", "steps", 1]), Hidden, lengths: lengths, name: "lstm");
        var before = (g.Input("h", [1, 1, Hidden]), g.Input("c", [1, 1, Hidden]));
        var (_, (nextH, nextC)) = g.Lstm(g.Input("step", [1, 1, 1]), Hidden, state: before, name: "lstm", reuse: true);
        g.Output("last", last);
        g.Output("next_h", nextH);
        g.Output("next_c", nextC);
        using var model = new Model(g, device);

        float[][] series = [.. Enumerable.Range(1, 12).Select(n => Ramp(n).Select(t => MathF.Sin(n + t)).ToArray())];
        var stepped = new float[series.Length][];
        Parallel.For(0, series.Length, new ParallelOptions { MaxDegreeOfParallelism = 4 }, index =>
        {
            float[] reading = new float[1];
            using Tensor step = Tensor.Borrow(reading, 1, 1, 1);
            using Tensor h = Tensor.Zeros([1, 1, Hidden], device: device);
            using Tensor c = Tensor.Zeros([1, 1, Hidden], device: device);
            Dictionary<string, Tensor> inputs = new() { ["step"] = step, ["h"] = h, ["c"] = c };
            Dictionary<string, Tensor> into = new() { ["next_h"] = h, ["next_c"] = c };
            foreach (float value in series[index])
            {
                reading[0] = value;
                model.Run(inputs, ["next_h", "next_c"], into).Dispose();
            }
            stepped[index] = h.ToArray<float>();
        });

        using var source = new ArraySource().AddSequences("x", series, 1);
        using var feeder = new Feeder(source, batchSize: 5, device: device);
        float[] batched = [.. feeder.SelectMany(batch => model.Run(batch, ["last"])["last"].ToArray<float>())];
        That(batched.Length == series.Length * Hidden && batched.Max() > 0.01);
        That(batched.Zip(stepped.SelectMany(h => h), (a, b) => Math.Abs(a - b)).Max() < 1e-5);
    }
}
