using System.Globalization;
using System.Reflection;
using System.Runtime.CompilerServices;

namespace Headrace.Tests;

// What programs depend on in one namespace, one fact to a line, for tests/project/csharp_surface.py.
internal sealed class SurfaceFacts(string space)
{
    private const BindingFlags All = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance |
        BindingFlags.Static | BindingFlags.FlattenHierarchy;

    public static void Print(string space)
    {
        var types = new[] { typeof(Graph), typeof(SurfaceFacts) }.SelectMany(type => type.Assembly.GetExportedTypes());
        var facts = types.Where(type => type.Namespace == space).SelectMany(new SurfaceFacts(space).OfType);
        Console.WriteLine(string.Join('\n', facts));
    }

    private static bool Has<T>(ICustomAttributeProvider item) => item.IsDefined(typeof(T), inherit: false);

    private static bool IsVisible(MethodBase method) =>
        method.IsPublic || ((method.IsFamily || method.IsFamilyOrAssembly) && !method.ReflectedType!.IsSealed);

    // No literal has ", " in it, which separates parameters.
    private static string Literal(object? value) => value switch
    {
        null => "default",
        string text => $"\"{text.Replace(",", @"\u002c")}\"",
        _ => Convert.ToString(value, CultureInfo.InvariantCulture)!,
    };

    private IEnumerable<string> OfType(Type type)
    {
        string name = Name(type);
        string kind = type.IsInterface ? "an interface" : type.IsEnum ? "an enum" : type.IsByRefLike ? "a ref struct"
            : type.IsValueType ? "a struct" : "a class";
        yield return $"{name}: is {kind}{Constraints(type.GetGenericArguments())}";
        for (Type? above = type.BaseType; above?.BaseType is not null; above = above.BaseType)
        {
            yield return $"{name}: derives from {Name(above)}";
        }
        foreach (Type contract in type.GetInterfaces().Where(contract => contract.IsVisible && !type.IsEnum))
        {
            yield return $"{name}: implements {Name(contract)}";
        }

        // What a program must write: required members in an initializer, and abstract ones in a type of its own.
        var demands = type.GetMembers(All).Where(Has<RequiredMemberAttribute>).Select(member => member.Name);
        MethodInfo[] abstracts = [.. type.GetInterfaces().Where(_ => type.IsInterface).Append(type)
            .SelectMany(owner => owner.GetMethods(All)).Where(method => method.IsAbstract)];
        bool open = type.IsInterface || (!type.IsSealed && type.GetConstructors(All).Any(IsVisible));
        if (open && abstracts.All(IsVisible))
        {
            yield return $"{name}: can be derived from";
            demands = demands.Concat(abstracts.Select(method => $"{method.Name}/{method.GetParameters().Length}"));
        }
        yield return string.Join(' ', [$"{name}: requires", .. demands.Order(StringComparer.Ordinal)]);

        foreach (MemberInfo member in type.GetMembers(All).Where(m => m.DeclaringType!.Assembly == type.Assembly))
        {
            if (member is FieldInfo { IsPublic: true, IsSpecialName: false } field)
            {
                string value = field.IsLiteral ? $" = {Literal(field.GetRawConstantValue())}" : "";
                string modifiers = (field.IsStatic ? "static " : "") + (field.IsInitOnly ? "readonly " : "");
                yield return $"{name}.{field.Name}: {modifiers}{Name(field.FieldType)}{value}";
            }
            else if (member is MethodBase method && IsVisible(method))
            {
                yield return $"{name}.{OfMethod(method)}";
            }
        }
    }

    // Properties and operators are methods too: get_Shape, set_Lr, op_Addition.
    private string OfMethod(MethodBase method)
    {
        string takes = $"takes ({string.Join(", ", method.GetParameters().Select(OfParameter))})";
        string access = method.IsPublic ? "" : "protected ";
        if (method is not MethodInfo info)
        {
            return $"new: {access}{(method.ReflectedType!.IsAbstract ? "abstract " : "")}{takes}";
        }

        Type[] generics = info.GetGenericArguments();
        bool overridable = info.IsVirtual && !info.IsFinal && !info.ReflectedType!.IsSealed;
        bool init = info.ReturnParameter.GetRequiredCustomModifiers().Contains(typeof(IsExternalInit));
        string modifiers = (info.IsStatic ? "static " : "") + (overridable ? "virtual " : "") + (init ? "init " : "");
        return $"{info.Name}{Arguments(generics)}: {access}{modifiers}{Name(info.ReturnType)}" +
            $"{Constraints(generics)} {takes}";
    }

    private string OfParameter(ParameterInfo parameter) =>
        (Has<ParamArrayAttribute>(parameter) || Has<ParamCollectionAttribute>(parameter) ? "params " : "") +
        (parameter.IsOut ? "out " : parameter.IsIn ? "in " : "") + $"{Name(parameter.ParameterType)} {parameter.Name}" +
        (parameter.IsOptional ? $" = {Literal(parameter.DefaultValue)}" : "");

    private string Constraints(Type[] generics) => string.Concat(generics.Select(generic =>
        $" where {generic.Name} has [{generic.GenericParameterAttributes}]" +
        Arguments(generic.GetGenericParameterConstraints())));

    private string Arguments(Type[] types) => types.Length == 0 ? "" : $"<{string.Join(',', types.Select(Name))}>";

    private string Name(Type type)
    {
        if (type.IsGenericParameter) return type.Name;
        if (type.GetElementType() is Type element) return Name(element) + type.Name[element.Name.Length..];
        string outer = type.IsNested ? $"{Name(type.DeclaringType!)}."
            : type.Namespace == space || type.Namespace!.StartsWith("System") ? "" : $"{type.Namespace}.";
        return outer + type.Name.Split('`')[0] + Arguments(type.GetGenericArguments());
    }
}
