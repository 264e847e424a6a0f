namespace Headrace;

/// <summary>Updates a model's parameters to minimize one of its outputs.</summary>
public sealed unsafe partial class Trainer : IDisposable
{
    private readonly TrainerHandle handle;
    private readonly string loss;
    private readonly Group? group;
    private readonly string recipe;

    /// <summary>Makes a trainer without a schedule, parameter groups, accumulation or an average.</summary>
    /// <inheritdoc cref="Trainer(Model, Optimizer, string, IReadOnlyList{string}, double?, Group, IReadOnlyDictionary{string, string}, Schedule, IReadOnlyList{ParamGroup}, long, double?)"
    ///     path="/param[position() &lt;= 7]|/exception"/>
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
    /// <param name="parameters">Those to train, or null for all but frozen ones. The rest stay as they are.</param>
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
    /// <exception cref="UnknownNameException">
    /// The loss, a parameter or a carried name is not the model's, or a pattern matches no parameter.
    /// </exception>
    /// <exception cref="ShapeException">
    /// The loss is not one number, or a carried output's shape does not fit its input.
    /// </exception>
    /// <exception cref="DTypeException">
    /// The loss is not float32, or a carried output's type is not its input's.
    /// </exception>
    /// <exception cref="InvalidArgumentException">
    /// A setting is out of range, the loss depends on no parameter that is trained, or the ranks differ in their model
    /// or settings.
    /// </exception>
    /// <exception cref="StateException">The group cannot go on.</exception>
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
        if (group is not null) handle.NoteCallingThread();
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
    /// <param name="batch">The inputs of the loss.</param>
    /// <exception cref="OutOfRangeException">
    /// A label is out of range, and the update was skipped. On a GPU, the next host read throws this instead.
    /// </exception>
    /// <exception cref="NonFiniteException">The same for a loss or a gradient that is not finite.</exception>
    /// <exception cref="UnknownNameException">
    /// An input is missing, or a name that is asked for is not the model's.
    /// </exception>
    /// <exception cref="ShapeException">An input's shape does not fit the model.</exception>
    /// <exception cref="DTypeException">An input's type is not the one that the model takes.</exception>
    public void Step(BatchView batch) => Check(hr_trainer_step(Handle, batch.Handle, null, 0, null));

    /// <inheritdoc cref="Step(BatchView)"/>
    public void Step(IReadOnlyDictionary<string, Tensor> batch)
    {
        using var map = new MapArgument(batch);
        Check(hr_trainer_step(Handle, map.Handle, null, 0, null));
    }

    /// <param name="batch">The inputs of the loss and of the outputs.</param>
    /// <param name="outputs">The names of outputs or layers to return.</param>
    /// <returns>The named outputs, from the same forward pass.</returns>
    /// <inheritdoc cref="Step(BatchView)"/>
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
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    /// <inheritdoc cref="Step(BatchView)" path="/exception"/>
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

    /// <param name="batch">The inputs of the loss and of the outputs.</param>
    /// <param name="outputs">The names of outputs or layers to return.</param>
    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <returns>The named outputs, from the same forward pass.</returns>
    /// <inheritdoc cref="Step(BatchView, CancellationToken)"/>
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

    /// <summary>Takes a step with gradients of your own. It waits for the device.</summary>
    /// <remarks>
    /// They are checked, accumulated and clipped as those of a step are, and in a group averaged over the ranks. Those
    /// of frozen parameters are ignored.
    /// </remarks>
    /// <param name="gradients">By the names of their parameters, as <c>Model.Gradients</c> gives them.</param>
    /// <exception cref="UnknownNameException">A name is not a parameter's.</exception>
    /// <exception cref="ShapeException">A gradient's shape is not its parameter's.</exception>
    /// <exception cref="DTypeException">A gradient is not of floats.</exception>
    /// <exception cref="InvalidArgumentException">None is for a parameter that is trained.</exception>
    /// <exception cref="NonFiniteException">
    /// A gradient is not finite, and <see cref="OnNonFinite"/> is "raise".
    /// </exception>
    public void ApplyGradients(IReadOnlyDictionary<string, Tensor> gradients)
    {
        using var map = new MapArgument(gradients);
        Check(hr_trainer_apply_gradients(Handle, map.Handle));
    }

    /// <summary>Tells a <see cref="PlateauSchedule"/> the latest value of a metric.</summary>
    /// <param name="value">The metric, such as a validation loss.</param>
    /// <param name="mode">"min" if it should fall, or "max" if it should rise.</param>
    /// <exception cref="StateException">The trainer has no such schedule.</exception>
    /// <exception cref="InvalidArgumentException">The mode is neither of those.</exception>
    public void ReportMetric(double value, string mode = "min") => Check(hr_trainer_report_metric(Handle, value, mode));

    /// <summary>The average of the weights and of the running statistics, as it is now.</summary>
    /// <returns>A new model on the same device.</returns>
    /// <exception cref="StateException">The trainer was made without <c>emaDecay</c>.</exception>
    public Model EmaModel() => Model.AverageOf(Handle);

    /// <summary>
    /// Writes a checkpoint, atomically: the model, and all of the trainer's state, with its history and metadata. In a
    /// group every rank calls this, and rank 0 writes. Without a group, another thread may call it during a fit.
    /// </summary>
    /// <param name="path">The file.</param>
    /// <param name="feeder">A feeder whose position is saved too, or null.</param>
    /// <param name="cancellationToken">Is checked every few megabytes.</param>
    /// <exception cref="FileException">The file cannot be written.</exception>
    /// <exception cref="InvalidArgumentException">The path ends in ".onnx", or the model has a custom op.</exception>
    /// <exception cref="StateException">
    /// In a group, another thread is using the trainer, or the group cannot go on.
    /// </exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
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
    /// <param name="path">The checkpoint.</param>
    /// <param name="feeder">A feeder to put back at the saved position, or null.</param>
    /// <param name="cancellationToken">Is checked every few megabytes.</param>
    /// <exception cref="FileMissingException">There is no such file.</exception>
    /// <exception cref="FileException">The file cannot be read.</exception>
    /// <exception cref="DataFormatException">The file is not a checkpoint, or is truncated or corrupt.</exception>
    /// <exception cref="UnknownNameException">Its parameters have other names than the model's.</exception>
    /// <exception cref="ShapeException">Its parameters have other shapes than the model's.</exception>
    /// <exception cref="InvalidArgumentException">
    /// It is of another recipe or feeder, or has no position for the feeder.
    /// </exception>
    /// <exception cref="StateException">
    /// In a group, another thread is using the trainer, or the group cannot go on.
    /// </exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public void Load(string path, Feeder? feeder = null, CancellationToken cancellationToken = default)
    {
        ArgumentNullException.ThrowIfNull(path);
        using var cancellation = new Cancellation(cancellationToken);
        using FeederHandle none = new();
        Check(hr_trainer_load(Handle, path, feeder?.Handle ?? none));
    }

    /// <summary>The recipe, and the steps taken.</summary>
    /// <inheritdoc/>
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
