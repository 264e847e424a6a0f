namespace Headrace.Tests;

// What needs a process of its own, on any target.
internal static class Scenarios
{
    private static readonly List<object> Kept = [];

    public static void Run(string[] args)
    {
        if (args[0] == "case") Runner.Run(args[1], args.ElementAtOrDefault(2));
        else if (args[0] == "layouts") Console.WriteLine(string.Join("\n", Runner.Layouts()));
        else if (args[0] == "models") LoadModels(path: args[1], dispose: args[2] == "dispose");
        else if (args[0] == "outputs") ReadOutputs(dispose: args[1] == "dispose");
        else if (args[0] == "scratch") FreeDuringCollections();
        else LeaveInMidEpoch(device: args[1], exit: args[0] == "exit");
    }

    // The manual's loop, beside a heap that makes full collections slow.
    private static void ReadOutputs(bool dispose)
    {
        using var g = new Graph();
        g.Output("y", g.Input("x", [1 << 18]) + 1);
        using var model = new Model(g);
        var inputs = Named("x", Tensor.Borrow(new float[1 << 18]));
        var y = new float[1 << 18];
        object[][] heap = LargeHeap();
        PrintPeaks(times: 3000, () =>
        {
            using var o = model.Run(inputs);
            if (dispose) o.CopyTo("y", y.AsSpan());
            else o["y"].CopyTo(y.AsSpan());
        });
        That(y[^1] == 1);
        GC.KeepAlive(heap);
    }

    // Another thread frees a large tensor as soon as a full collection has begun, as when its run ends. Prints how many
    // of those there were.
    private static void FreeDuringCollections()
    {
        object[][] heap = LargeHeap();
        int first = GC.CollectionCount(GC.MaxGeneration);
        for (int i = 0; i < 10; i++)
        {
            Tensor scratch = Tensor.Zeros([1 << 26]);
            int before = GC.CollectionCount(GC.MaxGeneration);
            using var over = new ManualResetEventSlim();
            var run = Task.Run(() =>
            {
                while (!over.IsSet && GC.CollectionCount(GC.MaxGeneration) == before) Thread.Yield();
                scratch.Dispose();
            });
            Tensor.Scalar(0).Dispose();
            over.Set();
            run.Wait();
        }
        Console.WriteLine(GC.CollectionCount(GC.MaxGeneration) - first);
        GC.KeepAlive(heap);
    }

    private static object[][] LargeHeap() =>
        [.. Enumerable.Range(0, 2000).Select(_ => Ramp(2000).Cast<object>().ToArray())];

    // The last model is still in use while the next is loaded.
    private static void LoadModels(string path, bool dispose)
    {
        Model? last = null;
        PrintPeaks(times: 20, () =>
        {
            if (dispose) last?.Dispose();
            last = Model.Load(path);
        });
    }

    // In bytes: of the process, and of the core.
    private static void PrintPeaks(int times, Action work)
    {
        long native = 0;
        for (int i = 0; i < times; i++)
        {
            work();
            native = Math.Max(native, Runtime.MemoryStats().BytesInUse);
        }
        string peak = File.ReadLines("/proc/self/status").First(line => line.StartsWith("VmHWM"));
        Console.WriteLine($"{1024 * long.Parse(string.Concat(peak.Where(char.IsDigit)))} {native}");
    }

    private static void LeaveInMidEpoch(string device, bool exit)
    {
        var endless = Enumerable.Range(0, int.MaxValue).Select(_ =>
        {
            Thread.Sleep(5);
            return Labelled(4);
        });
        var feeder = new Feeder(new IterableSource(endless), device: device, prefetch: 64);
        That(feeder.GetEnumerator().MoveNext());

        // Its gradients fill several buckets, which a thread of the trainer's sums.
        using var g = new Graph();
        g.Output("loss", g.Mean(g.Dense(g.Dense(g.Dense(g.Input("x", [1, 2]), 1500), 1500), 1500)));
        var trainer = new Trainer(new Model(g), new Sgd(), group: new Group(new TwinRank(), rank: 0, worldSize: 2));
        trainer.Step(Named("x", Tensor.Zeros([1, 2])));
        Kept.AddRange([feeder, trainer]);
        Console.WriteLine("leaving");
        if (exit) Environment.Exit(0);
    }

    // As if another rank did all that this one does.
    private sealed class TwinRank : ICollectives
    {
        public void AllReduce(Span<float> values)
        {
            foreach (ref float value in values) value *= 2;
        }

        public void Broadcast(Span<byte> data, int root)
        {
        }
    }
}
