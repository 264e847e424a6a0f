using System.Runtime.InteropServices;

namespace Headrace.Interop;

// UTF-8, refusing what C would silently cut short.
internal static unsafe partial class TextMarshaller
{
    public static byte* ConvertToUnmanaged(string? text) =>
        text is null ? null : (byte*)Marshal.StringToCoTaskMemUTF8(Checked(text));

    public static void Free(byte* text) => Marshal.FreeCoTaskMem((nint)text);

    public static string Read(byte* text) => Marshal.PtrToStringUTF8((nint)text) ?? "";

    private static string Checked(string text) => text.Contains('\0')
        ? throw new InvalidArgumentException($"'{text.Replace("\0", "\\0")}' has a null character in it")
        : text;
}
