namespace Headrace.Tests;

internal static class CheckpointCases
{
    public static void AResumedRunEndsWithTheSameBits(string device)
    {
        using var file = new TemporaryFile([]);
        Feeder NewFeeder() => new(Labelled(10), batchSize: 4, shuffle: true, device: device);
        using Model whole = Classifier(device), resumed = Classifier(device);
        new Trainer(whole, new Adam(0.1)).Fit(NewFeeder(), epochs: 2);

        using var stopped = new Trainer(Classifier(device), new Adam(0.1));
        using Feeder before = NewFeeder(), after = NewFeeder();
        stopped.Step(before.First());
        stopped.Save(file.Name, before);

        using var trainer = new Trainer(resumed, new Adam());
        trainer.Load(file.Name, after);
        That(trainer.Steps == 1 && trainer.Lr == 0.1);
        trainer.Fit(after, epochs: 2);
        Same(Weights(resumed), Weights(whole));
    }

    public static void AMismatchIsRefused()
    {
        using var file = new TemporaryFile([]);
        new Trainer(Classifier("cpu"), new Adam()).Save(file.Name);
        Throws<InvalidArgumentException>(() => new Trainer(Classifier("cpu"), new Sgd(1)).Load(file.Name), "Adam");
        Throws<ShapeException>(() => new Trainer(Classifier("cpu", 3), new Adam()).Load(file.Name), "head.weight");
    }

    public static void JobsAndOwnScalarsShareAnEventFile()
    {
        DirectoryInfo folder = Directory.CreateDirectory(Path.Join(Path.GetTempPath(), Path.GetRandomFileName()));
        try
        {
            using var trainer = new Trainer(Classifier("cpu"), new Sgd(0.1));
            using var feeder = new Feeder(Labelled(12), batchSize: 2);
            trainer.Fit(feeder, logDir: folder.FullName, metrics: ["logits"], logEvery: 2);
            trainer.Evaluate(feeder, logDir: folder.FullName);
            TensorBoard.LogScalar(folder.FullName, "own/größe", 1.5, trainer.Steps);
            Throws<InvalidArgumentException>(() => trainer.Fit(feeder, metrics: ["logits"]), "need a logDir");

            byte[] events = File.ReadAllBytes(folder.GetFiles().Single().FullName);
            int Count(ReadOnlySpan<byte> bytes, int from = 0) =>
                events.AsSpan(from).IndexOf(bytes) is int at and >= 0 ? 1 + Count(bytes, from + at + 1) : 0;
            Same([Count("train/logits"u8), Count("epoch/loss"u8), Count("evaluate/loss"u8)], 3, 1, 1);
            That(Count([.. "own/größe"u8, 0x15, .. BitConverter.GetBytes(1.5f)]) == 1);
        }
        finally
        {
            folder.Delete(recursive: true);
        }
    }
}
