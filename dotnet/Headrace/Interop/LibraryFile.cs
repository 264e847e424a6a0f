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
        "libheadrace" + (OperatingSystem.IsWindows() ? ".dll" : OperatingSystem.IsMacOS() ? ".dylib" : ".so");

    public static nint Load()
    {
        string path = Find();
        nint library = Open(path);
        if (!NativeLibrary.TryGetExport(library, "hr_version", out nint version))
        {
            throw Unusable(path, "it has no hr_version");
        }
        var found = Version.Parse(TextMarshaller.Read(((delegate* unmanaged<byte*>)version)()));
        var needed = Version.Parse(Ours.GetName().Version!.ToString(3));
        return found >= needed && found.Major == needed.Major ? library : throw new DllNotFoundException(
            $"{path} is version {found} of Headrace's library, but this assembly needs {needed} or a later {needed.Major}.x");
    }

    private static string Find()
    {
        string? named = Environment.GetEnvironmentVariable(PathVariable);
        string[] places = string.IsNullOrEmpty(named) ? DefaultPlaces() : [Path.GetFullPath(named)];
        return places.FirstOrDefault(File.Exists) ?? throw new DllNotFoundException(
            $"Headrace's native library for {Platform} was not found. Looked for: {string.Join(", ", places)}. " +
            $"Put it beside Headrace.dll and leave {PathVariable} unset, or set that to its path.");
    }

    private static string[] DefaultPlaces()
    {
        string packaged = Path.Join("runtimes", Platform, "native");

        // The first is empty in a single-file program, and the second when another program hosts the runtime.
        string?[] homes = [Path.GetDirectoryName(Ours.Location), AppContext.BaseDirectory];
        var folders = homes.Where(home => !string.IsNullOrEmpty(home))
            .SelectMany(home => new[] { home, Path.Join(home, packaged) }).ToList();

        // Notebooks and scripts load the assembly from lib/<framework> in NuGet's own cache.
        if (Path.GetDirectoryName(homes[0]) is { } parent && Path.GetFileName(parent) == "lib")
        {
            folders.Add(Path.Join(Path.GetDirectoryName(parent), packaged));
        }

        // A single-file program unpacks its native libraries into one of these.
        if (AppContext.GetData("NATIVE_DLL_SEARCH_DIRECTORIES") is string listed)
        {
            folders.AddRange(listed.Split(Path.PathSeparator, StringSplitOptions.RemoveEmptyEntries));
        }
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
