// Trains a forecaster on series of different lengths, then serves it one reading at a time from several threads.
using System.Globalization;
using Headrace;

const int Threads = 4, HeldOutOneIn = 10;
const string Usage = """
    usage: Forecaster [FILE] [--epochs N] [--device NAME]
    FILE is a .ctf file with the streams "features" and "target", or else has one series a line,
    whose last number is the one to forecast.
    """;

CultureInfo.CurrentCulture = CultureInfo.InvariantCulture;
(string? path, int epochs, string device) = (null, 20, "cpu");
for (string[] rest = args; rest.Length > 0;)
{
    switch (rest)
    {
        case ["--epochs", var count, ..] when int.TryParse(count, out epochs) && epochs > 0: rest = rest[2..]; break;
        case ["--device", var name, ..]: (device, rest) = (name, rest[2..]); break;
        case [[not '-', ..] file, ..] when path is null: (path, rest) = (file, rest[1..]); break;
        default: Console.Error.WriteLine(Usage); return 2;
    }
}

try
{
    if (path is null) Console.WriteLine("No file was given, so the series are synthetic: noisy waves.");
    Series[] all = path is null ? Series.Synthesize(2000) : Series.Load(path);
    int heldOut = all.Length / HeldOutOneIn;
    if (heldOut == 0) throw new InvalidDataException($"{path} has {all.Length} series, but needs {HeldOutOneIn}");
    Series[] training = all[..^heldOut], test = all[^heldOut..];
    Console.WriteLine($"training on {training.Length} series, and holding out the last {test.Length}");

    using var model = Network.Create(training, device);
    using var trainer = new Trainer(model, new Adam(Lr: 0.01), clipGradNorm: 1);
    using var source = Network.Source(training);
    using var feeder = new Feeder(source, batchSize: 32, shuffle: true, device: device);
    for (int epoch = 1; epoch <= epochs; epoch++)
    {
        Console.WriteLine($"epoch {epoch} loss {trainer.Fit(feeder)[0]:F4}");
        trainer.Lr *= Math.Pow(0.1, 1.0 / epochs);
    }

    var served = new float[test.Length];
    Parallel.For(0, test.Length, new ParallelOptions { MaxDegreeOfParallelism = Threads }, index =>
    {
        using var live = new LiveSeries(model);
        foreach (float reading in test[index].Readings) served[index] = live.Advance(reading);
    });

    using var testSource = Network.Source(test);
    using var testFeeder = new Feeder(testSource, batchSize: 256, device: device);
    var batched = new List<float>();
    foreach (var batch in testFeeder)
    {
        using var results = model.Run(batch, ["forecast"]);
        batched.AddRange(results["forecast"].ToArray<float>());
    }

    double Error(IEnumerable<float> forecasts) =>
        Math.Sqrt(forecasts.Zip(test, (forecast, series) => Math.Pow(forecast - series.Target, 2)).Average());
    float mean = training.Average(series => series.Target);
    Console.WriteLine($"RMS error of the mean target: {Error(test.Select(_ => mean)):G4}");
    Console.WriteLine($"RMS error of the last reading: {Error(test.Select(series => series.Readings[^1])):G4}");
    Console.WriteLine($"RMS error served step by step: {Error(served):G4}");
    Console.WriteLine($"largest difference from batches: {served.Zip(batched, (a, b) => Math.Abs(a - b)).Max():G2}");
    return 0;
}
catch (Exception error) when (
    error is HeadraceException or IOException or InvalidDataException or UnauthorizedAccessException)
{
    Console.Error.WriteLine(error.Message);
    return 1;
}
