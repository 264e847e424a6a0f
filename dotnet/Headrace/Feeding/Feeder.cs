using System.Collections;

namespace Headrace;

/// <summary>
/// Makes batches on a native thread, ahead of the consumer, and moves them to a device. Each enumeration is the
/// next epoch, and abandons any that is under way.
/// </summary>
/// <remarks>
/// <c>foreach (var batch in feeder)</c> lends each batch as a <see cref="BatchView"/>, at no cost to the collector.
/// <c>foreach (Batch batch in feeder)</c> and LINQ give batches that are valid for as long as they are held.
/// </remarks>
public sealed unsafe class Feeder : IEnumerable<Batch>, IDisposable
{
    private readonly FeederHandle handle;
    private readonly SourceCallbacks.Failure? failure;
    private readonly string description;

    /// <summary>Starts a feeder, which keeps what it needs of the source.</summary>
    /// <param name="source">Where the rows come from.</param>
    /// <param name="batchSize">Rows a batch, on each rank.</param>
    /// <param name="shuffle">Whether to reorder the rows, in a way that depends on the seed and epoch alone.</param>
    /// <param name="seed">The seed of that order.</param>
    /// <param name="device">Where batches are delivered.</param>
    /// <param name="prefetch">How many batches are made ahead.</param>
    /// <param name="dropLast">Whether to leave out a last batch that is not full.</param>
    /// <param name="rank">Which of the shards this feeder reads.</param>
    /// <param name="worldSize">How many shards there are.</param>
    /// <param name="padShards">True repeats rows so that all ranks take equally many steps.</param>
    /// <param name="maxTokens">Caps rows times the longest sequence of a batch. A longer sequence comes alone.</param>
    /// <param name="bucketBatches">Sorts each run of this many batches' rows by length before cutting it.</param>
    /// <param name="chunkLength">
    /// Reads the rows as one long stream in <paramref name="batchSize"/> lanes, this many steps a batch.
    /// </param>
    /// <param name="convert">Conversions to apply while gathering, by stream.</param>
    /// <param name="weights">
    /// One for each row. Each epoch then draws its rows at random, with chances in proportion to these, whatever
    /// <paramref name="shuffle"/> is.
    /// </param>
    /// <param name="numSamples">
    /// The rows that an epoch draws by the weights, on all ranks together. Null means as many as the source has.
    /// </param>
    /// <param name="replacement">Whether an epoch may draw a row more than once.</param>
    /// <exception cref="InvalidArgumentException">
    /// A setting is out of range or does not suit the source, or the source has no streams.
    /// </exception>
    /// <exception cref="ShapeException">The streams, or the weights, differ in their number of rows.</exception>
    /// <exception cref="UnknownNameException">A conversion is for a stream that the source lacks.</exception>
    /// <exception cref="DeviceException">The device is unavailable.</exception>
    public Feeder(
        Source source, long batchSize = 64, bool shuffle = false, ulong seed = 0, string device = "cpu",
        int prefetch = 2, bool dropLast = false, int rank = 0, int worldSize = 1, bool padShards = true,
        long? maxTokens = null, long? bucketBatches = null, long? chunkLength = null,
        IReadOnlyDictionary<string, Conversion>? convert = null, IReadOnlyList<double>? weights = null,
        long? numSamples = null, bool replacement = true)
    {
        ArgumentNullException.ThrowIfNull(source);
        using var scratch = new Scratch();
        hr_conversion[] conversions = [.. convert?.Select(pair => pair.Value.ToNative(pair.Key, scratch)) ?? []];
        hr_feeder_options defaults;
        hr_feeder_options_init(&defaults, (ulong)sizeof(hr_feeder_options));
        hr_feeder_options options = defaults with
        {
            batch_size = batchSize,
            seed = seed,
            device = scratch.Text(device),
            shuffle = shuffle ? 1 : 0,
            drop_last = dropLast ? 1 : 0,
            prefetch = prefetch,
            rank = rank,
            world_size = worldSize,
            pad_shards = padShards ? 1 : 0,
            max_tokens = ZeroIfOff(maxTokens, nameof(maxTokens)),
            bucket_batches = ZeroIfOff(bucketBatches, nameof(bucketBatches)),
            chunk_length = ZeroIfOff(chunkLength, nameof(chunkLength)),
            conversions = scratch.Copy(conversions),
            conversion_count = conversions.Length,
            weights = weights is null ? null : scratch.Copy(weights.ToArray()),
            weight_count = weights?.Count ?? 0,
            num_samples = ZeroIfOff(numSamples, nameof(numSamples)),
            replacement = replacement ? 1 : 0,
        };
        Check(hr_feeder_create(source.Handle, &options, out handle));
        failure = source.Failure;
        if (failure is not null) handle.NoteCallingThread();
        string order = weights is not null ? "weighted" : shuffle ? "shuffled" : "in order";
        string shard = worldSize > 1 ? $", rank {rank} of {worldSize}" : "";
        description = $"Feeder({source}, batches of {batchSize}, {order}{shard}, {device})";
    }

    /// <summary>Starts a feeder without weights. Programs that were compiled before those call this.</summary>
    /// <inheritdoc cref="Feeder(Source, long, bool, ulong, string, int, bool, int, int, bool, long?, long?, long?, IReadOnlyDictionary{string, Conversion}, IReadOnlyList{double}, long?, bool)"
    ///     path="/*[not(self::summary or @name='weights' or @name='numSamples' or @name='replacement')]"/>
    public Feeder(
        Source source, long batchSize, bool shuffle, ulong seed, string device, int prefetch, bool dropLast, int rank,
        int worldSize, bool padShards, long? maxTokens, long? bucketBatches, long? chunkLength,
        IReadOnlyDictionary<string, Conversion>? convert)
        : this(source, batchSize, shuffle, seed, device, prefetch, dropLast, rank, worldSize, padShards, maxTokens,
            bucketBatches, chunkLength, convert, weights: null)
    {
    }

    /// <summary>The batches in the epoch under way, or else in the next one; null if the source cannot tell.</summary>
    public long? Count
    {
        get
        {
            long count;
            Check(hr_feeder_batch_count(Handle, &count));
            return count < 0 ? null : count;
        }
    }

    internal FeederHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Feeder)) : handle;

    /// <summary>Chooses the epoch that the next enumeration reads.</summary>
    /// <param name="epoch">Its number, from 0. With the seed, it decides the order of the rows.</param>
    /// <exception cref="InvalidArgumentException">The number is negative.</exception>
    public void SetEpoch(long epoch) => Check(hr_feeder_set_epoch(Handle, epoch));

    /// <summary>The position after the batches delivered so far.</summary>
    /// <returns>What <see cref="LoadStateDict"/> resumes from.</returns>
    public FeederState StateDict()
    {
        var state = new hr_feeder_state { struct_size = (ulong)sizeof(hr_feeder_state) };
        Check(hr_feeder_get_state(Handle, &state));
        return new FeederState(state.seed, state.epoch, state.batches, state.fingerprint);
    }

    /// <summary>Makes the next enumeration resume from a saved position.</summary>
    /// <param name="state">From <see cref="StateDict"/>.</param>
    /// <exception cref="InvalidArgumentException">
    /// The state is from a feeder with other rows, or with other options for their order.
    /// </exception>
    public void LoadStateDict(FeederState state)
    {
        ArgumentNullException.ThrowIfNull(state);
        var native = new hr_feeder_state
        {
            struct_size = (ulong)sizeof(hr_feeder_state),
            seed = state.Seed,
            epoch = state.Epoch,
            batches = state.Batches,
            fingerprint = state.Fingerprint,
        };
        Check(hr_feeder_set_state(Handle, &native));
    }

    /// <summary>Totals since the feeder was created, which show whether the consumer is starved.</summary>
    /// <returns>The batches, rows and bytes, and the time spent on gathering, copying and waiting.</returns>
    public FeederStats Stats()
    {
        var stats = new hr_feeder_stats { struct_size = (ulong)sizeof(hr_feeder_stats) };
        Check(hr_feeder_get_stats(Handle, &stats));
        return new FeederStats(stats.batches, stats.rows, stats.bytes, TimeSpan.FromSeconds(stats.gather_seconds),
            TimeSpan.FromSeconds(stats.copy_seconds), TimeSpan.FromSeconds(stats.wait_seconds));
    }

    /// <summary>Starts the next epoch, for <c>foreach</c>.</summary>
    /// <returns>An enumerator that lends each batch until the next is asked for.</returns>
    /// <exception cref="StateException">The feeder is closed.</exception>
    public Enumerator GetEnumerator() => new(this);

    IEnumerator<Batch> IEnumerable<Batch>.GetEnumerator()
    {
        using Enumerator epoch = GetEnumerator();
        while (epoch.MoveNext()) yield return epoch.Current.ToBatch();
    }

    IEnumerator IEnumerable.GetEnumerator() => ((IEnumerable<Batch>)this).GetEnumerator();

    /// <summary>The source, the batch size, the order and the device.</summary>
    /// <inheritdoc/>
    public override string ToString() => description;

    /// <summary>Stops the thread and lets go of the source. Batches stay valid, and the statistics readable.</summary>
    public void Close() => Check(hr_feeder_close(Handle));

    /// <summary>Closes the feeder and releases it. Batches stay valid.</summary>
    public void Dispose()
    {
        // Closing wakes any thread that is waiting for a batch, which a release would instead be put off by.
        if (!handle.IsClosed) _ = hr_feeder_close(handle);
        handle.Dispose();
    }

    // For calls that read this feeder: the exception of a source's callback is thrown again as itself.
    internal void CheckRead(int status)
    {
        if (status == HR_ERROR_CALLBACK) failure?.Exception?.Throw();
        Check(status);
    }

    private static long ZeroIfOff(long? setting, string name) =>
        setting == 0 ? throw new InvalidArgumentException($"{name} must be positive or null, not 0") : setting ?? 0;

    /// <summary>One epoch, which lends each batch until the next is asked for.</summary>
    public sealed class Enumerator : IDisposable
    {
        private readonly Feeder feeder;
        private readonly long ticket;
        private TensorMapHandle? current;

        internal Enumerator(Feeder feeder)
        {
            long started;
            feeder.CheckRead(hr_feeder_begin_epoch(feeder.Handle, &started));
            (this.feeder, ticket) = (feeder, started);
        }

        /// <summary>The current batch. Assign it to a <see cref="Batch"/> to use it after moving on.</summary>
        public BatchView Current => new(current);

        /// <summary>Gives the current batch back, and waits for the next.</summary>
        /// <remarks>An exception in a source's callback is thrown here as itself.</remarks>
        /// <returns>False at the epoch's end.</returns>
        /// <exception cref="StateException">The feeder is closed, or has abandoned this epoch for another.</exception>
        /// <exception cref="DataFormatException">A <see cref="CtfSource"/> has come to a malformed line.</exception>
        /// <exception cref="OutOfRangeException">
        /// A <see cref="FillSource"/> claims more rows than its slot has.
        /// </exception>
        public bool MoveNext()
        {
            current?.Dispose();
            feeder.CheckRead(hr_feeder_next(feeder.Handle, ticket, Waiting.Forever, out current));
            if (!current.IsInvalid) return true;
            current.Dispose();
            return false;
        }

        /// <summary>Gives the current batch back.</summary>
        public void Dispose() => current?.Dispose();
    }
}
