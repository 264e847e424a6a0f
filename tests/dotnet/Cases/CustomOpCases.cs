using System.Runtime.CompilerServices;

namespace Headrace.Tests;

internal static class CustomOpCases
{
    private static void Square(IReadOnlyList<Tensor> inputs, IReadOnlyList<Tensor> results)
    {
        using TensorLease<float> y = results[0].Lease<float>();
        inputs[0].ToArray<float>().Select(x => x * x).ToArray().CopyTo(y.Span);
    }

    private static void SquareGradient(
        IReadOnlyList<Tensor> inputs, IReadOnlyList<Tensor> results, IReadOnlyList<Tensor> resultGradients,
        IReadOnlyList<Tensor> inputGradients)
    {
        using TensorLease<float> dx = inputGradients[0].Lease<float>();
        float[] x = inputs[0].ToArray<float>(), dy = resultGradients[0].ToArray<float>();
        for (int i = 0; i < x.Length; i++) dx.Span[i] = 2 * x[i] * dy[i];
    }

    private static Model NewModel(string device, CustomFunction function)
    {
        using var g = new Graph();
        Value x = g.Input("x", ["n"]) * g.Parameter("w", [1], "ones");
        g.Output("y", x = g.CustomOp(function, [x], new ResultSpec(["n"]), SquareGradient, "square"));
        g.Output("loss", g.Sum(x));
        return new Model(g, device);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static (Model, WeakReference) ModelWithItsOnlyReference(string device)
    {
        CustomFunction function = (inputs, results) =>
        {
            GC.KeepAlive(device);  // A closure, which the compiler does not cache.
            Square(inputs, results);
        };
        return (NewModel(device, function), new WeakReference(function));
    }

    public static void AStepCallsBothFunctions(string device)
    {
        using Model model = NewModel(device, Square);
        using var trainer = new Trainer(model, new Sgd(Lr: 0.125));
        Holds(trainer.Step(Named("x", Tensor.Borrow(new[] { 1f, 2 })), "y")["y"], 1f, 4);
        Holds(model.Parameters()["w"], 1 - (0.125f * 10));
        Throws<InvalidArgumentException>(() => model.ToBytes("onnx"), "'square' cannot be saved");
    }

    public static void AnExceptionComesOutAsItself(string device)
    {
        var error = new KeyNotFoundException("mine");
        using Model model = NewModel(device, (_, _) => throw error);
        using var trainer = new Trainer(model, new Sgd(Lr: 1));
        var batch = Named("x", Tensor.Borrow(new[] { 1f, 2 }));
        That(Throws<KeyNotFoundException>(() => model.Run(batch)) == error);
        That(Throws<KeyNotFoundException>(() => trainer.Step(batch)) == error);
        Holds(model.Parameters()["w"], 1f);
        Throws<UnknownNameException>(() => model.Run(batch, ["z"]));
    }

    public static void TheModelKeepsTheFunctionAlive(string device)
    {
        var (model, function) = ModelWithItsOnlyReference(device);
        GC.Collect();
        using (Batch found = model.Run(Named("x", Tensor.Borrow(new[] { 3f }))))
        {
            using Tensor y = found["y"];
            Holds(y, 9f);
        }
        model.Dispose();
        GC.Collect();
        That(!function.IsAlive);
    }
}
