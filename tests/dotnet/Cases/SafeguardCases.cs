namespace Headrace.Tests;

// What must not go wrong in silence.
internal static class SafeguardCases
{
    public static void ANaNIsRefusedOrSkipped(string device)
    {
        using var model = Classifier(device);
        using var trainer = new Trainer(model, new Adam()) { OnNonFinite = "skip" };
        float[] before = Weights(model);
        var batch = new Dictionary<string, Tensor>
        {
            ["x"] = Tensor.Borrow(new[] { 1, float.NaN }, 1, 2),
            ["y"] = Tensor.Copy([0L]),
        };
        trainer.Step(batch);
        That(trainer.SkippedSteps == 1 && trainer.OnNonFinite == "skip");
        trainer.OnNonFinite = "raise";
        Throws<NonFiniteException>(() => trainer.Step(batch, "loss").Wait(), "the loss 'loss'");
        Throws<InvalidArgumentException>(() => trainer.OnNonFinite = "ignore", "'ignore'");
        Same(Weights(model), before);
    }

    public static void APartialLoadListsWhatItLeavesOut(string device)
    {
        using var model = Classifier(device);
        using var file = new TemporaryFile([]);
        var values = new Dictionary<string, Tensor> { ["head.bias"] = Tensor.Zeros([2]), ["ünused"] = Tensor.Zeros([1]) };
        Tensor.WriteSafetensors(file.Name, values);
        model.LoadParameters(values, strict: false, out IncompatibleKeys fromMemory);
        model.LoadParameters(file.Name, strict: false, out IncompatibleKeys fromFile);
        foreach (IncompatibleKeys keys in new[] { fromMemory, fromFile })
        {
            Same(keys.MissingKeys, "head.weight");
            Same(keys.UnexpectedKeys, "ünused");
        }
    }

    // A rank of an MPI job. Rank 1 never begins to fit, and rank 0 gives up by a token or by a timeout.
    internal static void WaitForAStuckRank(bool cancel)
    {
        using var group = Group.Mpi();
        using var trainer = new Trainer(Classifier("cpu"), new Sgd(0.1), group: group);
        if (group.Rank == 1) Thread.Sleep(Timeout.Infinite);
        That(group.Timeout is null);
        using var stop = new CancellationTokenSource();
        if (cancel) stop.CancelAfter(TimeSpan.FromSeconds(1));
        else group.Timeout = TimeSpan.FromSeconds(0.25);
        try
        {
            trainer.Fit(new Feeder(Labelled(4)), cancellationToken: stop.Token);
        }
        catch (Exception error) when (error is OperationCanceledException or StateException)
        {
            Console.WriteLine($"{error.GetType().Name}: {error.Message}");
            Environment.Exit(1);
        }
    }
}
