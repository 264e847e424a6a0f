using System.Diagnostics;
using System.Globalization;

namespace Headrace.Tests;

// Most handles are left to the finalizers, and the arrays they borrow to a compacting collector.
// tests/soak/soak.h explains the twin towers. HEADRACE_SOAK_SECONDS sets the length.
internal static class SoakCases
{
    private static readonly string[] Logits = ["a.logits", "b.logits"];

    public static void Soak()
    {
        long Held()
        {
            Collect();
            return Runtime.MemoryStats().BytesInUse;
        }

        long before = Held();
        Mix(double.Parse(
            Environment.GetEnvironmentVariable("HEADRACE_SOAK_SECONDS") ?? "2", CultureInfo.InvariantCulture));
        That(SpinWait.SpinUntil(() => Held() <= before, TimeSpan.FromSeconds(10)), "all native memory to come back");
    }

    private static void Mix(double seconds)
    {
        using var file = new TemporaryFile([]);
        using Model model = Twins(seed: 0);
        using var trainer = new Trainer(model, new Adam());
        var held = new Action?[16];
        void Hold(Random dice, Action check) => Interlocked.Exchange(ref held[dice.Next(held.Length)], check)?.Invoke();
        void HoldTwins(Random dice, IReadOnlyDictionary<string, Tensor> results) =>
            Hold(dice, () => CheckTwins(results));

        Action<Random>[] activities =
        [
            dice => HoldTwins(dice, model.Run(DrawFeeder(dice).First(), Logits)),
            dice => HoldTwins(dice, trainer.Step(DrawFeeder(dice).First(), Logits)),
            dice => That(double.IsFinite(trainer.Fit(DrawFeeder(dice))[0])),
            dice => model.LoadParameters(Twins((ulong)dice.Next()).Parameters()),
            dice => HoldTwins(dice, model.Parameters()),
            dice =>
            {
                trainer.Save(file.Name);
                CheckTwins(Model.Load(file.Name).Run(DrawFeeder(dice).First(), Logits));
                trainer.Load(file.Name);
            },
            dice => That(model.Profile(DrawFeeder(dice).First(), backward: true, repeats: 1).Layers
                .Any(layer => layer.Name == "b.lstm")),
            dice =>
            {
                Feeder feeder = DrawFeeder(dice);
                foreach (var batch in feeder)
                {
                    Tensor x = batch["x"];
                    Hold(dice, () => CheckRows(x));
                    if (dice.Next(2) == 0) break;
                }
                if (dice.Next(2) == 0) feeder.Dispose();
            },
            dice => GC.Collect(dice.Next(3), GCCollectionMode.Forced, blocking: true, compacting: true),
        ];

        var clock = Stopwatch.StartNew();
        void Work(Random dice)
        {
            foreach (var activity in activities) activity(dice);
            while (clock.Elapsed.TotalSeconds < seconds) activities[dice.Next(activities.Length)](dice);
        }

        Task.WaitAll([.. Enumerable.Range(0, 3)
            .Select(seed => Task.Factory.StartNew(() => Work(new Random(seed)), TaskCreationOptions.LongRunning))]);
        foreach (Action? check in held) check?.Invoke();
        Array.Clear(held);
    }

    private static Model Twins(ulong seed)
    {
        var g = new Graph();
        Value x = g.Transpose(g.Input("x", ["batch", "steps", 3]), [0, 2, 1]);
        Value lengths = g.Input("x_lengths", ["batch"], DType.Int64), label = g.Input("label", ["batch"], DType.Int64);
        Value Loss(string tower)
        {
            Value y = g.Transpose(g.Conv1d(x, 8, 3, padding: "causal", name: $"{tower}.conv"), [0, 2, 1]);
            Value h = g.Lstm(y, 24, lengths: lengths, name: $"{tower}.lstm").State.H;
            Value logits = g.Dense(g.Squeeze(h, 0), 2, name: $"{tower}.head");
            g.Output($"{tower}.logits", logits);
            return g.CrossEntropy(logits, label);
        }

        g.Output("loss", Loss("a") + Loss("b"));
        var model = new Model(g, seed: seed);
        var drawn = model.Parameters();
        model.LoadParameters(drawn.Keys.ToDictionary(name => name, name => drawn[$"a{name[1..]}"]));
        return model;
    }

    // A sequence of n steps is filled with 1 / n.
    private static ArraySource DrawRows(Random dice, int most)
    {
        int[] lengths = [.. Enumerable.Range(0, dice.Next(1, most)).Select(_ => dice.Next(1, 10))];
        return new ArraySource()
            .AddSequences("x", lengths.Select(n => Enumerable.Repeat(1f / n, 3 * n).ToArray()), 3)
            .Add("label", lengths.Select(n => n % 2L).ToArray());
    }

    private static Feeder DrawFeeder(Random dice)
    {
        if (dice.Next(3) > 0) return new Feeder(DrawRows(dice, 40), batchSize: dice.Next(2, 10), shuffle: true);
        var own = new Random(dice.Next());
        return new Feeder(new IterableSource(Enumerable.Range(0, 4).Select(_ => DrawRows(own, 10))));
    }

    private static void CheckRows(Tensor x)
    {
        foreach (float[] row in x.ToArray<float>().Chunk((int)(x.Length / x.Shape[0])))
        {
            int filled = row.Count(value => value != 0);
            That(filled > 0 && row[..filled].All(value => value == 1f / (filled / 3)));
        }
    }

    private static void CheckTwins(IReadOnlyDictionary<string, Tensor> results)
    {
        string[] names = [.. results.Keys.Where(name => name.StartsWith("a."))];
        That(names.Length > 0);
        foreach (string name in names)
        {
            float[] values = results[name].ToArray<float>();
            That(values.All(float.IsFinite) && values.SequenceEqual(results[$"b{name[1..]}"].ToArray<float>()), name);
        }
    }
}
