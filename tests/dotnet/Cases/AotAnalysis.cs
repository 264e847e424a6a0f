using System.Diagnostics.CodeAnalysis;
using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.Metadata.Ecma335;
using System.Reflection.PortableExecutable;

namespace Headrace.Tests;

// Lists the methods of the framework that an assembly calls and that trimming, NativeAOT or a single file would break.
// These are the ones that the SDK's analyzers warn of: the framework marks them.
internal static class AotAnalysis
{
    private static readonly Type[] Marks =
    [
        typeof(RequiresUnreferencedCodeAttribute), typeof(RequiresDynamicCodeAttribute),
        typeof(RequiresAssemblyFilesAttribute), typeof(DynamicallyAccessedMembersAttribute),
    ];

    public static void Print(string assemblyName)
    {
        Assembly assembly = Assembly.Load(assemblyName);
        using var file = new PEReader(File.OpenRead(assembly.Location));
        MetadataReader metadata = file.GetMetadataReader();
        foreach (MemberReferenceHandle reference in metadata.MemberReferences)
        {
            // A member of a generic type cannot be resolved without its arguments. Collections and spans are such.
            if (metadata.GetMemberReference(reference).Parent.Kind != HandleKind.TypeReference) continue;
            if (assembly.ManifestModule.ResolveMember(MetadataTokens.GetToken(reference))
                is MethodBase method && IsMarked(method))
            {
                Console.WriteLine($"{method.DeclaringType!.Name}.{method.Name}");
            }
        }
    }

    private static bool IsMarked(MethodBase method)
    {
        ICustomAttributeProvider[] parts =
        [
            method, .. method.GetParameters(), .. method.IsGenericMethod ? method.GetGenericArguments() : [],
            .. method.DeclaringType!.GetProperties().Where(property => property.GetMethod == method),
        ];
        return method == typeof(Assembly).GetProperty(nameof(Assembly.Location))!.GetMethod ||
            method.DeclaringType.GetCustomAttributes().Any(mark => Marks[..^1].Contains(mark.GetType())) ||
            parts.Any(part => Marks.Any(mark => part.IsDefined(mark, inherit: false)));
    }
}
