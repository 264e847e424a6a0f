using System.Runtime.InteropServices;

namespace Headrace.Interop;

// While one exists, its token can end this thread's native call: a model's loop, or a wait for an MPI rank.
internal readonly unsafe ref struct Cancellation : IDisposable
{
    [ThreadStatic]
    private static CancellationToken current;

    private readonly bool active;
    private readonly CancellationToken outerToken;

    // The host program may have a callback of its own on this thread, as Python has.
    private readonly delegate* unmanaged<void*, int> outerCallback;
    private readonly void* outerContext;

    public Cancellation(CancellationToken token)
    {
        if (!token.CanBeCanceled) return;
        token.ThrowIfCancellationRequested();
        delegate* unmanaged<void*, int> callback;
        void* context;
        Check(hr_get_thread_interrupt(&callback, &context));
        outerCallback = callback;
        outerContext = context;
        (active, outerToken, current) = (true, current, token);
        hr_set_thread_interrupt(&IsRequested, null);
    }

    public static void Watch(GroupHandle group) => Check(hr_group_set_interrupt(group, &IsRequested, null));

    // For a call that has just failed. An ended wait for a rank reports that the group is over.
    public static void ThrowIfCause(int status)
    {
        if (status is HR_ERROR_INTERRUPTED or HR_ERROR_STATE) current.ThrowIfCancellationRequested();
    }

    public void Dispose()
    {
        if (!active) return;
        hr_set_thread_interrupt(outerCallback, outerContext);
        current = outerToken;
    }

    [UnmanagedCallersOnly]
    private static int IsRequested(void* _) => current.IsCancellationRequested ? 1 : 0;
}
