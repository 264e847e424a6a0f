// The twin of ../../programs/predict_loop.c. With "token", each request can be cancelled.
using System.Diagnostics;
using System.Globalization;
using System.Text.Json.Nodes;
using Headrace;

if (args is not [string path, _, _, .. var rest])
{
    Console.Error.WriteLine("usage: PredictLoop MODEL INPUT_LENGTH SECONDS [token]");
    return 2;
}

using var model = Model.Load(path);
using var predictor = new Predictor(model);
using var source = new CancellationTokenSource();
CancellationToken token = rest is ["token"] ? source.Token : default;
float[] x = [.. Enumerable.Repeat(0.5f, int.Parse(args[1], CultureInfo.InvariantCulture))], y = new float[1];
double seconds = double.Parse(args[2], CultureInfo.InvariantCulture);

while (Console.ReadLine() is not null)
{
    var (rate, bytes) = Measure();
    Console.WriteLine(
        new JsonObject { ["calls_per_second"] = rate, ["answer"] = y[0], ["managed_bytes"] = bytes }.ToJsonString());
}
return 0;

(double Rate, long Bytes) Measure()
{
    long calls = 0, allocated = GC.GetAllocatedBytesForCurrentThread(), start = Stopwatch.GetTimestamp();
    double elapsed;
    do
    {
        for (int i = 0; i < 100; i++, calls++) predictor.Run(x, y, cancellationToken: token);
    }
    while ((elapsed = Stopwatch.GetElapsedTime(start).TotalSeconds) < seconds);
    return (calls / elapsed, GC.GetAllocatedBytesForCurrentThread() - allocated);
}
