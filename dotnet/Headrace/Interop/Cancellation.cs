using System.Runtime.InteropServices;

namespace Headrace.Interop;

// While one exists, its token ends this thread's native call: through the core's flag, or in a wait for an MPI rank.
internal readonly unsafe ref struct Cancellation
{
    private static readonly void* IsRequestedFunction = Callback.To<hr_interrupt_callback>(IsRequested);

    [ThreadStatic]
    private static CancellationToken current;

    // Kept from call to call, so that a token costs no allocation.
    [ThreadStatic]
    private static int[]? spareFlag;

    private readonly int[]? flag;
    private readonly GCHandle pin;
    private readonly CancellationTokenRegistration registration;
    private readonly CancellationToken outerToken;

    // The host program may have a flag of its own on this thread, as Python has.
    private readonly int* outerFlag;

    public Cancellation(CancellationToken token)
    {
        if (!token.CanBeCanceled) return;
        token.ThrowIfCancellationRequested();
        (flag, spareFlag) = (spareFlag ?? new int[1], null);
        flag[0] = 0;
        registration = token.Register(static flag => Volatile.Write(ref ((int[])flag!)[0], 1), flag);
        pin = GCHandle.Alloc(flag, GCHandleType.Pinned);
        outerFlag = hr_set_thread_cancel_flag((int*)pin.AddrOfPinnedObject());
        (outerToken, current) = (current, token);
    }

    public static void Watch(GroupHandle group) => Check(hr_group_set_interrupt(group, IsRequestedFunction, null));

    // For a call that has just failed. An ended wait for a rank reports that the group is over.
    public static void ThrowIfCause(int status)
    {
        if (status is HR_ERROR_INTERRUPTED or HR_ERROR_STATE) current.ThrowIfCancellationRequested();
    }

    public void Dispose()
    {
        if (flag is null) return;
        _ = hr_set_thread_cancel_flag(outerFlag);
        registration.Dispose();
        pin.Free();
        (current, spareFlag) = (outerToken, flag);
    }

    [MonoPInvokeCallback(typeof(hr_interrupt_callback))]
    private static int IsRequested(void* _) => current.IsCancellationRequested ? 1 : 0;
}
