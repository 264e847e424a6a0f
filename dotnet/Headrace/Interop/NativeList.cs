namespace Headrace.Interop;

// Reads a list that the core gives by its count, and by index.
internal static unsafe class NativeList
{
    public delegate int Counter<in THandle>(THandle owner, long* count);

    // The items' text belongs to `owner`, which is held meanwhile.
    public static T[] Read<THandle, T>(THandle owner, Counter<THandle> counter, Func<int, T> read)
        where THandle : NativeHandle
    {
        using var text = new HandleHold(owner);
        long count;
        Check(counter(owner, &count));
        var items = new T[count];
        for (int index = 0; index < items.Length; index++) items[index] = read(index);
        return items;
    }
}
