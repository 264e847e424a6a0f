using System.Xml.Linq;

namespace Headrace.Tests;

internal static class ProfileCases
{
    public static void AProfileHasLayersKindsAndReports(string device)
    {
        using var g = new Graph();
        Value x = g.Conv2d(g.Input("x", [1, 4, 8, 8]), 4, 3, algorithm: "winograd_2", name: "conv");
        g.Output("y", g.Relu(g.Dense(g.Flatten(x), 3, name: "<head>"), name: "act"));
        using var model = new Model(g, device);
        var inputs = Named("x", Tensor.Borrow(Ramp(256), 1, 4, 8, 8));
        using Profile profile = model.Profile(inputs, backward: true, repeats: 2, title: "tiny");

        LayerProfile conv = profile.Layers[0], head = profile.Layers.Single(layer => layer.Op == "dense");
        That(conv is { Name: "conv", Algorithm: "winograd_2", Parameters: 148, Phases.ProductMs: > 0 });
        That(head is { Kind: "fully connected", Phases: null, ForwardMs: > 0, BackwardMs: > 0 });
        Same(conv.Shape, 1, 4, 6, 6);
        Same(head.Fused, "act");
        That(Math.Abs(profile.Kinds.Sum(kind => kind.Share) - 1) < 1e-9 && profile.Repeats == 2);
        That(profile.ToString().StartsWith("tiny: ") && !profile.Render("html").Contains("<head>"));
        That(model.Summary().Contains("583 parameters"));

        using var file = new TemporaryFile([]);
        profile.Save(file.Name, "json");
        That((double?)ReadJson(file.Name).Element("total_ms") == profile.TotalMs);
        Throws<OperationCanceledException>(() => model.Profile(inputs, cancellationToken: new(canceled: true)));
        Throws<UnknownNameException>(() => model.Profile(inputs, outputs: ["z"]), "'z'");
    }

    public static void AModelHasAPrecisionAndItsProfileSaysHowItIsLaunched(string device)
    {
        using Model wide = Classifier(device);
        byte[] bytes = wide.ToBytes();
        using Model loaded = Model.Load(bytes, device, "float32");
        That(wide.Precision == "float32" && loaded.Precision == "float32");
        Throws<DeviceException>(() => Model.Load(bytes, precision: "tf32"), "CPU has no precision 'tf32'");
        Throws<InvalidArgumentException>(() => Model.Load(new MemoryStream(bytes), device, precision: "half"), "not 'half'");
        Throws<DeviceException>(() => Networks.Create("resnet18", precision: "bfloat16"), "CPU has no precision");

        using var g = new Graph();
        g.Output("y", g.Dense(g.Dense(g.Input("x", [2, 4]), 4, activation: "tanh"), 3));
        string precision = device == "cpu" ? "float32" : "bfloat16";
        using var model = new Model(g, device, precision: precision);
        using Profile profile = model.Profile(Named("x", Tensor.Borrow(Ramp(8), 2, 4)), backward: true, repeats: 1);
        That(model.Precision == precision && profile.Launches == (device == "cpu" ? "" : "one CUDA graph"));
    }

    public static void AProfileHasBlocksAndTheGeometryOfConvolutions(string device)
    {
        using var g = new Graph();
        Value x = g.Conv2d(g.Input("x", [1, 4, 8, 8]), 4, 3, stride: 2, groups: 2, name: "stem.conv");
        g.Output("y", g.Dense(g.Dense(g.Flatten(x), 3, name: "body.0.in"), 2, name: "body.0.out"));
        using var model = new Model(g, device);
        using Profile profile = model.Profile(Named("x", Tensor.Borrow(Ramp(256), 1, 4, 8, 8)), repeats: 1);

        That(profile.Layers[0] is { Block: "stem", KernelSize: [3, 3], Stride: [2, 2], Groups: 2 });
        That(profile.Layers[^1] is { Block: "body.0", KernelSize: [], Stride: [], Groups: 0 });
        That(profile.Blocks[^1] is { Name: "body.0", LayerCount: 2, Parameters: 119, Share: > 0 });
    }

    public static void ATracerRecordsTraining(string device)
    {
        using var file = new TemporaryFile([]);
        using var model = Classifier(device);
        using var trainer = new Trainer(model, new Sgd(0.1));
        using var feeder = new Feeder(Labelled(8), batchSize: 4, device: device);
        using (new Tracer(file.Name))
        {
            Throws<StateException>(() => _ = new Tracer(file.Name), "another tracer");
            trainer.Fit(feeder);
        }
        var names = ReadJson(file.Name).Elements("traceEvents").Elements().Elements("name")
            .Select(name => name.Value).ToHashSet();
        That(names.IsSupersetOf(["gather", "head", "optimizer"]));
    }

    public static void ANetworkOfTheLibraryGivesItsWeightsToAnother()
    {
        Same(Networks.Names, "alexnet", "vgg16", "resnet18", "resnet50");
        using var file = new TemporaryFile([]);
        using var first = Networks.Create("resnet18", numClasses: 3, seed: 1, imageShape: [3, 32, 32]);
        first.Save(file.Name);
        using var second = Networks.Create("resnet18", 3, file.Name, imageShape: [3, 32, 32]);
        var inputs = Named("image", Tensor.Borrow(Ramp(3 * 32 * 32), 1, 3, 32, 32));
        Holds(second.Run(inputs)["logits"], first.Run(inputs)["logits"].ToArray<float>());
        using var third = Networks.Create("resnet18", 3, first.Parameters(), imageShape: [3, 32, 32]);
        That(Weights(third).SequenceEqual(Weights(first)));

        using var g = new Graph();
        Value image = g.Input("image", [1, 3, 32, 32]);
        Throws<ShapeException>(() => g.Network("resnet18", image, 10, file.Name), "fc.weight");
        That(g.Network("resnet18", image, numClasses: 0, first.Parameters()).Shape[1].Extent == 512);
    }
}
