using System.Reflection;
using System.Text.Json;

namespace Headrace.Tests;

// The assembly's public names, for tests/parity/test_surface.py.
internal static class Surface
{
    private const BindingFlags Public = BindingFlags.Public | BindingFlags.Instance | BindingFlags.Static;

    private static readonly Assembly Library = typeof(Graph).Assembly;

    // What every record or disposable has.
    private static readonly string[] Plumbing =
        ["Equals", "GetHashCode", "ToString", "Deconstruct", "<Clone>$", "Dispose"];

    // {type: {member: [overload: [parameter]]}}. A constructor is "new", and a property has no overloads.
    public static string Describe() => JsonSerializer.Serialize(Library.GetExportedTypes().ToDictionary(
        type => type.Name,
        type => type.GetMembers(Public).Where(IsFeature)
            .GroupBy(member => member is ConstructorInfo ? "new" : member.Name)
            .ToDictionary(named => named.Key, named => named.OfType<MethodBase>()
                .Select(overload => overload.GetParameters().Select(Describe)))));

    private static bool IsFeature(MemberInfo member) =>
        member.DeclaringType!.Assembly == Library && !Plumbing.Contains(member.Name) &&
        member is not (Type or FieldInfo or MethodInfo { IsSpecialName: true });

    private static object Describe(ParameterInfo parameter) => new
    {
        name = parameter.Name,
        type = parameter.ParameterType.Name,
        optional = parameter.IsOptional,
        @default = !parameter.IsOptional ? null
            : parameter.DefaultValue is DType dtype ? dtype.Name() : parameter.DefaultValue,
    };
}
