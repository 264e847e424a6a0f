using Headrace;

/// <summary>Fashion-MNIST, and a network for it: 784 -> 200 ReLU -> 10.</summary>
internal static class Fashion
{
    public static Graph Network()
    {
        var g = new Graph();
        var image = g.Input("image", ["batch", 28, 28], DType.UInt8);
        var label = g.Input("label", ["batch"], DType.UInt8);
        var pixels = g.Cast(g.Flatten(image), DType.Float32) * (1.0 / 256);
        var hidden = g.Dense(pixels, 200, activation: "relu", name: "hidden");
        var logits = g.Dense(hidden, 10, name: "head");
        g.Output("logits", logits);
        g.Output("loss", g.CrossEntropy(logits, label));
        g.Output("accuracy", g.Accuracy(logits, label));
        return g;
    }

    /// <summary>The "train" or the "t10k" images and labels, from IDX files that may be gzipped.</summary>
    public static ArraySource Load(string folder, string part) => new ArraySource()
        .AddFile("image", Find(Path.Join(folder, $"{part}-images-idx3-ubyte")))
        .AddFile("label", Find(Path.Join(folder, $"{part}-labels-idx1-ubyte")));

    private static string Find(string path) => !File.Exists(path) && File.Exists($"{path}.gz") ? $"{path}.gz" : path;
}
