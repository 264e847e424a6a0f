using Headrace.Interop;

namespace Headrace.Tests;

internal static class TrainingCases
{
    public static void FitLearnsAndReportsEachEpoch(string device)
    {
        using var trainer = new Trainer(Classifier(device), new Sgd(0.5, Momentum: 0.5));
        using var feeder = new Feeder(Labelled(16), batchSize: 8, device: device);
        List<TrainingProgress> reports = [];
        double[] losses = trainer.Fit(feeder, epochs: 4, new Listener(reports.Add));
        Same(reports.Where(report => report.EpochFinished).Select(report => report.Loss), losses);
        That(reports[^1].Samples == 64 && trainer.Evaluate(feeder)["loss"] < losses[0]);
    }

    public static void ACancelledFitKeepsItsSteps()
    {
        using Model cancelled = Classifier("cpu"), finished = Classifier("cpu");
        using var stop = new CancellationTokenSource();
        var listener = new Listener(report => { if (report.EpochFinished) stop.Cancel(); });
        Throws<OperationCanceledException>(
            () => new Trainer(cancelled, new AdamW()).Fit(new Feeder(Labelled(200)), 1000, listener, stop.Token));
        new Trainer(finished, new AdamW()).Fit(new Feeder(Labelled(200)));
        Same(Weights(cancelled), Weights(finished));
    }

    public static void AStepFollowsTheGradientOfUnfrozenParameters(string device)
    {
        using var model = Classifier(device);
        using var trainer = new Trainer(model, new Sgd(0.1), parameters: ["head.bias"]) { Lr = 1 };
        Batch batch = new Feeder(Labelled(3)).First();
        float[] before = Weights(model), gradient = model.Gradients(batch)["head.bias"].ToArray<float>();
        float loss = model.Run(batch)["loss"].Item<float>();
        That(trainer.Step(batch, "loss")["loss"].Item<float>() == loss);
        Same(Weights(model), [.. before[..4], before[4] - gradient[0], before[5] - gradient[1]]);
    }

    public static void ModelsReadAndWriteTheCallersArrays(string device)
    {
        using var model = Classifier(device);
        model.LoadParameters(Named("head.weight", Tensor.Borrow(new double[,] { { 0, 1 }, { 1, 0 } })), strict: false);
        model.LoadParameters(Named("head.bias", Tensor.Zeros([2])), strict: false);
        float[] x = new float[2], logits = new float[2];
        var (inputs, into) = (Named("x", Tensor.Borrow(x, 1, 2)), Named("logits", Tensor.Borrow(logits, 1, 2)));
        x[0] = 5;
        model.Run(inputs, ["logits"], into).Wait();
        Same(logits, 0, 5);
        using BoundCall call = model.Bind(inputs, into);
        x[1] = 7;
        call.Run();
        Same(logits, 7, 5);
    }

    public static void ClippingBoundsTheUpdate(string device)
    {
        using var model = Classifier(device);
        using var trainer = new Trainer(model, new Sgd(1), clipGradNorm: 0.01);
        float[] before = Weights(model);
        trainer.Step(new Feeder(Labelled(3)).First());
        double moved = Math.Sqrt(Weights(model).Zip(before, (a, b) => Math.Pow(a - b, 2)).Sum());
        That(Math.Abs(moved - 0.01) < 1e-6);
    }

    public static void ThreadsShareOneModel(string device)
    {
        using var model = Classifier(device);
        float[] Logits(int row) =>
            model.Run(Named("x", Tensor.Borrow(new float[] { row, 1 }, 1, 2)), ["logits"])["logits"].ToArray<float>();
        float[] alone = [.. Enumerable.Range(0, 40).SelectMany(Logits)];
        Same(Enumerable.Range(0, 40).AsParallel().AsOrdered().WithDegreeOfParallelism(4).SelectMany(Logits), alone);
    }

    public static void AMissingGpuIsNamed() => Throws<DeviceException>(() => Classifier("cuda:99"), "cuda:99");

    public static void ABadBatchLeavesTheModelUnchanged(string device)
    {
        using var model = Classifier(device);
        using var trainer = new Trainer(model, new Adam());
        float[] before = Weights(model);
        void Step(Tensor x, long y) =>
            trainer.Step(new Dictionary<string, Tensor> { ["x"] = x, ["y"] = Tensor.Copy([y]) }, "loss").Wait();

        Throws<ShapeException>(() => Step(Tensor.Zeros([1, 3]), 0), "(1, 3)");
        Throws<DTypeException>(() => Step(Tensor.Zeros([1, 2], DType.Int32), 0), "int32");
        Throws<OutOfRangeException>(() => Step(Tensor.Zeros([1, 2]), 77), "77");
        Throws<UnknownNameException>(() => trainer.Step(Named("x", Tensor.Zeros([1, 2]))), "'y'");
        Throws<ArgumentNullException>(() => Step(null!, 0), "'x'");
        Same(Weights(model), before);
        trainer.Dispose();
        Throws<ObjectDisposedException>(() => Step(Tensor.Zeros([1, 2]), 0));
    }

    public static unsafe void OptimizersHaveTheCoresDefaults()
    {
        foreach (Optimizer optimizer in new Optimizer[] { new Sgd(), new Adam(), new AdamW() })
        {
            hr_optimizer actual = optimizer.ToNative(), expected;
            Native.hr_optimizer_init(&expected, (ulong)sizeof(hr_optimizer), actual.kind);
            That(actual.Equals(expected), $"the core's defaults in {optimizer}");
        }
    }

    private sealed class Listener(Action<TrainingProgress> listen) : IProgress<TrainingProgress>
    {
        public void Report(TrainingProgress value) => listen(value);
    }
}
