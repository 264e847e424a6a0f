using System.Collections;
using System.Diagnostics.CodeAnalysis;
using System.Globalization;

namespace Headrace;

// Copies of lists that compare and print by their items, as a record's other members do.
internal static class ValueList
{
    // Prints as "[a, b]".
    [return: NotNullIfNotNull(nameof(items))]
    public static IReadOnlyList<T>? Of<T>(IReadOnlyList<T>? items) =>
        items is null ? null : new Items<T>([.. items], "[{0}]");

    // Prints as "(2, 3)".
    [return: NotNullIfNotNull(nameof(axes))]
    public static IReadOnlyList<T>? Shape<T>(IReadOnlyList<T>? axes) =>
        axes is null ? null : new Items<T>([.. axes], "({0})");

    private sealed class Items<T>(T[] items, string format) : IReadOnlyList<T>
    {
        public int Count => items.Length;

        public T this[int index] => items[index];

        public IEnumerator<T> GetEnumerator() => items.AsEnumerable().GetEnumerator();

        IEnumerator IEnumerable.GetEnumerator() => GetEnumerator();

        public override bool Equals(object? obj) => obj is Items<T> other && items.SequenceEqual(other);

        public override int GetHashCode() => items.Aggregate(Count, HashCode.Combine);

        public override string ToString() => string.Format(
            CultureInfo.InvariantCulture, format,
            string.Join(", ", items.Select(item => Convert.ToString(item, CultureInfo.InvariantCulture))));
    }
}
