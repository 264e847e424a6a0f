namespace Headrace.Tests;

internal static class Expect
{
    public static void That(
        bool condition, [System.Runtime.CompilerServices.CallerArgumentExpression(nameof(condition))] string what = "")
    {
        if (!condition) throw new InvalidOperationException($"expected {what}");
    }

    public static void Same<T>(IEnumerable<T> actual, params T[] expected)
    {
        T[] seen = [.. actual];
        That(seen.SequenceEqual(expected), $"[{string.Join(", ", expected)}], got [{string.Join(", ", seen)}]");
    }

    public static void Holds<T>(Tensor tensor, params T[] expected) where T : unmanaged =>
        Same(tensor.ToArray<T>(), expected);

    public static T Throws<T>(Action action, string mentioning = "") where T : Exception
    {
        try
        {
            action();
        }
        catch (T error)
        {
            That(error.Message.Contains(mentioning), $"'{mentioning}' in '{error.Message}'");
            return error;
        }
        throw new InvalidOperationException($"expected a {typeof(T).Name}");
    }
}
