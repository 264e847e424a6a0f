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
    private static readonly Type[] Requirements =
    [
        typeof(RequiresUnreferencedCodeAttribute), typeof(RequiresDynamicCodeAttribute),
        typeof(RequiresAssemblyFilesAttribute),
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
        Type type = method.DeclaringType!;
        MemberInfo[] owners = [method, type, .. type.GetProperties().Where(property => property.GetMethod == method)];
        ICustomAttributeProvider[] arguments =
            [method, .. method.GetParameters(), .. method.IsGenericMethod ? method.GetGenericArguments() : []];
        return method == typeof(Assembly).GetProperty(nameof(Assembly.Location))!.GetMethod ||
            owners.Any(owner => Requirements.Any(mark => owner.IsDefined(mark, inherit: false))) ||
            arguments.Any(argument => argument.IsDefined(typeof(DynamicallyAccessedMembersAttribute), inherit: false));
    }
}
