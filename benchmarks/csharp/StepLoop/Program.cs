// Times the plain C# step loop on Fashion-MNIST after one epoch of warm-up, and prints a line of JSON.
using System.Diagnostics;
using System.Text.Json.Nodes;
using Headrace;

if (args is not [string folder, _, _, string device] ||
    !long.TryParse(args[1], out long batchSize) || !int.TryParse(args[2], out int epochs) || epochs < 1)
{
    Console.Error.WriteLine("usage: StepLoop FOLDER BATCH_SIZE EPOCHS DEVICE");
    return 2;
}

using var source = Fashion.Load(folder, "train");
using var graph = Fashion.Network();
using var model = new Model(graph, device, seed: 0);
using var trainer = new Trainer(model, new Sgd(Lr: 0.1));
using var feeder = new Feeder(source, batchSize, shuffle: true, seed: 0, device);

Train(1);
long bytesBefore = GC.GetTotalAllocatedBytes(precise: true);
long start = Stopwatch.GetTimestamp();
Train(epochs);
TimeSpan elapsed = Stopwatch.GetElapsedTime(start);
double bytes = GC.GetTotalAllocatedBytes(precise: true) - bytesBefore;

Console.WriteLine(new JsonObject
{
    ["samples_per_second"] = epochs * source.RowCount / elapsed.TotalSeconds,
    ["managed_bytes_per_step"] = bytes / (epochs * feeder.Count),
}.ToJsonString());
return 0;

void Train(int count)
{
    for (int epoch = 0; epoch < count; epoch++)
    {
        foreach (var batch in feeder) trainer.Step(batch);
    }
    Runtime.Synchronize(device);
}
