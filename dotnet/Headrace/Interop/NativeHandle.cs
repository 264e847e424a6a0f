using System.Runtime.InteropServices;

namespace Headrace.Interop;

internal abstract class NativeHandle() : SafeHandle(0, ownsHandle: true)
{
    public override bool IsInvalid => handle == 0;

    // The native bytes that this handle keeps alive, as far as the collector has been told.
    public long Weight { get; private set; }

    public void AddWeight(long bytes)
    {
        Weight += bytes;
        MemoryPressure.Change(bytes);
    }

    // Gives the native object to someone else. From then on this handle counts as disposed.
    public nint Detach()
    {
        ObjectDisposedException.ThrowIf(IsClosed, this);
        SetHandleAsInvalid();
        return handle;
    }

    protected abstract void Release();

    protected sealed override bool ReleaseHandle()
    {
        Release();
        if (Weight != 0) MemoryPressure.Change(-Weight);
        return true;
    }
}
