namespace Headrace;

// Drives a fit or an evaluation in slices, between which it can report and be cancelled.
internal static unsafe class Jobs
{
    // For a count of which C takes 0 for the default.
    public static long Positive(long? count, string name) =>
        count == 0 ? throw new InvalidArgumentException($"{name} must be positive, not 0") : count ?? 0;

    public static double[] Complete(
        JobHandle job, Feeder feeder, Feeder? validation, Group? group, IProgress<TrainingProgress>? progress,
        CancellationToken cancellationToken)
    {
        var state = new hr_progress { struct_size = (ulong)sizeof(hr_progress) };
        while (state.finished == 0)
        {
            using (new Cancellation(cancellationToken))
            {
                int status = hr_job_advance(job, &state);
                group?.ThrowIfCallbackFailed(status);
                CheckRead(status, feeder, validation);
            }
            progress?.Report(new TrainingProgress(
                state.epoch, state.batch, state.batch_count < 0 ? null : state.batch_count, state.samples,
                TimeSpan.FromSeconds(state.seconds), state.loss, state.epoch_finished != 0));
        }
        long count;
        Check(hr_job_result_count(job, &count));
        var results = new double[count];
        fixed (double* start = results) Check(hr_job_results(job, start, count));
        return results;
    }

    // Throws what the source of either feeder threw, if that is why a slice has failed.
    private static void CheckRead(int status, Feeder feeder, Feeder? validation)
    {
        try
        {
            feeder.CheckRead(status);
        }
        catch (HeadraceException) when (status == HR_ERROR_CALLBACK && validation is not null)
        {
            validation.CheckRead(status);
        }
    }
}
