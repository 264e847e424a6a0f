using System.Runtime.InteropServices.Marshalling;

namespace Headrace.Interop;

// UTF-8, refusing what C would silently cut short.
[CustomMarshaller(typeof(string), MarshalMode.ManagedToUnmanagedIn, typeof(TextMarshaller))]
internal static unsafe class TextMarshaller
{
    public static byte* ConvertToUnmanaged(string? text) => text?.Contains('\0') == true
        ? throw new InvalidArgumentException($"'{text.Replace("\0", "\\0")}' has a null character in it")
        : Utf8StringMarshaller.ConvertToUnmanaged(text);

    public static void Free(byte* text) => Utf8StringMarshaller.Free(text);

    public static string Read(byte* text) => Utf8StringMarshaller.ConvertToManaged(text) ?? "";
}
