namespace Headrace.Interop;

// The named settings of ops.
internal static unsafe class Attributes
{
    public static hr_attribute ToNative(string name, object content, Scratch scratch)
    {
        hr_attribute attribute = content switch
        {
            bool flag => new() { kind = HR_ATTRIBUTE_INT, integer = flag ? 1 : 0 },
            int integer => new() { kind = HR_ATTRIBUTE_INT, integer = integer },
            long integer => new() { kind = HR_ATTRIBUTE_INT, integer = integer },
            double number => new() { kind = HR_ATTRIBUTE_FLOAT, number = number },
            string text => new() { kind = HR_ATTRIBUTE_STRING, @string = scratch.Text(text) },
            IEnumerable<int> axes => Integers([.. axes], scratch),
            _ => Integers([.. (IEnumerable<long>)content], scratch),
        };
        attribute.name = scratch.Text(name);
        return attribute;
    }

    private static hr_attribute Integers(ReadOnlySpan<long> values, Scratch scratch) =>
        new() { kind = HR_ATTRIBUTE_INTS, integers = scratch.Copy(values), integer_count = values.Length };
}
