namespace Headrace;

/// <summary>Where the names given to LoadParameters and those of the model differ.</summary>
/// <param name="MissingKeys">The parameters that got no value, and are as they were.</param>
/// <param name="UnexpectedKeys">The values that are for no parameter, and were ignored.</param>
public sealed record IncompatibleKeys(IReadOnlyList<string> MissingKeys, IReadOnlyList<string> UnexpectedKeys)
{
    // Releases both lists.
    internal IncompatibleKeys(NamesHandle missing, NamesHandle unexpected) : this(Take(missing), Take(unexpected))
    {
    }

    /// <summary>The parameters that got no value.</summary>
    public IReadOnlyList<string> MissingKeys { get; init => field = ValueList.Of(value); } =
        ValueList.Of(MissingKeys);

    /// <summary>The values that are for no parameter.</summary>
    public IReadOnlyList<string> UnexpectedKeys { get; init => field = ValueList.Of(value); } =
        ValueList.Of(UnexpectedKeys);

    internal static unsafe string[] Take(NamesHandle names)
    {
        using (names)
        {
            return NativeList.Read(names, hr_names_size, index =>
            {
                byte* name;
                Check(hr_names_get(names, index, &name));
                return TextMarshaller.Read(name);
            });
        }
    }
}
