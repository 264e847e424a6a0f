// .NET Standard leaves finding the library to the runtime, and has no Half.
#if !NET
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

internal static partial class TextMarshaller
{
    public static byte[]? ToBytes(string? text) => text is null ? null : Encoding.UTF8.GetBytes(Checked(text) + '\0');
}

internal static class HalfFloats
{
    public static Tensor? Widen<T>(ReadOnlySpan<T> _, ReadOnlySpan<long> __) => null;
}
#endif
