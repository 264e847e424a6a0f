namespace Headrace;

/// <summary>Updates a model's parameters to minimize one of its outputs.</summary>
public sealed unsafe partial class Trainer : IDisposable
{
    private readonly TrainerHandle handle;
    private readonly string loss;
    private readonly Group? group;
    private readonly string recipe;

    /// <summary>Makes a trainer without a schedule, parameter groups, accumulation or an average.</summary>
    public Trainer(
        Model model, Optimizer optimizer, string loss, IReadOnlyList<string>? parameters, double? clipGradNorm,
        Group? group, IReadOnlyDictionary<string, string>? carry)
        : this(model, optimizer, loss, parameters, clipGradNorm, group, carry, schedule: null)
    {
    }

    /// <summary>Makes a trainer, which keeps the model alive.</summary>
    /// <param name="model">The model to train.</param>
    /// <param name="optimizer">Such as an <see cref="Sgd"/> or an <see cref="AdamW"/>.</param>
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
    /// <param name="schedule">How the learning rate changes from update to update.</param>
    /// <param name="paramGroups">A parameter takes its settings from the first that matches it.</param>
    /// <param name="accumulate">The steps whose mean gradient makes one update.</param>
    /// <param name="emaDecay">The decay, at each update, of the average for <see cref="EmaModel"/>.</param>
    public Trainer(
        Model model, Optimizer optimizer, string loss = "loss", IReadOnlyList<string>? parameters = null,
        double? clipGradNorm = null, Group? group = null, IReadOnlyDictionary<string, string>? carry = null,
        Schedule? schedule = null, IReadOnlyList<ParamGroup>? paramGroups = null, long accumulate = 1,
        double? emaDecay = null)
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
            group = group?.Handle.DangerousGetHandle() ?? default,
            schedule = schedule is null ? null : scratch.Copy(schedule.ToNative(scratch)),
            param_groups = ParamGroup.ToNative(paramGroups ?? [], scratch),
            param_group_count = paramGroups?.Count ?? 0,
            accumulate = Jobs.Positive(accumulate, "accumulate"),
            ema_decay = emaDecay is double decay ? scratch.Copy(decay) : null,
        };
        object?[] parts =
        [
            optimizer, $"Loss = {loss}", clipGradNorm is null ? null : $"ClipGradNorm = {clipGradNorm}", schedule,
            .. paramGroups ?? [], accumulate == 1 ? null : $"Accumulate = {accumulate}",
            emaDecay is null ? null : $"EmaDecay = {emaDecay}",
        ];
        recipe = string.Join(", ", parts.OfType<object>());
        (Model, this.loss, this.group) = (model, loss, group);
        Check(hr_trainer_create(model.Handle, &rule, &options, out handle));
    }

    /// <summary>The model that is trained. Disposing the trainer does not dispose it.</summary>
    public Model Model { get; }

    /// <summary>The learning rate of the next update. Setting it scales the rest of a schedule.</summary>
    /// <remarks>Under a schedule that counts updates, reading or setting it waits for the device.</remarks>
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

    /// <summary>How many of <see cref="Steps"/> were skipped. Reading it waits for the device.</summary>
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

    /// <summary>Up to 1 MiB of your own text, which checkpoints hold. To change it, set it whole.</summary>
    public IReadOnlyDictionary<string, string> Metadata
    {
        get
        {
            Check(hr_trainer_get_metadata(Handle, out NamesHandle keys, out NamesHandle values));
            return IncompatibleKeys.Take(keys).Zip(IncompatibleKeys.Take(values)).ToDictionary();
        }
        set
        {
            ArgumentNullException.ThrowIfNull(value);
            using var scratch = new Scratch();
            Check(hr_trainer_set_metadata(
                Handle, scratch.Texts([.. value.Keys]), scratch.Texts([.. value.Values]), value.Count));
        }
    }

    private TrainerHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Trainer)) : handle;

    /// <summary>Makes the next step start from a carried state of zeros, as each epoch of a fit does.</summary>
    public void ResetCarry() => Check(hr_trainer_reset_carry(Handle));

    /// <summary>Learns from one batch in one native call, which waits for the device only in a group.</summary>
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
    /// <param name="cancellationToken">Is checked before each layer.</param>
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

    /// <summary>Takes a step with gradients of your own, by parameter. It waits for the device.</summary>
    /// <remarks>
    /// They are checked, accumulated and clipped as those of a step are, and in a group averaged over the ranks. Those
    /// of frozen parameters are ignored.
    /// </remarks>
    public void ApplyGradients(IReadOnlyDictionary<string, Tensor> gradients)
    {
        using var map = new MapArgument(gradients);
        Check(hr_trainer_apply_gradients(Handle, map.Handle));
    }

    /// <summary>Tells a <see cref="PlateauSchedule"/> a metric that should fall, or with "max" rise.</summary>
    public void ReportMetric(double value, string mode = "min") => Check(hr_trainer_report_metric(Handle, value, mode));

    /// <summary>A new model with the average of the weights and of the running statistics, as it is now.</summary>
    public Model EmaModel() => Model.AverageOf(Handle);

    /// <summary>
    /// Writes a checkpoint, atomically: the model, all of the trainer's state, with its history and metadata, and the
    /// position of <paramref name="feeder"/>. In a group every rank calls this, and rank 0 writes.
    /// Without a group, another thread may call it during a fit.
    /// </summary>
    public void Save(string path, Feeder? feeder = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(path);
        using var cancellation = new Cancellation(cancellationToken);
        using FeederHandle none = new();
        Check(hr_trainer_save(Handle, path, feeder?.Handle ?? none));
    }

    /// <summary>
    /// Resumes from a checkpoint. One of another model, recipe or feeder is refused, and changes nothing. In a group
    /// every rank calls this, and rank 0 reads.
    /// </summary>
    public void Load(string path, Feeder? feeder = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(path);
        using var cancellation = new Cancellation(cancellationToken);
        using FeederHandle none = new();
        Check(hr_trainer_load(Handle, path, feeder?.Handle ?? none));
    }

    /// <summary>The recipe, and the steps taken.</summary>
    public override string ToString() =>
        $"Trainer {{ {recipe}, {(handle.IsClosed ? "Disposed" : $"Steps = {Steps}")} }}";

    /// <summary>Releases the trainer and the optimizer's state. The model keeps its parameters.</summary>
    public void Dispose() => handle.Dispose();

    // Throws what the group's own collectives threw, if that is why a call has failed.
    private void Check(int status)
    {
        group?.ThrowIfCallbackFailed(status);
        Status.Check(status);
    }

    private Batch Step(TensorMapHandle batch, IReadOnlyList<string> outputs)
    {
        ArgumentNullException.ThrowIfNull(outputs);
        using var scratch = new Scratch();
        Check(hr_trainer_step(Handle, batch, scratch.Texts(outputs), outputs.Count, out TensorMapHandle results));
        return new Batch(results);
    }
}
