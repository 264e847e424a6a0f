namespace Headrace.Tests;

// What the cases use of .NET 10, beyond the assembly's own polyfills.
internal static class OlderTargets
{
    public static IEnumerable<(int Index, T Item)> Index<T>(this IEnumerable<T> items) =>
        items.Select((item, index) => (index, item));

#if !NET
    public static IEnumerable<T[]> Chunk<T>(this IEnumerable<T> items, int size) =>
        items.Index().GroupBy(pair => pair.Index / size, pair => pair.Item).Select(chunk => chunk.ToArray());

    public static IEnumerable<T> Order<T>(this IEnumerable<T> items) => items.OrderBy(item => item);

    extension(Array)
    {
        public static void Clear(Array array) => Array.Clear(array, 0, array.Length);
    }
#endif
}
