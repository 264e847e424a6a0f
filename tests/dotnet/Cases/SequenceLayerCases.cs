namespace Headrace.Tests;

internal static class SequenceLayerCases
{
    public static void AnEmbeddingIsNormalizedAndTied(string device)
    {
        using var g = new Graph();
        Value x = g.Embedding(g.Input("tokens", ["batch"], DType.Int32), 3, 2, name: "emb");
        g.Output("y", g.Linear(g.LayerNorm(x, eps: 0, bias: false, name: "norm"), g.Parameter("emb.weight")));
        using var model = new Model(g, device);
        Same(model.Parameters().Keys, "emb.weight", "norm.weight");
        model.LoadParameters(
            Named("emb.weight", Tensor.Borrow(new float[,] { { 0, 8 }, { 5, 1 }, { 7, 6 } })), strict: false);
        float[] Scores(params int[] tokens) => model.Run(Named("tokens", Tensor.Borrow(tokens)))["y"].ToArray<float>();
        Same(Scores(1, 0), -8, 4, 1, 8, -4, -1);
        Throws<OutOfRangeException>(() => Scores(1, 3), "the token 3");
    }

    public static void ASparseEmbeddingMovesOnlyTheRowsOfItsBatch(string device)
    {
        using var g = new Graph();
        g.Output("loss", g.Sum(g.Embedding(g.Input("tokens", [1], DType.Int32), 2, 1, sparse: true, name: "emb")));
        using var model = new Model(g, device);
        model.LoadParameters(Named("emb.weight", Tensor.Borrow(new float[2, 1])));
        using var trainer = new Trainer(model, new Sgd(1, Momentum: 0.5));
        foreach (int token in new[] { 0, 1, 1 }) trainer.Step(Named("tokens", Tensor.Borrow(new[] { token })));
        Same(Weights(model), -1, -2.5f);
    }

    public static void AttentionSeesNeitherPaddingNorTheFuture(string device)
    {
        using var g = new Graph();
        Value memory = g.Input("memory", [1, 3, 1]), query = g.Constant(Tensor.Borrow(new float[1, 3, 1]));
        g.Output("y", g.Attention(query, memory, memory, g.Constant(Tensor.Borrow(new long[] { 2 })), causal: true));
        using var model = new Model(g, device);
        using var results = model.Run(Named("memory", Tensor.Borrow(new[] { 2f, 4f, float.NaN }, 1, 3, 1)));
        Holds(results["y"], 2f, 3f, 3f);
    }

    public static void ATrainerCarriesStateUntilItIsReset(string device)
    {
        using var g = new Graph();
        Value total = g.Input("before", ["batch", 1]) + g.Input("x", ["batch", 1]);
        g.Output("total", total);
        g.Output("loss", g.Sum(g.Dense(total, 1)));
        using var model = new Model(g, device);
        Trainer Carrying(string output) =>
            new(model, new Sgd(0.1), carry: new Dictionary<string, string> { ["before"] = output });
        Throws<ShapeException>(() => Carrying("loss"), "cannot carry");

        using var trainer = Carrying("total");
        using var feeder = new Feeder(new ArraySource().Add("x", Ramp(4), 4, 1), batchSize: 1, device: device);
        trainer.Fit(feeder, epochs: 2);
        That(trainer.Evaluate(feeder, ["total"])["total"] == (0 + 1 + 3 + 6) / 4.0);
        var batch = Named("x", Tensor.Borrow(new float[,] { { 10 } }));
        Holds(trainer.Step(batch, "total")["total"], 16f);
        trainer.ResetCarry();
        Holds(trainer.Step(batch, "total")["total"], 10f);
    }
}
