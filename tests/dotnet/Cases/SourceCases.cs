using System.Buffers;
using System.Globalization;
using System.IO.MemoryMappedFiles;

namespace Headrace.Tests;

internal static class SourceCases
{
    public static void ArraysAreBorrowedInEveryForm(string device)
    {
        float[][] rows = [[0, 1], [2, 3], [4, 9]];
        using var jagged = new ArraySource().AddRows("x", rows);
        rows[2][1] = 5;
        Collect();
        Same(Epoch<float>(jagged, device), Ramp(6));
        Same(Epoch<float>(new ArraySource().Add("x", new double[,] { { 0, 1 }, { 2, 3 } }), device), Ramp(4));
        Same(Epoch<float>(new ArraySource().AddSequences("x", new[] { Ramp(3), [7] }), device), 0, 1, 2, 7, 0, 0);
        var packed = new ArraySource().AddSequences("x", Tensor.Borrow(Ramp(4)), [1, 3]);
        Same(Epoch<long>(packed, device, "x_lengths"), 1, 3);
        Throws<ShapeException>(() => jagged.AddRows("y", new[] { Ramp(2), Ramp(3) }), "row 1");
    }

    public static void APooledBufferIsReturnedOnceAfterItsLastUse()
    {
        var owner = new Owner(Ramp(8));
        var source = new ArraySource();
        Throws<ShapeException>(() => source.Add("x", owner, 9));
        using var feeder = new Feeder(source.Add("x", owner, 3, 2));
        source.Dispose();
        Holds(feeder.First()["x"], Ramp(6));
        That(owner.Disposals == 0);
        feeder.Dispose();
        That(owner.Disposals == 1);
    }

    public static void MappedFilesReachPastTwoBillionElements()
    {
        const long Stride = (1L << 30) + 8;
        using var file = new TemporaryFile([]);
        using var mapped = MemoryMappedFile.CreateFromFile(file.Name, FileMode.Open, null, 3 * Stride);
        var view = mapped.CreateViewAccessor(5, 0);
        view.Write(2 * Stride + 1, (byte)7);
        using var whole = Tensor.Borrow<byte>(view, 2 * Stride + 2);
        using var source = new ArraySource().Add<byte>("x", view, [3, 2], byteStrides: [Stride, 1]);
        Throws<ShapeException>(() => source.Add<byte>("y", view, [5, 2], [Stride, 1]), "reaches");
        view.Dispose();

        Same<byte>(Epoch<byte>(source, "cpu"), 0, 0, 0, 0, 0, 7);
        using var last = whole.Lease<byte>(whole.Length - 1, 1);
        That(last.ReadOnlySpan[0] == 7);
        Throws<SizeOverflowException>(() => whole.ToArray<byte>());
    }

    public static void FilesReadTheSameInACommaDecimalCulture(string device)
    {
        using var ctf = new TemporaryFile("|x 1.5 .25 |L 2:1\n"u8);
        using var idx = new TemporaryFile([0, 0, 8, 1, 0, 0, 0, 2, 4, 5]);
        CultureInfo original = CultureInfo.CurrentCulture, comma = (CultureInfo)CultureInfo.InvariantCulture.Clone();
        comma.NumberFormat.NumberDecimalSeparator = ",";
        CultureInfo.CurrentCulture = comma;
        try
        {
            using var source = new CtfSource(ctf.Name, new Dictionary<string, CtfStream>
            {
                ["x"] = new(2),
                ["y"] = new(3, Sparse: true, Alias: "L", Indices: true),
            });
            Same(Epoch<float>(source, device), 1.5f, 0.25f);
            Same(Epoch<long>(source, device, "y"), 2);
            Same<byte>(Epoch<byte>(new ArraySource().AddFile("x", idx.Name), device), 4, 5);
        }
        finally
        {
            CultureInfo.CurrentCulture = original;
        }
    }

    public static void AnIteratorMayRefillOneBufferAndItsExceptionArrivesAsItself(string device)
    {
        var failure = new TimeoutException();
        IEnumerable<Dictionary<string, Tensor>> Batches()
        {
            var buffer = new float[1];
            using var tensor = Tensor.Borrow(buffer);
            for (; buffer[0] < 2; buffer[0]++) yield return Named("x", tensor);
            throw failure;
        }
        using var feeder = new Feeder(new IterableSource(Batches()), device: device);
        List<Batch> seen = [];
        That(Throws<TimeoutException>(() => { foreach (var batch in feeder) seen.Add(batch); }) == failure);
        Same(seen.Select(batch => batch["x"].Item<float>()), 0, 1);

        using var failing = new Feeder(new FillSource([new("x", [2])], _ => throw failure), device: device);
        That(Throws<TimeoutException>(() => new Trainer(Classifier(device), new Sgd()).Fit(failing)) == failure);
    }

    public static void AFillCallbackOutlivesItsSourceOnTheSmallestRing(string device)
    {
        Feeder Make(int next) => new(new FillSource([new("x", [3])], slot =>
        {
            slot.GetSpan<float>("x").Fill(next);
            return next++ < 20 ? slot.Capacity : 0;
        }, beginEpoch: _ => next = 0), batchSize: 2, device: device, prefetch: 1);

        using Feeder feeder = Make(next: 99);
        Collect();
        float index = 0;
        foreach (var batch in feeder)
        {
            Thread.Sleep(1);
            using Tensor x = batch["x"];
            Holds(x, [.. Enumerable.Repeat(index++, 6)]);
        }
        That(index == 20 && feeder.Count is null);
    }

    private sealed class Owner(float[] values) : IMemoryOwner<float>
    {
        public int Disposals { get; private set; }

        public Memory<float> Memory => values;

        public void Dispose() => Disposals++;
    }
}
