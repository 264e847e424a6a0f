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
