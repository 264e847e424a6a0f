namespace Headrace;

// The last arguments are meant to be named, so they follow the token, which callers also pass by position.
#pragma warning disable CA1068

public sealed unsafe partial class Trainer
{
    /// <summary>A record for each epoch of all fits, those before a loaded checkpoint included.</summary>
    /// <remarks>
    /// It has "steps" and "lr" as the epoch ended, the mean of the loss and of each metric by name, and those of
    /// validation with "val_" in front. What only other epochs have is NaN.
    /// </remarks>
    public IReadOnlyList<IReadOnlyDictionary<string, double>> History
    {
        get
        {
            Check(hr_trainer_get_history(Handle, out TensorMapHandle map));
            using var tensors = new Batch(map);
            var columns = tensors.Keys.ToDictionary(name => name, tensors.ToArray<double>);
            return [.. Enumerable.Range(0, columns.Values.FirstOrDefault()?.Length ?? 0)
                .Select(epoch => columns.ToDictionary(column => column.Key, column => column.Value[epoch]))];
        }
    }

    /// <summary>The index in <see cref="History"/> of the best epoch of the latest fit with validation.</summary>
    public int? BestEpoch
    {
        get
        {
            long epoch;
            Check(hr_trainer_get_best_epoch(Handle, &epoch));
            return epoch < 0 ? null : (int)epoch;
        }
    }

    /// <summary>Trains for more epochs, without validation or checkpoints.</summary>
    /// <inheritdoc cref="Fit(Feeder, int, IProgress{TrainingProgress}, CancellationToken, string, IReadOnlyList{string}, long, Feeder, string, string, int?, double, bool?, string, int, long?)"
    ///     path="/param[position() &lt;= 7]|/returns|/exception"/>
    public double[] Fit(
        Feeder feeder, int epochs, IProgress<TrainingProgress>? progress, CancellationToken cancellationToken,
        string? logDir, IReadOnlyList<string>? metrics, long logEvery) =>
        Fit(feeder, epochs, progress, cancellationToken, logDir, metrics, logEvery, validation: null);

    /// <summary>Trains for more epochs, natively. If it is cancelled or fails, its finished steps are kept.</summary>
    /// <param name="feeder">The batches.</param>
    /// <param name="epochs">How many more epochs, at most.</param>
    /// <param name="progress">Is told on the calling thread, about every 100 ms and after each epoch.</param>
    /// <param name="cancellationToken">Is checked between steps, about every 100 ms.</param>
    /// <param name="logDir">A folder in which TensorBoard gets the loss, metrics, learning rate and speed.</param>
    /// <param name="metrics">
    /// The outputs to record and validate. Null means all float32 scalars that need no other inputs than the loss does.
    /// </param>
    /// <param name="logEvery">The steps between records. There is also one after each epoch.</param>
    /// <param name="validation">Is evaluated after each epoch. The next five need it.</param>
    /// <param name="monitor">The output by which epochs are judged, or null for the loss.</param>
    /// <param name="mode">"min" or "max". Null means "max" for an accuracy, and otherwise "min".</param>
    /// <param name="patience">Stops the fit that many epochs after the best.</param>
    /// <param name="minDelta">What an epoch must beat the best by.</param>
    /// <param name="keepBest">Whether to end on the best epoch's weights. Null: if there is patience.</param>
    /// <param name="checkpoint">A path to <see cref="Save(string, Feeder, CancellationToken)"/> to, with the feeder.</param>
    /// <param name="checkpointEvery">The epochs between checkpoints. There is also one after the last.</param>
    /// <param name="checkpointEverySteps">Also saves whenever <see cref="Steps"/> is a multiple of this.</param>
    /// <returns>The mean loss of each epoch that was run.</returns>
    /// <exception cref="UnknownNameException">
    /// The batches lack an input, or a name that is asked for is not the model's.
    /// </exception>
    /// <exception cref="ShapeException">A stream's shape does not fit the model.</exception>
    /// <exception cref="DTypeException">
    /// A stream's type does not fit the model, or an output to average is not float32.
    /// </exception>
    /// <exception cref="OutOfRangeException">A label, length or index in a batch is out of range.</exception>
    /// <exception cref="StateException">A feeder is closed, or the group cannot go on.</exception>
    /// <exception cref="NonFiniteException">
    /// A loss or a gradient is not finite, and <see cref="OnNonFinite"/> is "raise".
    /// </exception>
    /// <exception cref="InvalidArgumentException">
    /// A setting is out of range, or lacks another that it needs.
    /// </exception>
    /// <exception cref="FileException">The log or a checkpoint cannot be written.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public double[] Fit(
        Feeder feeder, int epochs = 1, IProgress<TrainingProgress>? progress = null,
        CancellationToken cancellationToken = default, string? logDir = null, IReadOnlyList<string>? metrics = null,
        long logEvery = 100, Feeder? validation = null, string? monitor = null, string? mode = null,
        int? patience = null, double minDelta = 0, bool? keepBest = null, string? checkpoint = null,
        int checkpointEvery = 1, long? checkpointEverySteps = null)
    {
        ArgumentNullException.ThrowIfNull(feeder);
        cancellationToken.ThrowIfCancellationRequested();
        if (logDir is null && validation is null && metrics is not null)
        {
            throw new InvalidArgumentException("metrics need a logDir or validation to be recorded with");
        }
        using var scratch = new Scratch();
        using FeederHandle none = new();
        using var hold = new HandleHold(validation?.Handle ?? none);
        var options = new hr_fit_options
        {
            struct_size = (ulong)sizeof(hr_fit_options),
            metrics = scratch.Texts(metrics),
            metric_count = metrics?.Count ?? 0,
            validation = validation?.Handle.DangerousGetHandle() ?? default,
            monitor = scratch.Text(monitor),
            mode = scratch.Text(mode),
            patience = Jobs.Positive(patience, "patience"),
            min_delta = minDelta,
            keep_best = keepBest is bool keep ? scratch.Copy(keep ? 1 : 0) : null,
            checkpoint = scratch.Text(checkpoint),
            checkpoint_every = Jobs.Positive(checkpointEvery, "checkpoint_every"),
            checkpoint_every_steps = Jobs.Positive(checkpointEverySteps, "checkpoint_every_steps"),
        };
        Check(hr_trainer_begin_fit_with_options(Handle, feeder.Handle, epochs, &options, out JobHandle job));
        using (job)
        {
            if (logDir is not null) TensorBoard.SetLog(job, logDir, metrics, logEvery);
            return Jobs.Complete(job, feeder, validation, group, progress, cancellationToken);
        }
    }

    /// <summary>Runs one whole epoch in evaluation mode. The feeder keeps its position.</summary>
    /// <param name="feeder">The batches.</param>
    /// <param name="outputs">The names to average, or null for the loss.</param>
    /// <param name="progress">Is told on the calling thread, about every 100 ms.</param>
    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <param name="logDir">A folder in which TensorBoard gets the means.</param>
    /// <returns>Each output's mean over the samples, which in a group are those of all ranks.</returns>
    /// <exception cref="UnknownNameException">
    /// The batches lack an input, or a name that is asked for is not the model's.
    /// </exception>
    /// <exception cref="ShapeException">A stream's shape does not fit the model.</exception>
    /// <exception cref="DTypeException">
    /// A stream's type does not fit the model, or an output to average is not float32.
    /// </exception>
    /// <exception cref="OutOfRangeException">A label, length or index in a batch is out of range.</exception>
    /// <exception cref="StateException">A feeder is closed, or the group cannot go on.</exception>
    /// <exception cref="InvalidArgumentException">The list of outputs is empty.</exception>
    /// <exception cref="FileException">The log cannot be written.</exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public IReadOnlyDictionary<string, double> Evaluate(
        Feeder feeder, IReadOnlyList<string>? outputs = null, IProgress<TrainingProgress>? progress = null,
        CancellationToken cancellationToken = default, string? logDir = null)
    {
        ArgumentNullException.ThrowIfNull(feeder);
        cancellationToken.ThrowIfCancellationRequested();
        string[] names = outputs is null ? [loss] : [.. outputs.Distinct()];
        using var scratch = new Scratch();
        Check(hr_trainer_begin_evaluate(Handle, feeder.Handle, scratch.Texts(names), names.Length, out var job));
        using (job)
        {
            if (logDir is not null) TensorBoard.SetLog(job, logDir);
            return names.Zip(Jobs.Complete(job, feeder, null, group, progress, cancellationToken)).ToDictionary();
        }
    }
}
