namespace Headrace.Interop;

// Puts off a handle's release, by the collector or by another thread, while text that belongs to it is read.
internal readonly ref struct HandleHold : IDisposable
{
    private readonly NativeHandle handle;

    public HandleHold(NativeHandle handle)
    {
        bool held = false;
        handle.DangerousAddRef(ref held);
        this.handle = handle;
    }

    public void Dispose() => handle.DangerousRelease();
}
