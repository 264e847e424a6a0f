using System.Runtime.InteropServices;

namespace Headrace.Interop;

internal abstract partial class NativeHandle : SafeHandle
{
    // The native bytes that this handle stands for, and that the core does not count.
    private long weight;

    // The marshaller makes a handle before the call that fills it, so old objects go before a new one comes.
    protected NativeHandle() : base(default, ownsHandle: true)
    {
        MemoryPressure.Relieve();

        // Rough sizes of a tensor's header, and of the graph, plans or thread of anything else.
        AddWeight(this is TensorHandle or TensorMapHandle ? 512 : 256 << 10);
    }

    public override bool IsInvalid => handle == default;

    public void AddWeight(long bytes)
    {
        weight += bytes;
        MemoryPressure.Change(bytes);
    }

    // For an object with a native thread that calls managed code.
    public void NoteCallingThread() => ReleaseAtExit();

    // Stands for an object that the core has lent, until Detach.
    public void Attach(nint lent) => SetHandle(lent);

    // Gives the native object to someone else. From then on this handle counts as disposed.
    public nint Detach()
    {
        ObjectDisposedException.ThrowIf(IsClosed, this);
        SetHandleAsInvalid();
        Dispose();
        return handle;
    }

    protected abstract void Release();

    partial void ReleaseAtExit();

    protected sealed override bool ReleaseHandle()
    {
        Release();
        return true;
    }

    protected sealed override void Dispose(bool disposing)
    {
        long before = disposing ? 0 : MemoryPressure.InUse;
        base.Dispose(disposing);
        MemoryPressure.Change(-Interlocked.Exchange(ref weight, 0));
        if (!disposing) MemoryPressure.NoteFinalized(before - MemoryPressure.InUse);
    }
}
