// Learns which side of a circle a point lies on, from data that the program makes as it goes.
// Usage: OwnSource [DEVICE]
using Headrace;

string device = args is [string chosen] ? chosen : "cpu";

using var g = new Graph();
var point = g.Input("point", ["batch", 2]);
var inside = g.Input("inside", ["batch"], DType.Int64);
var logits = g.Dense(g.Dense(point, 32, activation: "relu"), 2);
g.Output("loss", g.CrossEntropy(logits, inside));
g.Output("accuracy", g.Accuracy(logits, inside));

using var model = new Model(g, device);
using var trainer = new Trainer(model, new Adam(Lr: 0.02));

// An iterator is the simplest source. It runs on the feeder's thread, while the model trains.
using var trainingSet = new IterableSource(Batches);
using var feeder = new Feeder(trainingSet, device: device);
for (int epoch = 0; epoch < 3; epoch++)
{
    foreach (var batch in feeder) trainer.Step(batch);
}

// A callback that fills the feeder's slot in place saves the one copy that an iterator costs.
var testRandom = new Random(1000);
int batchesLeft = 0;
using var testSet = new FillSource(
    [new TensorSpec("point", [2]), new TensorSpec("inside", [], DType.Int64)],
    slot => batchesLeft-- > 0 ? Draw(testRandom, slot.GetSpan<float>("point"), slot.GetSpan<long>("inside")) : 0,
    beginEpoch: _ => batchesLeft = 4);
using var testFeeder = new Feeder(testSet, batchSize: 250, device: device);
double accuracy = trainer.Evaluate(testFeeder, ["accuracy"])["accuracy"];
Console.WriteLine(FormattableString.Invariant($"test accuracy {accuracy:F4}"));

static IEnumerable<ArraySource> Batches(long epoch)
{
    var random = new Random((int)epoch);
    var points = new float[64 * 2];
    var inside = new long[64];
    for (int i = 0; i < 50; i++)
    {
        // The feeder has copied the last batch by now, so its buffers can be refilled.
        Draw(random, points, inside);
        yield return new ArraySource().Add("point", points, 64, 2).Add("inside", inside);
    }
}

static int Draw(Random random, Span<float> points, Span<long> inside)
{
    for (int row = 0; row < inside.Length; row++)
    {
        float x = points[2 * row] = 2 * random.NextSingle() - 1;
        float y = points[2 * row + 1] = 2 * random.NextSingle() - 1;
        inside[row] = float.Hypot(x, y) < 0.8f ? 1 : 0;
    }
    return inside.Length;
}
