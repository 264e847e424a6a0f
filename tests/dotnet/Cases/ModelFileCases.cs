namespace Headrace.Tests;

internal static class ModelFileCases
{
    public static void ATrainedModelComesBackOnTheCpu(string device)
    {
        using var file = new TemporaryFile([]);
        using var model = Classifier(device);
        using var trainer = new Trainer(model, new Sgd(0.1));
        using var feeder = new Feeder(Labelled(8), batchSize: 4, device: device);
        trainer.Fit(feeder, 2);
        model.Save(file.Name, ["logits"]);
        using var loaded = Model.Load(file.Name);
        That(loaded.Device == "cpu");
        Same(loaded.Inputs().Select(input => input.Name), "x");
        Same(Weights(loaded), Weights(model));
        using var other = Classifier(device);
        other.LoadParameters(file.Name);
        Same(Weights(other), Weights(model));
    }

    public static void PlainTensorsAreWrittenAndRead()
    {
        using var file = new TemporaryFile([]);
        Tensor.WriteSafetensors(file.Name, Named("head.bias", Tensor.Copy<double>([3, 4], 2)));
        Holds<double>(Tensor.ReadSafetensors(file.Name)["head.bias"], 3, 4);
        using var model = Classifier("cpu");
        Throws<UnknownNameException>(() => model.LoadParameters(file.Name), "missing: 'head.weight'");
        model.LoadParameters(file.Name, strict: false);
        Holds<float>(model.Parameters()["head.bias"], 3, 4);
    }

    public static void OtherFilesAreNamed()
    {
        using var page = new TemporaryFile("<!DOCTYPE html>"u8);
        Throws<DataFormatException>(() => Model.Load(page.Name), "web page");
    }

    public static void APartOfAModelIsIncluded(string device)
    {
        using var source = Classifier(device);
        using var g = new Graph();
        var inputs = new Dictionary<string, Value> { ["x"] = g.Input("x", [1, 2]) };
        Throws<UnknownNameException>(() => g.Include(source, inputs), "'y'");
        var first = g.Include(source, inputs, ["head"], prefix: "old.")["head"];
        var second = g.Include(source, inputs, ["logits"], prefix: "old.", reuse: true)["logits"];
        g.Output("twice", first + second);
        using var model = new Model(g, device);
        Same(model.Parameters().Keys, "old.head.weight", "old.head.bias");
        var x = Named("x", Tensor.Copy<float>([1, 2], 1, 2));
        float[] logits = source.Run(x, ["logits"])["logits"].ToArray<float>();
        Holds(model.Run(x)["twice"], [.. logits.Select(logit => 2 * logit)]);
    }
}
