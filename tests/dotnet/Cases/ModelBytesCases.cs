using System.IO.Compression;

namespace Headrace.Tests;

internal static class ModelBytesCases
{
    private static readonly string[] Formats = ["safetensors", "onnx"];

    public static void AModelComesBackFromBytesThatItNeedsNoLonger(string device)
    {
        using var model = Classifier(device);
        foreach (string format in Formats)
        {
            byte[] bytes = model.ToBytes(format, ["logits"]);
            byte[] padded = [0, .. bytes, 0];
            using var fromArray = Model.Load(bytes, device);
            using var fromSpan = Model.Load(padded.AsSpan(1, bytes.Length), device);
            Array.Clear(bytes);
            Array.Clear(padded);
            That(fromArray.Device == model.Device);
            Same(fromArray.Inputs().Select(input => input.Name), "x");
            Same(Weights(fromArray), Weights(model));
            Same(Weights(fromSpan), Weights(model));
        }
    }

    // A GZipStream cannot seek, and gives fewer bytes than it is asked for. The model takes several reads.
    public static void StreamsNeedNotSeek()
    {
        using var model = Classifier("cpu", features: 300_000);
        foreach (string format in Formats)
        {
            using var packed = new MemoryStream();
            using (var writer = new GZipStream(packed, CompressionLevel.NoCompression, leaveOpen: true))
            {
                model.Save(writer, format);
                Throws<InvalidArgumentException>(() => Model.Load(writer), "cannot be read");
            }
            packed.Position = 0;
            using var reader = new GZipStream(packed, CompressionMode.Decompress);
            using var loaded = Model.Load(reader);
            That(Weights(loaded).SequenceEqual(Weights(model)));
            Throws<InvalidArgumentException>(() => model.Save(reader, format), "cannot be written");
        }
    }

    public static void AStreamIsUsedFromItsPositionAndLeftOpen()
    {
        using var model = Classifier("cpu");
        using var stream = new MemoryStream();
        stream.Write("prefix"u8);
        model.Save(stream);
        Same(stream.ToArray(), [.. "prefix"u8, .. model.ToBytes()]);
        stream.Position = "prefix".Length;
        using var loaded = Model.Load(stream);
        Same(Weights(loaded), Weights(model));
        Throws<DataFormatException>(() => Model.Load(stream), "empty");
    }

    public static void ARefusedModelWritesNothing()
    {
        using var model = Classifier("cpu");
        using var stream = new MemoryStream();
        Throws<InvalidArgumentException>(() => model.Save(stream, "zip"), "'zip'");
        Throws<UnknownNameException>(() => model.Save(stream, "onnx", ["scores"]), "'scores'");
        That(stream.Length == 0);
        Throws<DataFormatException>(() => Model.Load("<!DOCTYPE html>"u8), "web page");
        Throws<ArgumentNullException>(() => Model.Load((byte[])null!));
    }
}
