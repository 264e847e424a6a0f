// The scenarios that need a process of their own, and only .NET 10.
using System.Text.Json.Nodes;
using Headrace;
using Headrace.Tests;

string device = args.ElementAtOrDefault(1) ?? "cpu";
if (args[0] == "loop") Loop(int.Parse(args[2]));
else if (args[0] == "parity") Parity(args[2], args[3]);
else if (args[0] == "rank") GroupCases.Rank(args[2], args[3], args[4]);
else if (args[0] == "stuck") SafeguardCases.WaitForAStuckRank(cancel: args[2] == "cancel");
else if (args[0] == "export") Exports.TrainAndSave(device, folder: args[2]);
else if (args[0] == "tune") FineTuning.Run(device, args[2], JsonNode.Parse(args[3])!.GetValue<double>(), args[4..]);
else if (args[0] == "surface") Console.WriteLine(Surface.Describe());
else if (args[0] == "facts") SurfaceFacts.Print(space: args[2]);
else if (args[0] == "ops") OpCalls.Replay(folder: args[2]);
else if (args[0] == "aot") AotAnalysis.Print(assemblyName: args[2]);
else Scenarios.Run(args);

void Loop(int steps)
{
    using var trainer = new Trainer(Classifier(device, features: 256), new Sgd(0.01));
    using var feeder = new Feeder(Labelled(1600, features: 256), batchSize: 16, shuffle: true, device: device);
    long Native() => new[] { "cpu", device }.Select(Runtime.MemoryStats).Sum(s => s.BytesInUse + s.BytesCached);

    foreach (var batch in feeder) trainer.Step(batch);
    var (native, resident, managed) = (Native(), Environment.WorkingSet, GC.GetTotalAllocatedBytes(precise: true));
    for (int epoch = 0; epoch < steps / 100; epoch++)
    {
        foreach (var batch in feeder) trainer.Step(batch);
    }
    Console.WriteLine(new JsonObject
    {
        ["resident_growth"] = Environment.WorkingSet - resident,
        ["managed_bytes_per_step"] = (GC.GetTotalAllocatedBytes(precise: true) - managed) / steps,
        ["full_collections"] = GC.CollectionCount(2),
        ["native_growth"] = Native() - native,
    });
}

// The twin of tests/parity/short_training.c.
void Parity(string features, string labels)
{
    using var source = new ArraySource().AddFile("x", features).AddFile("y", labels);
    using var feeder = new Feeder(source, batchSize: 16, shuffle: true, seed: 7, device);
    using var model = Classifier(device, features: 5);
    using var trainer = new Trainer(model, new Adam(0.01));
    static void Print(Tensor tensor) =>
        Console.WriteLine(string.Join(' ', tensor.ToArray<float>().Select(BitConverter.SingleToUInt32Bits)));

    for (int epoch = 0; epoch < 2; epoch++)
    {
        foreach (var batch in feeder)
        {
            Print(batch["x"]);
            trainer.Step(batch);
        }
    }
    foreach (Tensor parameter in model.Parameters().Values) Print(parameter);
}
