// .NET Standard leaves finding the library to the runtime, may run on Mono, and has no Half.
#if !NET
using System.Runtime.CompilerServices;
using System.Text;

namespace Headrace.Interop;

internal static unsafe partial class Native
{
    static Native()
    {
        byte* version;
        try
        {
            version = hr_version();
        }
        catch (DllNotFoundException error)
        {
            throw new DllNotFoundException(
                $"{Name}, Headrace's native library, cannot be loaded. Put the one for this platform, from the " +
                "package's folder runtimes, beside Headrace.dll.", error);
        }
        RequireVersion(Name, version);
        ShutDownAtExit();
    }

    public static bool IsLoaded => true;
}

// At exit, Mono waits for every native thread that has ever called managed code. So those are ended first.
internal abstract partial class NativeHandle
{
    private static readonly Lazy<ConditionalWeakTable<NativeHandle, object?>> WithThreads = new(() =>
    {
        AppDomain.CurrentDomain.ProcessExit += (_, _) =>
        {
            foreach (var (handle, _) in WithThreads!.Value) handle.Dispose();
        };
        return [];
    });

    partial void ReleaseAtExit() => WithThreads.Value.Add(this, null);
}

internal static partial class TextMarshaller
{
    public static byte[]? ToBytes(string? text) => text is null ? null : Encoding.UTF8.GetBytes(Checked(text) + '\0');
}

internal static class HalfFloats
{
    public static Tensor? Widen<T>(ReadOnlySpan<T> _, ReadOnlySpan<long> __) => null;
}
#endif
