namespace Headrace;

/// <summary>How far a fit or an evaluation has come. It is reported about every 100 ms and after each epoch.</summary>
/// <param name="Epoch">Counted from 0 in this call.</param>
/// <param name="Batch">The batches finished in this epoch.</param>
/// <param name="BatchCount">The batches in this epoch, or null if the source cannot tell.</param>
/// <param name="Samples">The samples finished in this call.</param>
/// <param name="Elapsed">The time since the call began.</param>
/// <param name="Loss">This epoch's mean so far of the loss, or the first output. NaN until there is one.</param>
/// <param name="EpochFinished">Whether this is the epoch's last report.</param>
public readonly record struct TrainingProgress(
    long Epoch, long Batch, long? BatchCount, long Samples, TimeSpan Elapsed, double Loss, bool EpochFinished);
