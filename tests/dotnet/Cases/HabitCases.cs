namespace Headrace.Tests;

// What a .NET programmer takes for granted.
internal static class HabitCases
{
    public static void TheAssemblyHasItsStrongName() =>
        That(typeof(Model).Assembly.FullName!.EndsWith("PublicKeyToken=6a3943644d42b40c"));

    public static void RecordsWithListsCompareByValue()
    {
        static object[] Records(long n) =>
        [
            new TensorSpec("x", [2, n]),
            new TensorSpec("x", [0]) with { Shape = new List<long> { n } },
            new ValueInfo("x", ["batch", n], DType.Float32),
            new ParamGroup([$"layer{n}.*"]),
            new MultiStepSchedule([n]),
            new IncompatibleKeys([], [$"{n}"]),
            new LayerProfile("", "", "", "", "", ["a"], [1], 0, 0, 0, 0, 0, 0, null) { Stride = [n] },
            (PerAxis)(1, n),
            (Padding)n,
        ];

        Same(Records(3), Records(3));
        That(Records(3).Concat(Records(3)).Concat(Records(4)).Distinct().Count() == 2 * Records(3).Length);
        Same(Classifier("cpu").Inputs(), [.. Classifier("cpu").Inputs()]);

        long[] shape = [1];
        var spec = new TensorSpec("x", shape);
        shape[0] = 2;
        That(spec == new TensorSpec("x", [1]));
    }

    public static void ShapesAndListsPrint()
    {
        using var g = new Graph();
        using Tensor zeros = Tensor.Zeros([2, 3]);
        Same(
            [$"{zeros.Shape}", $"{Tensor.Scalar(1).Shape}", $"{g.Input("x", ["batch", 4]).Shape}", $"{Padding.Same}"],
            "(2, 3)", "()", "(batch, 4)", "same");
        That($"{new TensorSpec("x", [2, 3])}" == "TensorSpec { Name = x, DType = Float32, Shape = (2, 3) }");
        That($"{new IncompatibleKeys(["a", "b"], [])}".Contains("MissingKeys = [a, b], UnexpectedKeys = []"));
        That(zeros.Shape.Equals(zeros.Clone().Shape) && !zeros.Shape.Equals(zeros.Reshape(3, 2).Shape));
        That($"{zeros[Subscript.Slice(-1e30, 1e30)].Shape}" == "(2, 3)");
        Value y = g.Input("y", [1]);
        g.Dispose();
        That($"{y}" == "Value(disposed)");
    }

    public static void TypedConstantsMeanTheirStrings()
    {
        static byte[] Build(Func<Graph, Value, Value> layers)
        {
            using var g = new Graph();
            g.Output("y", layers(g, g.Input("x", [1, 1, 4, 4])));
            return new Model(g).ToBytes();
        }

        Same(
            Build((g, x) => g.MseLoss(
                g.Conv2d(x, 1, 3, padding: Padding.Same, activation: Activation.LeakyRelu,
                    algorithm: Algorithm.Winograd2),
                x, reduction: Reduction.Sum)),
            Build((g, x) => g.MseLoss(
                g.Conv2d(x, 1, 3, padding: "same", activation: "leaky_relu", algorithm: "winograd_2"),
                x, reduction: "sum")));
        That(PadMode.Reflect == PadMode.Reflect && PadMode.Reflect.ToString() == "reflect");
    }

    public static void ReadsOfABatchLeaveNothingBehind(string device)
    {
        using var model = Classifier(device);
        using var feeder = new Feeder(Labelled(4), device: device);
        foreach (var batch in feeder)
        {
            var labels = new long[5];
            batch.CopyTo("y", labels.AsSpan());
            Same(labels, [.. batch.ToArray<long>("y"), 0]);
            Same(batch.GetShape("x"), 4, 2);
            Throws<UnknownNameException>(() => model.Parameters().GetShape("z"), "'z'");

            long Read(Action<Batch> read, Batch inputs)
            {
                using (Batch outputs = model.Run(inputs)) read(outputs);
                Runtime.Synchronize(device);
                return Runtime.MemoryStats(device).BytesInUse;
            }

            using Batch held = batch;
            float expected = model.Run(held)["loss"].Item<float>();
            Collect();
            long before = Read(outputs => outputs.Wait(), held);
            That(before >= Read(outputs =>
            {
                That(outputs.GetScalar<float>("loss") == expected && outputs.ToArray<float>("logits").Length == 8);
                outputs.CopyTo("logits", new float[8].AsSpan());
                Same(outputs.GetShape("logits"), 4, 2);
            }, held));
        }
    }

    public static async Task RunAsyncOutlivesItsTensors(string device)
    {
        using var model = Classifier(device);
        float[] x = [1, 2], logits = [0, 0];
        Task<Batch> running;
        using (Tensor input = Tensor.Borrow(x, 1, 2), buffer = Tensor.Borrow(logits, 1, 2))
        {
            running = model.RunAsync(Named("x", input), ["logits"], Named("logits", buffer));
        }
        using Batch results = await running;
        That(results.Ready());
        var inputs = Named("x", Tensor.Borrow(x, 1, 2));
        Same(logits, model.Run(inputs, ["logits"]).ToArray<float>("logits"));
        Throws<UnknownNameException>(() => model.RunAsync(inputs).GetAwaiter().GetResult(), "'y'");
        Task<Batch> cancelled = model.RunAsync(inputs, ["logits"], cancellationToken: new(canceled: true));
        That((await Task.WhenAny(cancelled)).IsCanceled);
    }
}
