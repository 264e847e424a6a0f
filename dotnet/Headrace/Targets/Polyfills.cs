// The parts of .NET that this assembly uses and .NET Standard lacks, under the same names.
#if !NET
#pragma warning disable IDE0161 // The compiler looks for some of them in its own namespace.
using System.Diagnostics.CodeAnalysis;
using System.Runtime.CompilerServices;

namespace System.Runtime.CompilerServices
{
    internal static class IsExternalInit;

    [AttributeUsage(AttributeTargets.Parameter)]
    internal sealed class CallerArgumentExpressionAttribute(string parameterName) : Attribute
    {
        public string ParameterName { get; } = parameterName;
    }
}

namespace Headrace.Interop
{
    internal static class Polyfills
    {
        extension(ArgumentNullException)
        {
            public static void ThrowIfNull(
                [NotNull] object? argument, [CallerArgumentExpression(nameof(argument))] string? name = null)
            {
                if (argument is null) throw new ArgumentNullException(name);
            }
        }

        extension(ObjectDisposedException)
        {
            public static void ThrowIf(bool condition, object instance)
            {
                if (condition) throw new ObjectDisposedException(instance.GetType().FullName);
            }
        }

        extension(Array)
        {
            public static int MaxLength => 0x7FEFFFFF;
        }

        extension(GC)
        {
            public static T[] AllocateUninitializedArray<T>(int length) => new T[length];
        }

        public static IEnumerable<(T First, TOther Second)> Zip<T, TOther>(
            this IEnumerable<T> first, IEnumerable<TOther> second) => first.Zip(second, (a, b) => (a, b));

        public static Dictionary<string, T> ToDictionary<T>(this IEnumerable<(string Key, T Value)> pairs) =>
            pairs.ToDictionary(pair => pair.Key, pair => pair.Value);
    }
}
#endif
