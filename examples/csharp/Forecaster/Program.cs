// Forecasts a column of a CSV file from the recent rows of that column and of any others.
using System.Data;
using System.Globalization;
using Headrace;
using Microsoft.VisualBasic.FileIO;

const int Length = 48, Horizon = 12;

CultureInfo.CurrentCulture = CultureInfo.InvariantCulture;
(string[] words, string device) = args is [.. var rest, "--device", var name] ? (rest, name) : (args, "cpu");
bool decimalComma = words.Contains("--decimal-comma");
words = [.. words.Where(word => word != "--decimal-comma")];
if (words is not [var path, _, ..])
{
    Console.Error.WriteLine("usage: Forecaster FILE.csv COLUMN [MORE COLUMNS] [--decimal-comma] [--device NAME]");
    return 2;
}

try
{
    using DataTable table = ReadCsv(path, words[1..], decimalComma);
    DataColumn[] columns = [.. table.Columns.Cast<DataColumn>()];
    using var series = new ArraySource().AddColumns("past", columns).AddColumn("future", columns[0]);
    using var windows = new WindowSource(series, Length, Horizon, targets: ["future"]);

    // In order of time: train on the oldest windows, stop by the next ones, and test on the newest.
    var (older, test) = windows.Split(0.15, shuffle: false);
    var (training, validation) = older.Split(0.15, shuffle: false);
    Console.WriteLine($"windows: {training.RowCount} to train, {validation.RowCount} to stop, {test.RowCount} to test");
    using var trainingFeeder = new Feeder(training, batchSize: 32, shuffle: true, device: device);
    using var validationFeeder = new Feeder(validation, batchSize: 256, device: device);
    using var testFeeder = new Feeder(test, batchSize: 256, device: device);

    using Model model = CreateModel(columns.Length, device);
    using var trainer = new Trainer(model, new Adam(Lr: 0.003));
    double[] losses = trainer.Fit(trainingFeeder, epochs: 100, validation: validationFeeder, patience: 5);
    Console.WriteLine($"stopped after {losses.Length} epochs, and kept epoch {trainer.BestEpoch + 1}");

    var errors = trainer.Evaluate(testFeeder, ["loss", "naive_loss"]);
    Console.WriteLine($"RMS error of repeating the last value: {Math.Sqrt(errors["naive_loss"]):G4}");
    Console.WriteLine($"RMS error of the model: {Math.Sqrt(errors["loss"]):G4}");

    float[] latest = [.. table.AsEnumerable().TakeLast(Length).SelectMany(row => row.ItemArray.Cast<float>())];
    using var past = Tensor.Borrow(latest, 1, Length, columns.Length);
    using var results = model.Run(new Dictionary<string, Tensor> { ["past"] = past }, ["forecast"]);
    Console.WriteLine($"the next {Horizon} values: {string.Join(" ", results.ToArray<float>("forecast"))}");
    return 0;
}
catch (Exception error) when (error is HeadraceException or IOException or UnauthorizedAccessException
    or InvalidDataException or MalformedLineException)
{
    Console.Error.WriteLine(error.Message);
    return 1;
}

// Each window is standardized by its own mean and deviation, so a series may have any scale, and may drift.
static Model CreateModel(int columns, string device)
{
    using var g = new Graph();
    var past = g.Input("past", ["batch", Length, columns]);
    var future = g.Input("future", ["batch", Horizon]);
    Value Target(Value step) => g.Slice(step, axis: 1, stop: 1);

    var mean = g.Mean(past, axis: 1);
    var centered = past - g.Unsqueeze(mean, 1);
    var deviation = g.Sqrt(g.Mean(centered * centered, axis: 1) + 1e-12);
    var (_, (h, _)) = g.Lstm(centered / g.Unsqueeze(deviation, 1), 32);
    var forecast = g.Dense(g.Squeeze(h, 0), Horizon) * Target(deviation) + Target(mean);
    g.Output("forecast", forecast);
    g.Output("loss", g.MseLoss(forecast, future));

    var change = future - Target(g.Squeeze(g.Slice(past, axis: 1, start: -1), 1));
    g.Output("naive_loss", g.Mean(change * change));
    return new Model(g, device);
}

// The named columns of a file whose first line is a header, and whose rows are in order of time. Where decimals have a
// comma, spreadsheets put semicolons between the fields.
static DataTable ReadCsv(string path, string[] names, bool decimalComma)
{
    const string Hint = "if the file has semicolons and decimal commas, pass --decimal-comma";
    var format = new NumberFormatInfo { NumberDecimalSeparator = decimalComma ? "," : "." };
    using var csv = new TextFieldParser(path) { Delimiters = [decimalComma ? ";" : ","] };
    string[] header = csv.ReadFields() ?? [];
    int[] places = [.. names.Distinct().Select(name => Array.IndexOf(header, name) is int place and >= 0 ? place
        : throw new InvalidDataException($"{path} has no column '{name}'; it has: {string.Join(", ", header)}; {Hint}"))];
    var table = new DataTable();
    foreach (int place in places) table.Columns.Add(header[place], typeof(float));
    for (int row = 2; csv.ReadFields() is string[] fields; row++)
    {
        if (fields.All(string.IsNullOrEmpty)) continue;
        // Separators of thousands are refused, or "50,13" would pass for 5013.
        table.Rows.Add([.. places.Select(place => fields.ElementAtOrDefault(place) is var cell
            && float.TryParse(cell, NumberStyles.Float, format, out float value) && float.IsFinite(value) ? value
                : throw new InvalidDataException($"row {row} has '{cell}' for '{header[place]}', which is no plain number"))]);
    }
    return table;
}
