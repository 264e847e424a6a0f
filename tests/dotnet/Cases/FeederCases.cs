#if NET
using System.Text.Json;
#endif

namespace Headrace.Tests;

internal static class FeederCases
{
    public static void BucketingPutsLikeLengthsTogether(string device)
    {
        float[][] sequences = [Ramp(5), Ramp(1), Ramp(6), Ramp(2)];
        using var feeder = new Feeder(
            new ArraySource().AddSequences("x", sequences), batchSize: 2, device: device, bucketBatches: 2);
        Same(feeder.Select(batch => batch["x_lengths"].ToArray<long>().Sum()).Order(), 3, 11);
    }

    public static void HeldBatchesAndTensorsStayValid(string device)
    {
        using var feeder = new Feeder(new ArraySource().Add("x", Ramp(42)), batchSize: 16, device: device, prefetch: 1);
        List<Batch> listed = feeder.ToList(), added = [];
        List<Tensor> tensors = [];
        foreach (var batch in feeder) added.Add(batch);
        foreach (var batch in feeder) tensors.Add(batch["x"]);
        Tensor orphan = feeder.Last()["x"];
        Collect();
        That(feeder.Count() == feeder.Count);
        feeder.Dispose();

        Same(listed.Select(batch => batch["x"].Length), 16, 16, 10);
        Same(listed.Concat(added).SelectMany(batch => batch["x"].ToArray<float>()), [.. Ramp(42), .. Ramp(42)]);
        Same(tensors.SelectMany(tensor => tensor.ToArray<float>()), Ramp(42));
        Holds(orphan, Ramp(42)[32..]);
        listed[0].Dispose();
        Throws<ObjectDisposedException>(() => _ = listed[0]["x"]);
    }

    public static void StaleViewsAndPassesThrow()
    {
        using var feeder = new Feeder(Labelled(8), batchSize: 2);
        using var pass = feeder.GetEnumerator();
        Throws<ObjectDisposedException>(() =>
        {
            pass.MoveNext();
            var view = pass.Current;
            pass.MoveNext();
            _ = view["x"];
        }, "moved on");
        feeder.First();
        Throws<StateException>(() => pass.MoveNext());
    }

    public static void UndisposedTensorsDoNotPileUp()
    {
        using var feeder = new Feeder(Labelled(64, features: 1 << 14), batchSize: 16);
        long before = Runtime.MemoryStats().BytesInUse, most = 0;
        for (int epoch = 0; epoch < 250; epoch++)
        {
            foreach (var batch in feeder) _ = batch["y"];
            most = Math.Max(most, Runtime.MemoryStats().BytesInUse - before);
        }
        That(most < 1 << 29, $"under half of the GiB that went by to be held at once, not {most} bytes");
    }

    public static void ASavedStateResumes()
    {
        Feeder Make() => new(new ArraySource().Add("x", Ramp(20)), batchSize: 4, shuffle: true, seed: 3);
        float[] Values(IEnumerable<Batch> batches) => [.. batches.SelectMany(batch => batch["x"].ToArray<float>())];
        using Feeder whole = Make(), stopped = Make(), resumed = Make();
        whole.SetEpoch(2);
        stopped.SetEpoch(2);
        float[] head = Values(stopped.Take(2));
        FeederState state = stopped.StateDict();
#if NET
        state = JsonSerializer.Deserialize<FeederState>(JsonSerializer.Serialize(state))!;
#endif
        resumed.LoadStateDict(state);
        Same([.. head, .. Values(resumed)], Values(whole));
        That(whole.Stats().Rows >= 20);
    }

    public static void OptionsReachTheCore(string device)
    {
        using var source = new ArraySource().Add("x", Ramp(129));
        Same([new Feeder(source, worldSize: 2).Count(), new Feeder(source, rank: 1, worldSize: 2).Count()], 2, 2);
        That(new Feeder(source, rank: 1, worldSize: 2, padShards: false).Count == 1);
        That(new Feeder(source, dropLast: true).Count == 2);
        Same(new Feeder(source, 2, chunkLength: 5).First()["x"].Shape, 2, 5);
        Dictionary<string, Conversion> convert = new() { ["x"] = new(DType.Int32, Scale: 2, Offset: 1) };
        Holds(new Feeder(source, 3, device: device, convert: convert).First()["x"], 1, 3, 5);
        var sequences = new ArraySource().AddSequences("x", new[] { Ramp(2), Ramp(9), Ramp(1) });
        Same(new Feeder(sequences, maxTokens: 4).Select(batch => batch["x"].Length), 2, 9, 1);
    }

    public static async Task TransfersSurviveCompactionAndRefills(string device)
    {
        using var transferer = new Transferer(device, slots: 1);
        float[] values = Ramp(1000);
        Batch sent = transferer.Submit(Named("x", Tensor.Borrow(values)));
        Collect();
        Array.Clear(values);
        Batch fetched = transferer.Download(sent);
        await fetched.WaitAsync();
        That(fetched.Ready() && fetched["x"].Device == "cpu");
        Holds(fetched["x"], Ramp(1000));

        using Batch slot = transferer.Reserve(new TensorSpec("x", [2]));
        List<Batch> copies = [];
        foreach (float index in Ramp(4))
        {
            using (var lease = slot["x"].Lease<float>()) lease.Span.Fill(index);
            copies.Add(transferer.Submit(slot));
        }
        Same(copies.Select(copy => copy["x"].ToArray<float>()[1]), Ramp(4));
    }
}
