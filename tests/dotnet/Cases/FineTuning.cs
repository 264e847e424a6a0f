namespace Headrace.Tests;

// Puts a loss on an imported classifier's "logits", and prints it for one AdamW step on each batch. A batch is a
// safetensors file of the classifier's inputs and "label".
internal static class FineTuning
{
    public static void Run(string device, string path, double lr, IEnumerable<string> batches)
    {
        using var imported = Model.Load(path);
        using var g = new Graph();
        var inputs = imported.Inputs().ToDictionary(
            input => input.Name, input => g.Input(input.Name, [.. input.Shape], input.DType));
        Value logits = g.Include(imported, inputs, ["logits"])["logits"];
        g.Output("loss", g.CrossEntropy(logits, g.Input("label", ["batch"], DType.Int64)));
        using var model = new Model(g, device);
        using var trainer = new Trainer(model, new AdamW(lr));
        foreach (string file in batches)
        {
            using var batch = Tensor.ReadSafetensors(file);
            using var results = trainer.Step(batch, "loss");
            Console.WriteLine(FormattableString.Invariant($"{results["loss"].Item<float>():R}"));
        }
    }
}
