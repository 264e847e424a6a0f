using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;

namespace Headrace.Interop;

// The managed end of a custom op. The core's context is a root for it until the deleter runs.
internal sealed unsafe class CustomCallbacks(CustomFunction function, CustomGradient? gradient)
{
    // The core calls back on the thread whose call then fails.
    [ThreadStatic]
    private static ExceptionDispatchInfo? failure;

    public static void* Function { get; } = Callback.To<hr_custom_callback>(OnFunction);

    public static void* Gradient { get; } = Callback.To<hr_custom_callback>(OnGradient);

    public static void* Deleter { get; } = Callback.To<hr_deleter>(OnDelete);

    // For a call that has just failed.
    public static void ThrowIfCause() => Interlocked.Exchange(ref failure, null)?.Throw();

    [MonoPInvokeCallback(typeof(hr_custom_callback))]
    private static int OnFunction(void* context, hr_custom_call* call) => Of(context).Run(call, backward: false);

    [MonoPInvokeCallback(typeof(hr_custom_callback))]
    private static int OnGradient(void* context, hr_custom_call* call) => Of(context).Run(call, backward: true);

    [MonoPInvokeCallback(typeof(hr_deleter))]
    private static void OnDelete(void* context) => GCHandle.FromIntPtr((nint)context).Free();

    private static CustomCallbacks Of(void* context) => (CustomCallbacks)GCHandle.FromIntPtr((nint)context).Target!;

    // Handles of their own, so that a lease may outlast the callback.
    private static Tensor[] Retain(nint* handles, long count, List<Tensor> retained)
    {
        var tensors = new Tensor[count];
        for (int i = 0; i < count; i++)
        {
            using var lent = new TensorHandle();
            lent.Attach(handles[i]);
            int status = hr_tensor_retain(lent, out TensorHandle own);
            lent.Detach();
            Check(status);
            retained.Add(tensors[i] = new Tensor(own));
        }
        return tensors;
    }

    // Catches everything, since an exception that reached the core would end the process.
    private int Run(hr_custom_call* call, bool backward)
    {
        List<Tensor> retained = [];
        try
        {
            Tensor[] inputs = Retain(call->inputs, call->input_count, retained);
            Tensor[] results = Retain(call->results, call->result_count, retained);
            if (backward)
            {
                gradient!(
                    inputs, results, Retain(call->result_gradients, call->result_count, retained),
                    Retain(call->input_gradients, call->input_count, retained));
            }
            else
            {
                function(inputs, results);
            }
            return HR_OK;
        }
        catch (Exception exception)
        {
            failure = ExceptionDispatchInfo.Capture(exception);
            return HR_ERROR_CALLBACK;
        }
        finally
        {
            retained.ForEach(tensor => tensor.Dispose());
        }
    }
}
