namespace Headrace;

// The log's arguments are meant to be named, so they follow the token, which callers also pass by position.
#pragma warning disable CA1068

/// <summary>Updates a model's parameters to minimize one of its outputs.</summary>
public sealed unsafe class Trainer : IDisposable
{
    private readonly TrainerHandle handle;
    private readonly string loss;
    private readonly Group? group;

    /// <summary>Makes a trainer, which keeps the model alive.</summary>
    /// <param name="model">The model to train.</param>
    /// <param name="optimizer">An <see cref="Sgd"/>, an <see cref="Adam"/> or an <see cref="AdamW"/>.</param>
    /// <param name="loss">The output to minimize.</param>
    /// <param name="parameters">Those to train, or null for all. The rest are frozen.</param>
    /// <param name="clipGradNorm">The most that the L2 norm of all gradients together may be.</param>
    /// <param name="group">
    /// The ranks that train together. All start from rank 0's parameters, each step follows the mean gradient of all
    /// their samples, and every rank makes the same calls in the same order.
    /// </param>
    /// <param name="carry">
    /// Maps inputs to outputs, such as "h0" to "h": each batch's input is then the output of the batch before, and
    /// zeros at the start of an epoch. No gradient flows back through it.
    /// </param>
    public Trainer(
        Model model, Optimizer optimizer, string loss = "loss", IReadOnlyList<string>? parameters = null,
        double? clipGradNorm = null, Group? group = null, IReadOnlyDictionary<string, string>? carry = null)
    {
        ArgumentNullException.ThrowIfNull(model);
        ArgumentNullException.ThrowIfNull(optimizer);
        ArgumentNullException.ThrowIfNull(loss);
        using var scratch = new Scratch();
        hr_optimizer rule = optimizer.ToNative();
        using GroupHandle alone = new();
        using var hold = new HandleHold(group?.Handle ?? alone);
        var options = new hr_trainer_options
        {
            struct_size = (ulong)sizeof(hr_trainer_options),
            loss = scratch.Text(loss),
            parameters = scratch.Texts(parameters),
            parameter_count = parameters?.Count ?? 0,
            clip_grad_norm = clipGradNorm is double limit ? scratch.Copy(limit) : null,
            carry = scratch.Carry(carry),
            carry_count = carry?.Count ?? 0,
            group = group?.Handle.DangerousGetHandle() ?? 0,
        };
        (Model, this.loss, this.group) = (model, loss, group);
        Check(hr_trainer_create(model.Handle, &rule, &options, out handle));
    }

    /// <summary>The model that is trained. Disposing the trainer does not dispose it.</summary>
    public Model Model { get; }

    /// <summary>The learning rate of the steps to come.</summary>
    public double Lr
    {
        get
        {
            double lr;
            Check(hr_trainer_get_lr(Handle, &lr));
            return lr;
        }
        set => Check(hr_trainer_set_lr(Handle, value));
    }

    /// <summary>The steps taken so far, those before a loaded checkpoint included.</summary>
    public long Steps
    {
        get
        {
            long steps;
            Check(hr_trainer_get_steps(Handle, &steps));
            return steps;
        }
    }

    /// <summary>How many of <see cref="Steps"/> have made no update. Reading it waits for the device.</summary>
    public long SkippedSteps
    {
        get
        {
            long skipped;
            Check(hr_trainer_get_skipped_steps(Handle, &skipped));
            return skipped;
        }
    }

    /// <summary>
    /// What becomes of a step whose loss or gradients have a NaN or an infinity. "raise", the default, skips its update
    /// and throws <see cref="NonFiniteException"/>. "skip" only skips and counts it, and "allow" lets the values reach
    /// the weights.
    /// </summary>
    public string OnNonFinite
    {
        get
        {
            byte* policy;
            Check(hr_trainer_get_on_non_finite(Handle, &policy));
            return TextMarshaller.Read(policy);
        }
        set => Check(hr_trainer_set_on_non_finite(Handle, value));
    }

    private TrainerHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Trainer)) : handle;

    /// <summary>Makes the next step start from a carried state of zeros, as each epoch of a fit does.</summary>
    public void ResetCarry() => Check(hr_trainer_reset_carry(Handle));

    /// <summary>Makes one update in one native call, which waits for the device only in a group.</summary>
    /// <exception cref="OutOfRangeException">
    /// A label is out of range, and the update was skipped. On a GPU, the next host read throws this instead.
    /// </exception>
    /// <exception cref="NonFiniteException">The same for a loss or a gradient that is not finite.</exception>
    public void Step(BatchView batch) => Check(hr_trainer_step(Handle, batch.Handle, null, 0, null));

    /// <inheritdoc cref="Step(BatchView)"/>
    public void Step(IReadOnlyDictionary<string, Tensor> batch)
    {
        using var map = new MapArgument(batch);
        Check(hr_trainer_step(Handle, map.Handle, null, 0, null));
    }

    /// <inheritdoc cref="Step(BatchView)"/>
    /// <returns>The named outputs, from the same forward pass.</returns>
    public Batch Step(BatchView batch, params IReadOnlyList<string> outputs) => Step(batch.Handle, outputs);

    /// <inheritdoc cref="Step(BatchView, IReadOnlyList{string})"/>
    public Batch Step(IReadOnlyDictionary<string, Tensor> batch, params IReadOnlyList<string> outputs)
    {
        using var map = new MapArgument(batch);
        return Step(map.Handle, outputs);
    }

    /// <summary>One update that can be cancelled, and then changes no parameter.</summary>
    /// <param name="batch">The inputs of the loss.</param>
    /// <param name="cancellationToken">Is checked at the start, and about every 100 ms in the model's loops.</param>
    public void Step(BatchView batch, CancellationToken cancellationToken)
    {
        using var cancellation = new Cancellation(cancellationToken);
        Step(batch);
    }

    /// <inheritdoc cref="Step(BatchView, CancellationToken)"/>
    public void Step(IReadOnlyDictionary<string, Tensor> batch, CancellationToken cancellationToken)
    {
        using var cancellation = new Cancellation(cancellationToken);
        Step(batch);
    }

    /// <inheritdoc cref="Step(BatchView, CancellationToken)"/>
    /// <returns>The named outputs, from the same forward pass.</returns>
    public Batch Step(BatchView batch, IReadOnlyList<string> outputs, CancellationToken cancellationToken)
    {
        using var cancellation = new Cancellation(cancellationToken);
        return Step(batch, outputs);
    }

    /// <inheritdoc cref="Step(BatchView, IReadOnlyList{string}, CancellationToken)"/>
    public Batch Step(
        IReadOnlyDictionary<string, Tensor> batch, IReadOnlyList<string> outputs, CancellationToken cancellationToken)
    {
        using var cancellation = new Cancellation(cancellationToken);
        return Step(batch, outputs);
    }

    /// <summary>Trains for more epochs, natively. If it is cancelled or fails, its finished steps are kept.</summary>
    /// <param name="feeder">The batches.</param>
    /// <param name="epochs">How many more epochs.</param>
    /// <param name="progress">Is told on the calling thread, about every 100 ms and after each epoch.</param>
    /// <param name="cancellationToken">Is checked as often.</param>
    /// <param name="logDir">A folder in which TensorBoard gets the loss, metrics, learning rate and speed.</param>
    /// <param name="metrics">
    /// The outputs to record. Null means all float32 scalars that need no other inputs than the loss does.
    /// </param>
    /// <param name="logEvery">The steps between records. There is also one after each epoch.</param>
    /// <returns>Each epoch's mean loss.</returns>
    public double[] Fit(
        Feeder feeder, int epochs = 1, IProgress<TrainingProgress>? progress = null,
        CancellationToken cancellationToken = default, string? logDir = null, IReadOnlyList<string>? metrics = null,
        long logEvery = 100)
    {
        ArgumentNullException.ThrowIfNull(feeder);
        cancellationToken.ThrowIfCancellationRequested();
        if (logDir is null && metrics is not null)
        {
            throw new InvalidArgumentException("metrics are recorded in the log, so they need a logDir");
        }
        Check(hr_trainer_begin_fit(Handle, feeder.Handle, epochs, out JobHandle job));
        using (job)
        {
            if (logDir is not null) TensorBoard.SetLog(job, logDir, metrics, logEvery);
            return Complete(job, feeder, epochs, progress, cancellationToken);
        }
    }

    /// <summary>Runs one whole epoch in evaluation mode. The feeder keeps its position.</summary>
    /// <param name="feeder">The batches.</param>
    /// <param name="outputs">The names to average, or null for the loss.</param>
    /// <param name="progress">Is told on the calling thread, about every 100 ms.</param>
    /// <param name="cancellationToken">Is checked as often.</param>
    /// <param name="logDir">A folder in which TensorBoard gets the means.</param>
    /// <returns>Each output's mean over the samples, which in a group are those of all ranks.</returns>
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
            return names.Zip(Complete(job, feeder, names.Length, progress, cancellationToken)).ToDictionary();
        }
    }

    /// <summary>
    /// Writes a checkpoint, atomically: the model, the optimizer's state, the learning rate, the random and the carried
    /// state, and the position of <paramref name="feeder"/>. In a group every rank calls this, and rank 0 writes.
    /// Without a group, another thread may call it during <see cref="Fit"/>.
    /// </summary>
    public void Save(string path, Feeder? feeder = null)
    {
        ArgumentNullException.ThrowIfNull(path);
        using FeederHandle none = new();
        Check(hr_trainer_save(Handle, path, feeder?.Handle ?? none));
    }

    /// <summary>
    /// Resumes from a checkpoint. One of another model, optimizer or feeder is refused, and changes nothing. In a group
    /// every rank calls this, and rank 0 reads.
    /// </summary>
    public void Load(string path, Feeder? feeder = null)
    {
        ArgumentNullException.ThrowIfNull(path);
        using FeederHandle none = new();
        Check(hr_trainer_load(Handle, path, feeder?.Handle ?? none));
    }

    /// <summary>Releases the trainer and the optimizer's state. The model keeps its parameters.</summary>
    public void Dispose() => handle.Dispose();

    // Throws what the group's own collectives threw, if that is why a call has failed.
    private void Check(int status)
    {
        group?.ThrowIfCallbackFailed(status);
        Status.Check(status);
    }

    private double[] Complete(
        JobHandle job, Feeder feeder, int resultCount, IProgress<TrainingProgress>? progress,
        CancellationToken cancellationToken)
    {
        var state = new hr_progress { struct_size = (ulong)sizeof(hr_progress) };
        while (state.finished == 0)
        {
            using (new Cancellation(cancellationToken))
            {
                int status = hr_job_advance(job, &state);
                group?.ThrowIfCallbackFailed(status);
                feeder.CheckRead(status);
            }
            progress?.Report(new TrainingProgress(
                state.epoch, state.batch, state.batch_count < 0 ? null : state.batch_count, state.samples,
                TimeSpan.FromSeconds(state.seconds), state.loss, state.epoch_finished != 0));
        }
        var results = new double[resultCount];
        fixed (double* start = results) Check(hr_job_results(job, start, resultCount));
        return results;
    }

    private Batch Step(TensorMapHandle batch, IReadOnlyList<string> outputs)
    {
        ArgumentNullException.ThrowIfNull(outputs);
        using var scratch = new Scratch();
        Check(hr_trainer_step(Handle, batch, scratch.Texts(outputs), outputs.Count, out TensorMapHandle results));
        return new Batch(results);
    }
}
