using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;

namespace Headrace.Interop;

// The managed end of a group over the caller's collectives. The core's context is a root for it until the deleter runs.
internal sealed unsafe class GroupCallbacks(ICollectives collectives)
{
    private const int LongestSpan = 1 << 30;

    private static readonly void* AllReduce = Callback.To<hr_all_reduce_callback>(OnAllReduce);
    private static readonly void* Broadcast = Callback.To<hr_broadcast_callback>(OnBroadcast);
    private static readonly void* DeviceAllReduce = Callback.To<hr_device_all_reduce_callback>(OnDeviceAllReduce);
    private static readonly void* Deleter = Callback.To<hr_deleter>(OnDelete);

    private readonly ICollectives collectives = collectives;
    private ExceptionDispatchInfo? failure;

    public GroupHandle Create(int rank, int worldSize, int localRank)
    {
        var root = GCHandle.Alloc(this);
        try
        {
            Check(hr_group_create(
                rank, worldSize, localRank, AllReduce, Broadcast, (void*)GCHandle.ToIntPtr(root), Deleter,
                out GroupHandle group));
            return group;
        }
        catch
        {
            root.Free();
            throw;
        }
    }

    public void OfferDeviceAllReduce(GroupHandle group)
    {
        if (collectives is IDeviceCollectives) Check(hr_group_set_device_all_reduce(group, DeviceAllReduce));
    }

    public ExceptionDispatchInfo? TakeFailure() => Interlocked.Exchange(ref failure, null);

    // Catches everything, since an exception that reached the core would end the process.
    private static int Run(void* context, Action<ICollectives> collective)
    {
        var callbacks = (GroupCallbacks)GCHandle.FromIntPtr((nint)context).Target!;
        try
        {
            collective(callbacks.collectives);
            return HR_OK;
        }
        catch (Exception exception)
        {
            callbacks.failure = ExceptionDispatchInfo.Capture(exception);
            return HR_ERROR_CALLBACK;
        }
    }

    private static int InPieces(void* context, long count, Action<ICollectives, long, int> piece) => Run(context, own =>
    {
        for (long first = 0; first < count; first += LongestSpan)
        {
            piece(own, first, (int)Math.Min(count - first, LongestSpan));
        }
    });

    [MonoPInvokeCallback(typeof(hr_device_all_reduce_callback))]
    private static int OnDeviceAllReduce(void* context, void* data, long count, int dtype, long stream) => Run(
        context, own => ((IDeviceCollectives)own).AllReduceOnDevice((nint)data, count, (DType)dtype, (nint)stream));

    [MonoPInvokeCallback(typeof(hr_all_reduce_callback))]
    private static int OnAllReduce(void* context, float* values, long count) =>
        InPieces(context, count, (own, first, length) => own.AllReduce(new Span<float>(values + first, length)));

    [MonoPInvokeCallback(typeof(hr_broadcast_callback))]
    private static int OnBroadcast(void* context, void* data, long bytes, int root) => InPieces(
        context, bytes, (own, first, length) => own.Broadcast(new Span<byte>((byte*)data + first, length), root));

    [MonoPInvokeCallback(typeof(hr_deleter))]
    private static void OnDelete(void* context) => GCHandle.FromIntPtr((nint)context).Free();
}
