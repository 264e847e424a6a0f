using System.Runtime.InteropServices;

namespace Headrace.Interop;

internal static unsafe class Callback
{
    // The address at which the core can call a static method, for as long as the process lives.
    public static void* To<TDelegate>(TDelegate method) where TDelegate : Delegate
    {
        _ = GCHandle.Alloc(method);
        return (void*)Marshal.GetFunctionPointerForDelegate(method);
    }
}

// Compilers that have no JIT to fall back on, as Mono's and Unity's, find callbacks by this name.
[AttributeUsage(AttributeTargets.Method)]
internal sealed class MonoPInvokeCallbackAttribute(Type type) : Attribute
{
    public Type Type { get; } = type;
}
