using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;

namespace Headrace.Interop;

// The managed end of a callback source. The core's context is a root for it until the deleter runs, and the
// functions that the core calls are static, so nothing here depends on the caller keeping a delegate alive.
internal abstract unsafe class SourceCallbacks
{
    protected static void* BeginEpochFunction { get; } = Callback.To<hr_begin_epoch_callback>(OnBeginEpoch);

    protected static void* Deleter { get; } = Callback.To<hr_deleter>(OnDelete);

    public Failure Latest { get; } = new();

    public SourceHandle Create()
    {
        var root = GCHandle.Alloc(this);
        try
        {
            Check(Create((void*)GCHandle.ToIntPtr(root), out SourceHandle source));
            return source;
        }
        catch
        {
            root.Free();
            throw;
        }
    }

    protected abstract int Create(void* context, out SourceHandle source);

    protected virtual void BeginEpoch(long epoch)
    {
    }

    protected virtual void Finish()
    {
    }

    // Every callback runs inside this, since an exception that reached the core would end the process.
    protected static int Guard<TCallbacks>(void* context, Action<TCallbacks> body) where TCallbacks : SourceCallbacks
    {
        var callbacks = (TCallbacks)GCHandle.FromIntPtr((nint)context).Target!;
        try
        {
            body(callbacks);
            return HR_OK;
        }
        catch (Exception exception)
        {
            callbacks.Latest.Exception = ExceptionDispatchInfo.Capture(exception);
            return HR_ERROR_CALLBACK;
        }
    }

    [MonoPInvokeCallback(typeof(hr_begin_epoch_callback))]
    private static int OnBeginEpoch(void* context, long epoch) =>
        Guard<SourceCallbacks>(context, callbacks => callbacks.BeginEpoch(epoch));

    [MonoPInvokeCallback(typeof(hr_deleter))]
    private static void OnDelete(void* context)
    {
        Guard<SourceCallbacks>(context, callbacks => callbacks.Finish());
        GCHandle.FromIntPtr((nint)context).Free();
    }

    // Apart from the callbacks, so that a closed feeder holds none of the caller's data.
    internal sealed class Failure
    {
        public ExceptionDispatchInfo? Exception { get; set; }
    }
}
