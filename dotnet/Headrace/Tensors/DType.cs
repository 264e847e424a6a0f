namespace Headrace;

/// <summary>The type of a tensor's elements. Networks compute in <see cref="Float32"/>.</summary>
public enum DType
{
    /// <summary><see cref="float"/>.</summary>
    Float32 = HR_FLOAT32,

    /// <summary><see cref="double"/>.</summary>
    Float64 = HR_FLOAT64,

    /// <summary><see cref="long"/>.</summary>
    Int64 = HR_INT64,

    /// <summary><see cref="int"/>.</summary>
    Int32 = HR_INT32,

    /// <summary><see cref="byte"/>.</summary>
    UInt8 = HR_UINT8,

    /// <summary><see cref="bool"/>.</summary>
    Bool = HR_BOOL,
}

internal static class DTypes
{
    private static readonly Dictionary<Type, DType> ByElement = new()
    {
        [typeof(float)] = DType.Float32,
        [typeof(double)] = DType.Float64,
        [typeof(long)] = DType.Int64,
        [typeof(int)] = DType.Int32,
        [typeof(byte)] = DType.UInt8,
        [typeof(bool)] = DType.Bool,
    };

    public static DType Of(Type element) => ByElement.TryGetValue(element, out DType dtype) ? dtype
        : throw new DTypeException($"elements must be float, double, long, int, byte or bool, not {element}" +
            (element.IsArray ? "; for a jagged array, see ArraySource.AddRows and AddSequences"
                : "; for narrower numbers, see Tensor.CopyWidened"));

    // Looked up once for each type.
    public static DType Of<T>() => Known<T>.DType ?? Of(typeof(T));

    // As the core spells it.
    public static string Name(this DType dtype) => dtype.ToString().ToLowerInvariant();

    public static void Require<T>(this DType dtype)
    {
        DType asked = Of<T>();
        if (asked != dtype) throw new DTypeException($"the tensor holds {dtype.Name()}, not {asked.Name()}");
    }

    private static class Known<T>
    {
        public static readonly DType? DType = ByElement.TryGetValue(typeof(T), out DType dtype) ? dtype : null;
    }
}
