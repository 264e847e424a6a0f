namespace Headrace.Tests;

internal static class RecipeCases
{
    public static void EachScheduleGivesItsRates()
    {
        double[] Rates(Schedule schedule)
        {
            using var trainer = new Trainer(Classifier("cpu"), new Sgd(1), schedule: schedule);
            using var feeder = new Feeder(Labelled(2), batchSize: 2);
            return [.. Enumerable.Range(0, 4).Select(_ =>
            {
                double lr = Math.Round(trainer.Lr, 9);
                trainer.Step(feeder.First());
                if (schedule is PlateauSchedule) trainer.ReportMetric(1, "max");
                return lr;
            })];
        }
        Same(Rates(new ConstantSchedule(2)), 0.5, 1, 1, 1);
        Same(Rates(new CosineSchedule(3)), 1, 0.75, 0.25, 0);
        Same(Rates(new LinearSchedule(3, WarmupSteps: 1, MinLr: 0.5)), 1, 1, 0.75, 0.5);
        Same(Rates(new StepSchedule(2)), 1, 1, 0.1, 0.1);
        Same(Rates(new MultiStepSchedule([1, 3], Gamma: 0.5)), 1, 0.5, 0.5, 0.25);
        Same(Rates(new OneCycleSchedule(4, PctStart: 0.5, DivFactor: 5, FinalDivFactor: 2)), 0.2, 1, 0.55, 0.1);
        Same(Rates(new PlateauSchedule(Factor: 0.5, Patience: 0)), 1, 1, 0.5, 0.25);
    }

    public static void OwnGradientsAreAccumulatedScaledAndAveraged(string device)
    {
        foreach (Optimizer optimizer in new Optimizer[] { new Adagrad(1), new RmsProp(0.5, Alpha: 0.75) })
        {
            using Model model = Classifier(device);
            model.LoadParameters(Named("head.bias", Tensor.Zeros([2])), strict: false);
            using var trainer = new Trainer(
                model, optimizer, paramGroups: [new(["*.bias"], LrScale: 2)], accumulate: 2, emaDecay: 0.75);
            float[] gradient = [4, -4];
            trainer.ApplyGradients(Named("head.bias", Tensor.Borrow(gradient)));
            Holds(model.Parameters()["head.bias"], 0f, 0f);
            trainer.ApplyGradients(Named("head.bias", Tensor.Borrow(gradient)));
            Holds(model.Parameters()["head.bias"], -2f, 2f);
            Holds(trainer.EmaModel().Parameters()["head.bias"], -0.5f, 0.5f);
            That(trainer.ToString().Contains("Patterns = [*.bias]") && trainer.ToString().Contains("Steps = 2"));
        }
    }

    public static void AFitStopsEarlyKeepsTheBestAndSavesItsHistory(string device)
    {
        using var file = new TemporaryFile([]);
        using var feeder = new Feeder(Labelled(8), batchSize: 4, device: device);
        using var trainer = new Trainer(Classifier(device), new Sgd(0.5));
        trainer.Metadata = new Dictionary<string, string> { ["run"] = "größe" };
        // The loss falls, so by "max" the first epoch stays the best.
        double[] losses = trainer.Fit(feeder, 50, validation: feeder, mode: "max", patience: 2, checkpoint: file.Name);
        That(losses.Length == 3 && trainer.BestEpoch == 0);
        That(trainer.Model.Evaluate(feeder)["loss"] == trainer.History[0]["val_loss"]);

        using var resumed = new Trainer(Classifier(device), new Sgd(0.5));
        resumed.Load(file.Name, feeder);
        Same(resumed.History.Select(epoch => epoch["loss"]), losses);
        That(resumed.Metadata["run"] == "größe");
        That(resumed.Fit(feeder, 47, validation: feeder, mode: "max", patience: 2).Length == 0);
        Same(Weights(resumed.Model), Weights(trainer.Model));
    }

    public static void MistakesAreNamed()
    {
        using Model model = Classifier("cpu");
        using var feeder = new Feeder(Labelled(4), batchSize: 2);
        Throws<UnknownNameException>(() => _ = new Trainer(model, new Sgd(), paramGroups: [new(["n*"])]), "'n*'");
        Throws<InvalidArgumentException>(
            () => _ = new Trainer(model, new Sgd(), schedule: new CosineSchedule(5, 9)), "warmup_steps is 9");
        Throws<InvalidArgumentException>(() => new Trainer(model, new Sgd()).Fit(feeder, patience: 2), "validation");
    }
}
