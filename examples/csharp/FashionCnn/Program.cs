// Trains a small convolutional network on Fashion-MNIST's IDX files, gzipped or not.
using System.Diagnostics;
using System.Globalization;
using Headrace;

const double FirstLr = 2e-3;

CultureInfo.CurrentCulture = CultureInfo.InvariantCulture;
int epochs = 5;
if (args.Length is < 1 or > 3 || (args.Length > 1 && !(int.TryParse(args[1], out epochs) && epochs > 0)))
{
    Console.Error.WriteLine("usage: FashionCnn FOLDER [EPOCHS] [DEVICE]");
    return 2;
}
string device = args.Length > 2 ? args[2] : "cpu";

try
{
    using var trainingSet = Fashion.Load(args[0], "train");
    using var testSet = Fashion.Load(args[0], "t10k");
    using var graph = Network();
    using var model = new Model(graph, device, seed: 0);
    using var trainer = new Trainer(model, new Adam(Lr: FirstLr));

    using var feeder = new Feeder(trainingSet, batchSize: 64, shuffle: true, seed: 0, device: device);
    var clock = Stopwatch.StartNew();
    for (int epoch = 0; epoch < epochs; epoch++)
    {
        trainer.Lr = FirstLr * (epochs - epoch) / epochs;
        Console.WriteLine($"epoch {epoch + 1} loss {trainer.Fit(feeder)[0]:F4}");
    }
    double? samplesPerSecond = epochs * trainingSet.RowCount / clock.Elapsed.TotalSeconds;

    using var testFeeder = new Feeder(testSet, batchSize: 64, device: device);
    Console.WriteLine($"test accuracy {trainer.Evaluate(testFeeder, ["accuracy"])["accuracy"]:F4}");
    Console.WriteLine($"{samplesPerSecond:F0} samples/s");
    return 0;
}
catch (Exception error) when (error is HeadraceException or IOException)
{
    Console.Error.WriteLine(error.Message);
    return 1;
}

static Graph Network()
{
    var g = new Graph();
    var image = g.Input("image", ["batch", 28, 28], DType.UInt8);
    var label = g.Input("label", ["batch"], DType.UInt8);
    var x = g.Cast(g.Unsqueeze(image, 1), DType.Float32) * (1.0 / 256);
    foreach (var (stage, channels) in new[] { (1, 32), (2, 64) })
    {
        x = g.Conv2d(x, channels, 3, padding: 1, bias: false, name: $"conv{stage}");
        x = g.Relu(g.BatchNorm(g.MaxPool2d(x, 2), name: $"norm{stage}"));
    }
    var hidden = g.Dense(g.Dropout(g.Flatten(x), 0.2), 128, activation: "relu", name: "hidden");
    var logits = g.Dense(hidden, 10, name: "head");
    g.Output("logits", logits);
    g.Output("loss", g.CrossEntropy(logits, label));
    g.Output("accuracy", g.Accuracy(logits, label));
    return g;
}
