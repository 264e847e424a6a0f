// What .NET 8 and later have, and .NET Standard has not.
#if NET
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.InteropServices.Marshalling;

[assembly: DisableRuntimeMarshalling]

// A library that was compiled for .NET Standard names that build's copy of this type in each `init` that it calls.
[assembly: TypeForwardedTo(typeof(IsExternalInit))]

namespace Headrace.Interop;

internal static partial class Native
{
    private static readonly Lazy<nint> Library = new(() =>
    {
        nint library = LibraryFile.Load();
        ShutDownAtExit();
        return library;
    });

    static Native() => NativeLibrary.SetDllImportResolver(typeof(Native).Assembly, Resolve);

    public static bool IsLoaded => Library.IsValueCreated;

    private static nint Resolve(string name, Assembly assembly, DllImportSearchPath? searchPath) =>
        name == Name ? Library.Value : 0;
}

[CustomMarshaller(typeof(string), MarshalMode.ManagedToUnmanagedIn, typeof(TextMarshaller))]
internal static partial class TextMarshaller;

internal static class HalfFloats
{
    // Null unless T is Half.
    public static Tensor? Widen<T>(ReadOnlySpan<T> values, ReadOnlySpan<long> shape) where T : unmanaged =>
        default(T) is Half ? Tensor.CopyAs<T, Half, float>(values, shape, half => (float)half) : null;
}
#endif
