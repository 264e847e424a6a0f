namespace Headrace.Interop;

internal sealed unsafe partial class TextHandle
{
    // Reads the text, and releases it.
    public string Take()
    {
        using (this)
        {
            byte* text;
            Check(hr_text_get(this, &text));
            return TextMarshaller.Read(text);
        }
    }
}
