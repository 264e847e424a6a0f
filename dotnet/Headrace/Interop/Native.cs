using System.Reflection;
using System.Runtime.InteropServices;

namespace Headrace.Interop;

// Finds and loads the library whose functions Native.g.cs declares.
internal static partial class Native
{
    private const string Name = "headrace";
    private const string PathVariable = "HEADRACE_LIBRARY";

    private static readonly Lazy<nint> Library = new(Load);

    static Native() => NativeLibrary.SetDllImportResolver(typeof(Native).Assembly, Resolve);

    private static nint Resolve(string name, Assembly assembly, DllImportSearchPath? searchPath) =>
        name == Name ? Library.Value : 0;

    private static nint Load()
    {
        string? named = Environment.GetEnvironmentVariable(PathVariable);
        string[] places = string.IsNullOrEmpty(named) ? DefaultPlaces() : [Path.GetFullPath(named)];
        string path = places.FirstOrDefault(File.Exists) ?? throw new DllNotFoundException(
            $"Headrace's native library was not found. Looked for: {string.Join(", ", places)}. " +
            $"Put it beside Headrace.dll and leave {PathVariable} unset, or set that to its path.");
        nint library = NativeLibrary.Load(path);

        // Finalizers do not run at exit, so feeders' threads may still be calling back into a dying runtime.
        AppDomain.CurrentDomain.ProcessExit += (_, _) => hr_shutdown();
        return library;
    }

    private static string[] DefaultPlaces()
    {
        string file = OperatingSystem.IsWindows() ? $"{Name}.dll"
            : OperatingSystem.IsMacOS() ? $"lib{Name}.dylib" : $"lib{Name}.so";
        string packaged = Path.Combine("runtimes", RuntimeInformation.RuntimeIdentifier, "native", file);

        // The first is empty in a single-file program, and the second when another program hosts the runtime.
        string?[] folders = [Path.GetDirectoryName(typeof(Native).Assembly.Location), AppContext.BaseDirectory];
        return [.. folders.Where(folder => !string.IsNullOrEmpty(folder))
            .SelectMany(folder => new[] { Path.Join(folder, file), Path.Join(folder, packaged) })
            .Distinct()];
    }
}
