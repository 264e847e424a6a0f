using System.Runtime.Serialization.Json;
using System.Xml;
using System.Xml.Linq;

namespace Headrace.Tests;

internal static class Fixtures
{
    public static float[] Ramp(int count) => [.. Enumerable.Range(0, count).Select(i => (float)i)];

    public static Dictionary<string, Tensor> Named(string name, Tensor tensor) => new() { [name] = tensor };

    public static Model Classifier(string device, int features = 2)
    {
        using var g = new Graph();
        var logits = g.Dense(g.Input("x", ["batch", features]), 2, name: "head");
        g.Output("logits", logits);
        g.Output("loss", g.CrossEntropy(logits, g.Input("y", ["batch"], DType.Int64)));
        return new Model(g, device);
    }

    // Row i is of class i % 2, which its first feature gives away.
    public static ArraySource Labelled(int rows, int features = 2) => new ArraySource()
        .Add("x", Ramp(rows * features).Select(i => i % (2 * features) == features ? 1f : 0).ToArray(), rows, features)
        .Add("y", Enumerable.Range(0, rows).Select(i => i % 2L).ToArray());

    public static float[] Weights(Model model) => [.. model.Parameters().Values.SelectMany(t => t.ToArray<float>())];

    public static T[] Epoch<T>(Source source, string device, string stream = "x") where T : unmanaged
    {
        using var feeder = new Feeder(source, batchSize: 2, device: device);
        return [.. feeder.SelectMany(batch => batch[stream].ToArray<T>())];
    }

    // An object's members are elements of their names, and an array's are named "item".
    public static XElement ReadJson(string path) =>
        XElement.Load(JsonReaderWriterFactory.CreateJsonReader(File.ReadAllBytes(path), XmlDictionaryReaderQuotas.Max));

    public static void Collect()
    {
        GC.Collect(GC.MaxGeneration, GCCollectionMode.Forced, blocking: true, compacting: true);
        lock (typeof(Fixtures)) GC.WaitForPendingFinalizers();  // Mono wakes only one of two that wait.
    }
}

internal sealed class TemporaryFile : IDisposable
{
    public TemporaryFile(ReadOnlySpan<byte> contents) => File.WriteAllBytes(Name, contents.ToArray());

    public string Name { get; } = Path.GetTempFileName();

    public void Dispose() => File.Delete(Name);
}
