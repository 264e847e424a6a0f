using System.Buffers;

namespace Headrace.Tests;

internal static class PredictorCases
{
    public static void ARequestFillsTheStartOfItsSpan(string device)
    {
        using var predictor = new Predictor(Scaler(device, 3));
        float[] y = [9, 9, 9, 9, 9];
        That(predictor.Run([1f, 2, 3, 4], y) == new Prediction(Version: 0, Written: 4));
        Same(y, 3, 6, 9, 12, 9);
        That(predictor.Run([5f, 6], y, shape: [1, 2]).Written == 2 && y[1] == 18);
        That(predictor.Run([], y.AsSpan()).Written == 0);
        That($"{predictor.Inputs()} {predictor.Outputs()}" == "[x: float32 (batch, 2)] [y: float32 (batch, 2)]");
    }

    public static async Task SeveralBuffersComeInOrderAndGetTheirShapes(string device)
    {
        using var g = new Graph();
        Value tokens = g.Input("tokens", ["batch", "steps"], DType.Int64);
        g.Output("unused", g.Input("other", [1]));
        Value keep = g.Input("keep", ["batch", "steps"], DType.Bool);
        g.Output("kept", tokens[keep]);  // The data decides its length.
        g.Output("halves", g.Cast(tokens, DType.Float32) / 2);
        using var predictor = new Predictor(new Model(g, device), ["halves", "kept"]);
        Same(predictor.Inputs().Select(input => input.Name), "tokens", "keep");

        using var native = new NativeFloats(8);
        long[] ids = [0, 2, 4, 6], kept = new long[5];
        HostBuffer[] inputs = [HostBuffer.Of(ids.AsMemory(1), [1, 3]), HostBuffer.Of([true, false, true], [1, 3])];
        HostBuffer[] outputs = [HostBuffer.Of(native.Memory[2..]), HostBuffer.Of(kept.AsMemory(1))];
        That((await predictor.RunAsync(inputs, outputs)).Written == 3);
        Same(native.GetSpan()[2..5].ToArray(), 1, 2, 3);
        Same(kept, 0, 2, 6, 0, 0);
        That($"{outputs[0].Shape}" == "(1, 3)");
        That(outputs[1] is { Rank: 1, Written: 2 } && outputs[1].GetExtent(0) == 2);
        Throws<OutOfRangeException>(() => outputs[1].GetExtent(1));

        Throws<ShapeException>(() => predictor.Run([HostBuffer.Of(ids), inputs[1]], outputs), "give its shape");
        Throws<InvalidArgumentException>(() => predictor.Run([inputs[0]], outputs), "'tokens', 'keep'");
        Throws<InvalidArgumentException>(() => predictor.Run([inputs[0], default], outputs), "HostBuffer.Of");
        HostBuffer readOnly = HostBuffer.Of((ReadOnlyMemory<long>)kept);
        Throws<InvalidArgumentException>(() => predictor.Run(inputs, [outputs[0], readOnly]), "read-only");
        That(native.Pins == 0);
    }

    public static void ARefusedRequestWritesNothing(string device)
    {
        using var predictor = new Predictor(Scaler(device, 3));
        float[] y = [9, 9, 9];
        Throws<ShapeException>(() => predictor.Run([1f, 2, 3, 4], y), "room for 3");
        Throws<ShapeException>(() => predictor.Run([1f, 2, 3], y), "3 elements");
        Throws<ShapeException>(() => predictor.Run([1f, 2], y, shape: [2, 2]), "(2, 2)");
        Throws<ShapeException>(() => predictor.Run([1f, 2], y, shape: new long[9]), "9 axes");
        Throws<DTypeException>(() => predictor.Run<int, float>([1, 2], y), "int32");
        Throws<DTypeException>(() => predictor.Run<float, double>([1, 2], new double[2]), "float64");
        Throws<OperationCanceledException>(() => predictor.Run([1f, 2], y, cancellationToken: new(canceled: true)));
        Same(y, 9, 9, 9);
        predictor.Dispose();
        Throws<ObjectDisposedException>(() => predictor.Run([1f, 2], y));
    }

    public static void SteadyRequestsAllocateNothing(string device)
    {
        using var predictor = new Predictor(Scaler(device, 3));
        using var source = new CancellationTokenSource();
#if NET
        CancellationToken token = source.Token;
#else
        CancellationToken token = default;  // Mono's own tokens allocate when they are watched.
#endif
        float[] x = [1, 2], y = [0, 0];
        HostBuffer[] inputs = [default], outputs = [default];
        long Allocations()
        {
            long managed = GC.GetAllocatedBytesForCurrentThread();
            for (int i = 0; i < 100; i++)
            {
                predictor.Run(x, y, cancellationToken: token);
                (inputs[0], outputs[0]) = (HostBuffer.Of(x), HostBuffer.Of(y));
                predictor.Run(inputs, outputs);
            }
            return GC.GetAllocatedBytesForCurrentThread() - managed;
        }

        Allocations();
        long blocks = Runtime.MemoryStats(device).SystemAllocations;
        Same([Allocations(), Runtime.MemoryStats(device).SystemAllocations], 0, blocks);
    }

    public static void EachAnswerIsThatOfOneModelAmidSwaps(string device)
    {
        using var predictor = new Predictor(Scaler(device, 0));
        const int Swaps = 40;
        long answered = 0;
        void Ask()
        {
            float[] y = [0, 0];
            for (long last = 0; last < Swaps; Interlocked.Increment(ref answered))
            {
                long version = predictor.Run([1f, 2], y).Version;
                That(version >= last && y[0] == version && y[1] == 2 * version);
                last = version;
            }
        }

        Task[] askers = [.. Ramp(4).Select(_ => Task.Factory.StartNew(Ask, TaskCreationOptions.LongRunning))];
        for (int version = 1; version <= Swaps; version++)
        {
            long before = Interlocked.Read(ref answered);
            SpinWait.SpinUntil(() => Interlocked.Read(ref answered) > before || askers.Any(asker => asker.IsCompleted));
            using Model next = Scaler(device, version);
            That(predictor.Swap(next) == version);
        }
        Task.WaitAll(askers);
    }

    public static void ARequestInFlightFinishesOnItsModel(string device)
    {
        Predictor? predictor = null;
        using var g = new Graph();
        Value x = g.Input("x", ["batch", 2]);
        g.Output("y", g.CustomOp((_, _) => predictor!.Swap(Scaler(device, 3)), [x], x) + 7);
        using (var first = new Model(g, device)) predictor = new Predictor(first);
        float[] y = [0, 0];
        That(predictor.Run([1f, 2], y).Version == 0 && y[0] == 7);
        That(predictor.Run([1f, 2], y).Version == 1 && y[0] == 3);
    }

    public static void AModelThatDoesNotFitIsRefused()
    {
        using var predictor = new Predictor(Scaler("cpu", 3));
        void Swap(string input, Dimension[] shape, Func<Value, Value> body, string output = "y")
        {
            using var g = new Graph();
            g.Output(output, body(g.Input(input, shape)));
            predictor.Swap(new Model(g));
        }

        Throws<UnknownNameException>(() => Swap("z", ["batch", 2], x => x + 1), "needs the input 'z'");
        Throws<UnknownNameException>(() => Swap("x", ["batch", 2], x => x + 1, output: "z"), "'y'");
        Throws<ShapeException>(() => Swap("x", [1, 2], x => x + 1), "input 'x' is (1, 2)");
        Throws<ShapeException>(() => Swap("x", ["batch", 2], x => x.Graph.Dense(x, 3)), "output 'y' is (batch, 3)");
        Throws<DTypeException>(() => Swap("x", ["batch", 2], x => x > 0), "bool");
        That(predictor.Version == 0);
        Swap("x", ["rows", "columns"], x => x + 1);
        float[] y = [0, 0];
        That(predictor.Run([1f, 2], y).Version == 1 && y[1] == 3);
    }

    private static Model Scaler(string device, float factor)
    {
        using var g = new Graph();
        g.Output("y", g.Input("x", ["batch", 2]) * g.Parameter("factor", Tensor.Scalar(factor)));
        return new Model(g, device);
    }

    // Memory that is no array.
    private sealed unsafe class NativeFloats(int length) : MemoryManager<float>
    {
        private readonly Tensor tensor = Tensor.Zeros([length]);

        public int Pins { get; private set; }

        public override Span<float> GetSpan() => new((float*)tensor.DataPtr, length);

        public override MemoryHandle Pin(int elementIndex)
        {
            Pins++;
            return new MemoryHandle((float*)tensor.DataPtr + elementIndex, pinnable: this);
        }

        public override void Unpin() => Pins--;

        protected override void Dispose(bool disposing) => tensor.Dispose();
    }
}
