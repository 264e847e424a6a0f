using System.Diagnostics;
using System.Globalization;
using System.Runtime.InteropServices;
using Headrace;

CultureInfo.CurrentCulture = CultureInfo.InvariantCulture;
int epochs = 10;
if (args.Length is < 1 or > 3 || (args.Length > 1 && !(int.TryParse(args[1], out epochs) && epochs > 0)))
{
    Console.Error.WriteLine("usage: FashionMnist FOLDER [EPOCHS] [PARAMETERS_FILE]");
    return 2;
}

try
{
    using var trainingSet = Fashion.Load(args[0], "train");
    using var testSet = Fashion.Load(args[0], "t10k");
    using var graph = Fashion.Network();
    using var model = new Model(graph, seed: 0);
    using var trainer = new Trainer(model, new Sgd(Lr: 0.1));

    using var feeder = new Feeder(trainingSet, batchSize: 64, shuffle: true, seed: 0);
    var clock = Stopwatch.StartNew();
    for (int epoch = 1; epoch <= epochs; epoch++)
    {
        Console.WriteLine($"epoch {epoch} loss {trainer.Fit(feeder)[0]:F4}");
    }
    double? samplesPerSecond = epochs * trainingSet.RowCount / clock.Elapsed.TotalSeconds;

    using var testFeeder = new Feeder(testSet, batchSize: 1000);
    Console.WriteLine($"test accuracy {trainer.Evaluate(testFeeder, ["accuracy"])["accuracy"]:F4}");
    Console.WriteLine($"{samplesPerSecond:F0} samples/s");

    if (args is [_, _, string parametersFile])
    {
        using var file = File.Create(parametersFile);
        using var parameters = model.Parameters();
        foreach (Tensor parameter in parameters.Values) file.Write(MemoryMarshal.AsBytes(parameter.ToArray<float>()));
    }
    return 0;
}
catch (Exception error) when (error is HeadraceException or IOException)
{
    Console.Error.WriteLine(error.Message);
    return 1;
}
