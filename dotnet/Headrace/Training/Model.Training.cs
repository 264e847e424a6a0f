namespace Headrace;

// The last arguments are meant to be named, so they follow the token, as they do for a trainer.
#pragma warning disable CA1068

public sealed unsafe partial class Model
{
    /// <summary>Runs one whole epoch in evaluation mode, without a trainer. The feeder keeps its position.</summary>
    /// <param name="feeder">The batches.</param>
    /// <param name="outputs">The names to average, or null for "loss".</param>
    /// <param name="progress">Is told on the calling thread, about every 100 ms.</param>
    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <param name="carry">Maps inputs to the outputs of the batch before, as for a trainer.</param>
    /// <param name="group">The ranks whose samples are taken together.</param>
    /// <returns>Each output's mean over the samples.</returns>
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
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public IReadOnlyDictionary<string, double> Evaluate(
        Feeder feeder, IReadOnlyList<string>? outputs = null, IProgress<TrainingProgress>? progress = null,
        CancellationToken cancellationToken = default, IReadOnlyDictionary<string, string>? carry = null,
        Group? group = null)
    {
        ArgumentNullException.ThrowIfNull(feeder);
        cancellationToken.ThrowIfCancellationRequested();
        string[] names = outputs is null ? ["loss"] : [.. outputs.Distinct()];
        using var scratch = new Scratch();
        using GroupHandle alone = new();
        using var hold = new HandleHold(group?.Handle ?? alone);
        var options = new hr_evaluation_options
        {
            struct_size = (ulong)sizeof(hr_evaluation_options),
            carry = scratch.Carry(carry),
            carry_count = carry?.Count ?? 0,
            group = group?.Handle.DangerousGetHandle() ?? default,
        };
        Check(hr_model_begin_evaluate(
            Handle, feeder.Handle, scratch.Texts(names), names.Length, &options, out JobHandle job));
        using (job)
        {
            return names.Zip(Jobs.Complete(job, feeder, null, group, progress, cancellationToken)).ToDictionary();
        }
    }

    internal static Model AverageOf(TrainerHandle trainer)
    {
        Check(hr_trainer_ema_model(trainer, out ModelHandle average));
        return new Model(average);
    }
}
