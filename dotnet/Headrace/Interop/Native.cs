using System.Reflection;
using System.Runtime.InteropServices;

namespace Headrace.Interop;

// Loads the library whose functions Native.g.cs declares.
internal static partial class Native
{
    private const string Name = "headrace";

    private static readonly Lazy<nint> Library = new(Load);

    static Native() => NativeLibrary.SetDllImportResolver(typeof(Native).Assembly, Resolve);

    private static nint Resolve(string name, Assembly assembly, DllImportSearchPath? searchPath) =>
        name == Name ? Library.Value : 0;

    private static nint Load()
    {
        nint library = LibraryFile.Load();

        // Finalizers do not run at exit, so feeders' threads may still be calling back into a dying runtime.
        AppDomain.CurrentDomain.ProcessExit += (_, _) => hr_shutdown();
        return library;
    }
}
