using System.Data;

namespace Headrace.Tests;

internal static class DerivedSourceCases
{
    public static void WindowsStayWithinTheirSeriesAndOutliveTheirSource(string device)
    {
        float[][] series = [[0, 1, 2], [10, 11, 12, 13, 14, 15]];
        var source = new ArraySource().AddSequences("x", series).AddSequences("y", series).Add("id", new[] { 7L, 8 });
        Throws<ShapeException>(() => new WindowSource(source, 4), "series 0 has 3 steps");
        using var windows = new WindowSource(source, 2, horizon: 1, stride: 2, targets: ["y"]);
        source.Dispose();
        series[1][4] = -1;
        Collect();
        Same(Epoch<float>(windows, device), 0, 1, 10, 11, 12, 13);
        Same(Epoch<float>(windows, device, "y"), 2, 12, -1);
        Same(Epoch<long>(windows, device, "id"), 7, 8, 8);
        Same(Epoch<float>(windows.Split(0.5, shuffle: false).Validation, device), 12, 13);

        using var jagged = new ArraySource().AddRows("x", new float[][] { [0, 1], [2, 3], [4, 5] });
        Same(Epoch<float>(new WindowSource(jagged, 2), device), 0, 1, 2, 3, 2, 3, 4, 5);
    }

    // test_weighted_sampling.py and derived_sources_test.c expect the same rows.
    public static void SplitsAndDrawsAreThoseThatPythonAndCGet(string device)
    {
        using var source = new ArraySource().Add("x", Ramp(10));
        var (training, validation) = source.Split(0.3, seed: 5);
        Same(validation.Indices, 6, 8, 9);
        double[] weights = [0, 1, 2, 3, 4, 5, 6];
        using var feeder = new Feeder(training, seed: 7, device: device, weights: weights, numSamples: 8);
        Holds<float>(feeder.Single()["x"], 7, 4, 5, 2, 4, 7, 4, 7);
        using var distinct = new Feeder(training, seed: 7, weights: weights, numSamples: 4, replacement: false);
        Holds<float>(distinct.Single()["x"], 5, 7, 2, 4);
        Throws<ShapeException>(() => new Feeder(source, weights: weights), "7 weights");
        Throws<InvalidArgumentException>(() => source.Split(1), "a fraction");
    }

    public static void AnIndexedSourceIsAskedForRowsAndItsExceptionArrivesThroughAPart(string device)
    {
        using var source = new IndexedSource([new TensorSpec("x", [], DType.Int64)], 8, (rows, slot) =>
        {
            if (rows.IndexOf(7) >= 0) throw new TimeoutException("row 7");
            rows.CopyTo(slot.GetSpan<long>("x"));
        });
        var (training, validation) = source.Split(0.4, shuffle: false);
        source.Dispose();
        Collect();
        Same(Epoch<long>(training, device), 0, 1, 2, 3, 4);
        Throws<TimeoutException>(() => Epoch<long>(validation, device), "row 7");
    }

    public static void ADataTablesColumnsAreReadOrNamed(string device)
    {
        using var table = new DataTable();
        DataColumn price = table.Columns.Add("price", typeof(decimal));
        DataColumn count = table.Columns.Add("count", typeof(short));
        DataColumn sold = table.Columns.Add("sold", typeof(bool)), gap = table.Columns.Add("gap", typeof(double));
        DataColumn note = table.Columns.Add("note");
        table.Rows.Add(1.5m, 2, true, 0.0, "1");
        table.Rows.Add(9m, 9, true, 0.0, "9");
        table.Rows.Add(3m, -4, false, null, "2");
        table.AcceptChanges();
        table.Rows[1].Delete();

        using var source = new ArraySource().AddColumns("x", sold, price).AddColumn("n", count).AddColumn("s", sold);
        Throws<DTypeException>(() => source.AddColumn("y", note), "'note' is String");
        Throws<InvalidArgumentException>(() => source.AddColumns("y", price, gap), "'gap' lacks a value in row 1");
        Throws<ShapeException>(() => source.AddColumns("y"), "one or more");
        Same(source.Streams().Select(stream => stream.Name), "x", "n", "s");
        Same(Epoch<float>(source, device), 1, 1.5f, 0, 3);
        Same(Epoch<long>(source, device, "n"), 2, -4);
        Same(Epoch<bool>(source, device, "s"), true, false);
    }

    public static void SourcesAndFeedersDescribeThemselves()
    {
        var source = new ArraySource().Add("x", Ramp(6), 3, 2);
        using var feeder = new Feeder(source, 2, shuffle: true);
        source.Dispose();
        Same([$"{feeder}", $"{source}"],
            "Feeder(ArraySource(3 rows, x: float32 (batch, 2)), batches of 2, shuffled, cpu)", "ArraySource(disposed)");
    }
}
