namespace Headrace.Interop;

// The library whose functions Native.g.cs declares. How it is found depends on the target.
internal static unsafe partial class Native
{
    public const string Name = "libheadrace";

    public static void RequireVersion(string library, byte* version)
    {
        var found = Version.Parse(TextMarshaller.Read(version));
        var needed = Version.Parse(typeof(Native).Assembly.GetName().Version!.ToString(3));
        if (found >= needed && found.Major == needed.Major) return;
        throw new DllNotFoundException($"{library} is version {found} of Headrace's library, but this assembly " +
            $"needs {needed} or a later {needed.Major}.x");
    }

    // Finalizers do not run at exit, so feeders' threads may still be calling back into a dying runtime.
    private static void ShutDownAtExit() => AppDomain.CurrentDomain.ProcessExit += (_, _) => hr_shutdown();
}
