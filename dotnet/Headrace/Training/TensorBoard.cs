namespace Headrace;

/// <summary>Values of your own for TensorBoard.</summary>
public static unsafe class TensorBoard
{
    /// <summary>
    /// Adds a value to this process's event file, the one that a fit writes to. Nothing is buffered, so there is
    /// nothing to dispose.
    /// </summary>
    /// <param name="logDir">The folder of the file. It is made if need be.</param>
    /// <param name="tag">The name of the curve, such as "val/bleu".</param>
    /// <param name="value">The point's height.</param>
    /// <param name="step">Its place along the curve, such as <see cref="Trainer.Steps"/>.</param>
    /// <exception cref="InvalidArgumentException">The folder's name or the tag is empty.</exception>
    /// <exception cref="FileException">The folder or the file cannot be written.</exception>
    public static void LogScalar(string logDir, string tag, double value, long step)
    {
        ArgumentNullException.ThrowIfNull(logDir);
        ArgumentNullException.ThrowIfNull(tag);
        Check(hr_log_scalar(logDir, tag, value, step));
    }

    internal static void SetLog(
        JobHandle job, string logDir, IReadOnlyList<string>? metrics = null, long logEvery = 100)
    {
        using var scratch = new Scratch();
        var options = new hr_log_options
        {
            struct_size = (ulong)sizeof(hr_log_options),
            metrics = scratch.Texts(metrics),
            metric_count = metrics?.Count ?? 0,
            log_every = Jobs.Positive(logEvery, "log_every"),
        };
        Check(hr_job_set_log(job, logDir, &options));
    }
}
