using System.Runtime.InteropServices;

namespace Headrace.Interop;

// Lets a job's token end its wait for an MPI rank that does not answer.
internal static unsafe class GroupInterrupt
{
    [ThreadStatic]
    private static CancellationToken current;

    public static void Watch(GroupHandle group) => Check(hr_group_set_interrupt(group, &OnWait, null));

    // hr_job_advance, whose status it returns unless the token has ended the call.
    public static int Advance(JobHandle job, hr_progress* progress, CancellationToken cancellationToken)
    {
        current = cancellationToken;
        int status = hr_job_advance(job, progress);
        current = default;
        if (status == HR_ERROR_STATE) cancellationToken.ThrowIfCancellationRequested();
        return status;
    }

    [UnmanagedCallersOnly]
    private static int OnWait(void* _) => current.IsCancellationRequested ? 1 : 0;
}
