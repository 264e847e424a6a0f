namespace Headrace.Tests;

internal static class CancellingCases
{
    public static void ATokenEndsEveryKindOfCallAndChangesNothing(string device)
    {
        using var model = Counter(device);
        using var trainer = new Trainer(model, new Sgd(0.25));
        float[] limit = [float.PositiveInfinity], count = [0];
        var inputs = Named("limit", Tensor.Borrow(limit));
        using var source = new ArraySource().Add("limit", limit);
        using var feeder = new Feeder(source, batchSize: 1, device: device);
        using var bound = model.Bind(inputs, Named("count", Tensor.Borrow(count).Reshape()));

        Cancel(token => model.Run(inputs, cancellationToken: token));
        Cancel(token => model.Gradients(inputs, cancellationToken: token));
        Cancel(bound.Run);
        Cancel(token => trainer.Step(inputs, token));
        Cancel(token => trainer.Step(inputs, ["count"], token));
        Cancel(token => trainer.Fit(feeder, cancellationToken: token));
        Cancel(token => trainer.Evaluate(feeder, cancellationToken: token));
        Cancel(token => model.Profile(inputs, cancellationToken: token));
        That(trainer.Steps == 0);

        limit[0] = 3;
        using var unused = new CancellationTokenSource();
        bound.Run(unused.Token);
        trainer.Step(inputs, unused.Token);
        Same(count, 3);
        Same(Weights(model), 0.25f);
    }

    public static void ACancelledTokenStartsNothing()
    {
        using var model = Classifier("cpu");
        using var trainer = new Trainer(model, new Sgd(0.1));
        using var feeder = new Feeder(Labelled(2));
        var token = new CancellationToken(canceled: true);
        Throws<OperationCanceledException>(() =>
        {
            foreach (var batch in feeder) trainer.Step(batch, token);
        });
        That(trainer.Steps == 0);
    }

    public static void NoLayerStartsAfterTheTokenIsCancelled(string device)
    {
        CancellationTokenSource? source = null;
        int later = 0;
        using var g = new Graph();
        Value x = g.Input("x", ["batch"]);
        Value first = g.CustomOp((_, _) => source?.Cancel(), [x], x);
        Value second = g.CustomOp((_, _) => later++, [first], x);
        g.Output("loss", g.Sum((second + x) * g.Parameter("weight", [1], init: "ones")));
        using var model = new Model(g, device);
        using var trainer = new Trainer(model, new Sgd(0.25));
        using var predictor = new Predictor(model);
        var inputs = Named("x", Tensor.Borrow([2f]));
        using var feeder = new Feeder(new ArraySource().Add("x", [2f, 2]), batchSize: 1, device: device);
        Action<CancellationToken>[] calls =
        [
            token => model.Run(inputs, cancellationToken: token),
            token => model.RunAsync(inputs, cancellationToken: token).GetAwaiter().GetResult(),
            token => model.Gradients(inputs, cancellationToken: token),
            token => model.Evaluate(feeder, cancellationToken: token),
            token => predictor.Run([2f], new float[1], cancellationToken: token),
            token => trainer.Step(inputs, token),
        ];
        foreach (var call in calls)
        {
            source = new CancellationTokenSource();
            Throws<OperationCanceledException>(() => call(source.Token));
        }
        That(later == 0 && trainer.Steps == 0);
        That(model.Run(inputs).GetScalar<float>("loss") == 2 && later == 1);

        // A fit drops no batch that it has taken.
        source = new CancellationTokenSource();
        Throws<OperationCanceledException>(() => trainer.Fit(feeder, epochs: 2, cancellationToken: source.Token));
        That(trainer.Steps > 0 && trainer.Steps == later - 1);
    }

    public static void FilesAreLeftAloneByACancelledToken()
    {
        using var model = Classifier("cpu");
        using var trainer = new Trainer(model, new Sgd(0.1));
        using var file = new TemporaryFile("|x 1\n"u8);
        var token = new CancellationToken(canceled: true);
        var streams = new Dictionary<string, CtfStream> { ["x"] = new(1) };
        Action[] calls =
        [
            () => model.Save(file.Name, cancellationToken: token),
            () => model.Save(Stream.Null, cancellationToken: token),
            () => model.ToBytes(cancellationToken: token),
            () => trainer.Save(file.Name, cancellationToken: token),
            () => Tensor.WriteSafetensors(file.Name, model.Parameters(), token),
            () => Model.Load(file.Name, cancellationToken: token),
            () => Model.Load(model.ToBytes(), cancellationToken: token),
            () => Model.Load(new MemoryStream(model.ToBytes()), cancellationToken: token),
            () => model.LoadParameters(file.Name, cancellationToken: token),
            () => model.LoadParameters(file.Name, strict: false, out _, token),
            () => trainer.Load(file.Name, cancellationToken: token),
            () => Tensor.ReadSafetensors(file.Name, token),
            () => _ = new CtfSource(file.Name, streams, cancellationToken: token),
        ];
        foreach (Action call in calls) Throws<OperationCanceledException>(call);
        That(new CtfSource(file.Name, streams).RowCount == 1);
    }

    private static void Cancel(Action<CancellationToken> call)
    {
        using var source = new CancellationTokenSource(millisecondsDelay: 50);
        That(Throws<OperationCanceledException>(() => call(source.Token)).CancellationToken == source.Token);
    }

    // Counts up to "limit". A step takes so long that no test reaches the limit on steps.
    private static Model Counter(string device)
    {
        using var g = new Graph();
        Value limit = g.Input("limit", ["batch"]);
        Value zeros = g.Constant(Tensor.Copy<float>(new float[1 << 18], 1 << 18));
        var loop = g.BeginLoop(g.Constant(Tensor.Scalar(long.MaxValue)), [zeros]);
        Value after = loop[1] + 1;
        Value last = g.EndLoop(loop[0], [after], condition: g.Less(g.Mean(after), g.Sum(limit)))[0];
        g.Output("count", g.Mean(last));
        g.Output("loss", g.Mean(last) * g.Sum(g.Parameter("weight", [1], init: "ones")));
        return new Model(g, device);
    }
}
