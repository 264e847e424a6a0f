#if NET
using System.Reflection;
using System.Runtime.InteropServices;

namespace Headrace.Interop;

// Finds the native library, and checks that it suits this process and this assembly.
internal static unsafe class LibraryFile
{
    private const string PathVariable = "HEADRACE_LIBRARY";

    private static readonly Assembly Ours = typeof(LibraryFile).Assembly;

    // Not RuntimeInformation's, which names the distribution where .NET was built from source.
    private static readonly string Platform =
        (OperatingSystem.IsWindows() ? "win-" : OperatingSystem.IsMacOS() ? "osx-" : "linux-")
        + RuntimeInformation.ProcessArchitecture.ToString().ToLowerInvariant();

    // Windows keeps the prefix too, because it could not tell headrace.dll from Headrace.dll.
    private static readonly string FileName =
        Name + (OperatingSystem.IsWindows() ? ".dll" : OperatingSystem.IsMacOS() ? ".dylib" : ".so");

    private static readonly string Packaged = Path.Join("runtimes", Platform, "native");

    // In NuGet's cache, the folder of the package that has this platform's library if Headrace's own does not.
    private static readonly string NativePackage =
        Path.Join($"headrace.native.{Platform}", typeof(LibraryFile).Assembly.GetName().Version!.ToString(3));

    // For a host such as a notebook, whose own folder is elsewhere: beside the assembly, and in NuGet's cache.
    private static readonly string[] PlacesByAssembly =
    [
        FileName, Path.Join(Packaged, FileName), Path.Join("..", "..", Packaged, FileName),
        Path.Join("..", "..", "..", "..", NativePackage, Packaged, FileName),
    ];

    public static nint Load()
    {
        var (path, library) = Find();
        if (!NativeLibrary.TryGetExport(library, "hr_version", out nint version))
        {
            throw Unusable(path, "it has no hr_version");
        }
        RequireVersion(path, ((delegate* unmanaged<byte*>)version)());
        return library;
    }

    private static (string Path, nint Library) Find()
    {
        string? named = Environment.GetEnvironmentVariable(PathVariable);
        string[] places = string.IsNullOrEmpty(named) ? DefaultPlaces() : [Path.GetFullPath(named)];
        if (places.FirstOrDefault(File.Exists) is { } found) return (found, Open(found));
        foreach (string place in string.IsNullOrEmpty(named) ? PlacesByAssembly : [])
        {
            if (NativeLibrary.TryLoad(place, Ours, DllImportSearchPath.AssemblyDirectory, out nint library))
            {
                return (place, library);
            }
        }
        throw new DllNotFoundException(
            $"Headrace's native library for {Platform} was not found. Looked for: {string.Join(", ", places)}. " +
            $"Put it beside Headrace.dll and leave {PathVariable} unset, or set that to its path.");
    }

    private static string[] DefaultPlaces()
    {
        // A single-file program unpacks its native libraries into one of these.
        string listed = AppContext.GetData("NATIVE_DLL_SEARCH_DIRECTORIES") as string ?? "";
        List<string> folders = [.. listed.Split(Path.PathSeparator, StringSplitOptions.RemoveEmptyEntries)];
        if (AppContext.BaseDirectory is { Length: > 0 } home) folders.InsertRange(0, [home, Path.Join(home, Packaged)]);
        return [.. folders.Select(folder => Path.GetFullPath(Path.Join(folder, FileName))).Distinct()];
    }

    private static nint Open(string path)
    {
        try
        {
            return NativeLibrary.Load(path);
        }
        catch (Exception error) when (error is DllNotFoundException or BadImageFormatException)
        {
            // Linux's own words for a library of another processor are "No such file".
            string? theirs = BuiltFor(path);
            bool foreign = theirs is not null && theirs != Platform;
            throw Unusable(path, foreign ? $"it is built for {theirs}, and this process is {Platform}" : error.Message, error);
        }
    }

    // The platform that a library is for, if its header tells.
    private static string? BuiltFor(string path)
    {
        try
        {
            using var file = new BinaryReader(File.OpenRead(path));
            byte[] start = file.ReadBytes(64);
            if (start is [0x7F, (byte)'E', (byte)'L', (byte)'F', ..] and { Length: 64 })
            {
                return BitConverter.ToUInt16(start, 18) switch { 62 => "linux-x64", 183 => "linux-arm64", _ => null };
            }
            if (start is not ([(byte)'M', (byte)'Z', ..] and { Length: 64 })) return null;
            file.BaseStream.Position = BitConverter.ToUInt32(start, 60) + 4L;
            return file.ReadUInt16() switch { 0x8664 => "win-x64", 0xAA64 => "win-arm64", _ => null };
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            return null;
        }
    }

    private static DllNotFoundException Unusable(string path, string cause, Exception? inner = null) =>
        new($"{path} cannot be loaded as Headrace's library: {cause}", inner);
}
#endif
