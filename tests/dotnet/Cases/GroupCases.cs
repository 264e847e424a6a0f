namespace Headrace.Tests;

internal static class GroupCases
{
    public static void RanksOverOwnCollectivesEndAsOneProcess(string device)
    {
        static (double, float[]) Train(Model model, Group? group)
        {
            using var trainer = new Trainer(model, new Sgd(0.5), group: group);
            int ranks = group?.WorldSize ?? 1;
            using var feeder = new Feeder(
                Labelled(9), batchSize: 4 / ranks, rank: group?.Rank ?? 0, worldSize: ranks, padShards: false);
            Collect();
            trainer.Fit(feeder, epochs: 2);
            return (trainer.Evaluate(feeder)["loss"], Weights(model));
        }

        var (loss, weights) = Train(Classifier("cpu"), null);
        var ranks = OnTwoRanks(group => Train(Classifier(device == "cpu" ? device : group.Device), group));
        Same(ranks[1].Item2, ranks[0].Item2);
        That(ranks[0].Item1 == ranks[1].Item1 && Math.Abs(ranks[0].Item1 - loss) < 1e-6);
        That(ranks[0].Item2.Zip(weights).All(pair => Math.Abs(pair.First - pair.Second) < 1e-6));
    }

    public static void CollectivesServeTheProgramToo()
    {
        var results = OnTwoRanks(group =>
        {
            float[] values = [group.Rank + 1];
            long[] numbers = [group.LocalRank, long.MaxValue - group.Rank];
            group.AllReduce(values);
            group.Broadcast<long>(numbers, root: 1);
            group.Barrier();
            return (values[0], numbers[0], numbers[1]);
        });
        Same(results, (3, 1, long.MaxValue - 1), (3, 1, long.MaxValue - 1));
    }

    public static void ATransportsExceptionIsThrownAsItself()
    {
        var barrier = new Barrier(2);
        barrier.Dispose();
        using var group = new Group(new Table(0, new Array[2], barrier), 0, 2);
        Throws<ObjectDisposedException>(() => _ = new Trainer(Classifier("cpu"), new Sgd(1), group: group), "Barrier");
        Throws<StateException>(group.Barrier, "the group cannot go on");
        Throws<InvalidArgumentException>(() => _ = new Group(new Table(0, [], barrier), 2, 2), "rank must be");
    }

    public static void ATensorIsSummedOnItsDevice(string device)
    {
        var transports = new NotingTable[2];
        OnTwoRanks(
            group =>
            {
                using Tensor values = Tensor.Borrow(new float[] { 1, 2, 3 }, 3).To(device);
                group.AllReduce(values);
                if (device == "cpu") Same(values.ToArray<float>(), 2, 4, 6);
                return 0;
            },
            (rank, arrays, barrier) => transports[rank] = new NotingTable(rank, arrays, barrier));
        That(device == "cpu" || transports.All(table => table.Asked is (not 0, 3, DType.Float32, not 0)));
    }

    // One rank of an MPI job: the twin of tests/distributed/c_rank.c.
    internal static void Rank(string features, string labels, string modelFile)
    {
        using var group = Group.Mpi();
        using var source = new ArraySource().AddFile("x", features).AddFile("y", labels);
        using var feeder = new Feeder(
            source, batchSize: 4, rank: group.Rank, worldSize: group.WorldSize, padShards: false);
        using var model = Classifier("cpu", features: 5);
        using var trainer = new Trainer(model, new Adam(0.01), group: group);
        trainer.Fit(feeder, epochs: 2);
        model.Save(modelFile);
    }

    private static T[] OnTwoRanks<T>(Func<Group, T> program, Func<int, Array[], Barrier, Table>? table = null)
    {
        table ??= (rank, arrays, barrier) => new Table(rank, arrays, barrier);
        using var barrier = new Barrier(2);
        var arrays = new Array[2];
        Task<T> Start(int rank) => Task.Factory.StartNew(
            () => program(new Group(table(rank, arrays, barrier), rank, 2)), TaskCreationOptions.LongRunning);
        return Task.WhenAll(Start(0), Start(1)).GetAwaiter().GetResult();
    }

    // It notes what it is asked to sum on the device.
    private sealed class NotingTable(int rank, Array[] arrays, Barrier barrier)
        : Table(rank, arrays, barrier), IDeviceCollectives
    {
        public (nint, long, DType, nint) Asked { get; private set; }

        public void AllReduceOnDevice(nint address, long count, DType dtype, nint stream) =>
            Asked = (address, count, dtype, stream);
    }

    // The collectives of one rank among threads, which lay their arrays on a common table.
    private class Table(int rank, Array[] arrays, Barrier barrier) : ICollectives
    {
        public void AllReduce(Span<float> values)
        {
            float[][] all = Exchange(values);
            for (int i = 0; i < values.Length; i++) values[i] = all[0][i] + all[1][i];
        }

        public void Broadcast(Span<byte> data, int root) => Exchange(data)[root].CopyTo(data);

        private T[][] Exchange<T>(Span<T> own)
        {
            arrays[rank] = own.ToArray();
            That(barrier.SignalAndWait(TimeSpan.FromMinutes(1)));
            T[][] all = [.. arrays.Cast<T[]>()];
            That(barrier.SignalAndWait(TimeSpan.FromMinutes(1)));
            return all;
        }
    }
}
