using System.Reflection;
using System.Runtime.InteropServices;
using Headrace.Interop;

namespace Headrace.Tests;

/// <summary>What pytest calls. A case is a public method of a class named "...Cases", and may take a device.</summary>
public static class Runner
{
    private static readonly Dictionary<string, MethodInfo> Methods = typeof(Runner).Assembly.GetTypes()
        .Where(type => type.Name.EndsWith("Cases"))
        .SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
        .ToDictionary(method => $"{method.DeclaringType!.Name}.{method.Name}");

    public static string LoadLibrary() => Runtime.Version;

    public static string[] Cases() => [.. Methods.Keys];

    public static void Run(string name, string? device)
    {
        object? result = Methods[name].Invoke(
            null, BindingFlags.DoNotWrapExceptions, null, device is null ? [] : [device], null);
        (result as Task)?.GetAwaiter().GetResult();
        Collect();
    }

    public static string[] Layouts() => [.. typeof(Native).Assembly.GetTypes()
        .Where(type => type.Name.StartsWith("hr_") && type.IsValueType)
        .SelectMany(type => type.GetFields()
            .Select(field => $"{type.Name}.{field.Name}={Marshal.OffsetOf(type, field.Name)}")
            .Append($"{type.Name}={Marshal.SizeOf(type)}"))];
}
