using System.Runtime.InteropServices;

namespace Headrace.Interop;

// Native memory for the arguments of one call.
internal sealed unsafe class Scratch : IDisposable
{
    private readonly List<nint> blocks = [];
    private readonly List<nint> texts = [];

    // Zeroed, and never null: to the C API, null and empty lists differ.
    public T* Allocate<T>(int count) where T : unmanaged
    {
        count = Math.Max(count, 1);
        blocks.Add(Marshal.AllocHGlobal((nint)count * sizeof(T)));
        new Span<T>((T*)blocks[^1], count).Clear();
        return (T*)blocks[^1];
    }

    public T* Copy<T>(params ReadOnlySpan<T> values) where T : unmanaged
    {
        T* copy = Allocate<T>(values.Length);
        values.CopyTo(new Span<T>(copy, values.Length));
        return copy;
    }

    public byte* Text(string? text)
    {
        texts.Add((nint)TextMarshaller.ConvertToUnmanaged(text));
        return (byte*)texts[^1];
    }

    // Null stays null.
    public byte** Texts(IReadOnlyList<string?>? list)
    {
        if (list is null) return null;
        var table = (byte**)Allocate<nint>(list.Count);
        for (int i = 0; i < list.Count; i++) table[i] = Text(list[i]);
        return table;
    }

    // Null stays null.
    public hr_carry* Carry(IReadOnlyDictionary<string, string>? carry)
    {
        if (carry is null) return null;
        return Copy([.. carry.Select(pair => new hr_carry
        {
            struct_size = (ulong)sizeof(hr_carry),
            input = Text(pair.Key),
            output = Text(pair.Value),
        })]);
    }

    public void Dispose()
    {
        foreach (nint block in blocks) Marshal.FreeHGlobal(block);
        foreach (nint text in texts) TextMarshaller.Free((byte*)text);
    }
}
