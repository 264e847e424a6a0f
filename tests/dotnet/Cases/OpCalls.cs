using System.Reflection;
using System.Text.Json;
using System.Text.Json.Nodes;

namespace Headrace.Tests;

// Makes the calls that tests/parity/test_op_parity.py lists in calls.json, and saves a model for each op.
internal sealed class OpCalls(Graph g)
{
    public static void Replay(string folder)
    {
        foreach (var (op, calls) in JsonNode.Parse(File.ReadAllText(Path.Combine(folder, "calls.json")))!.AsObject())
        {
            using var g = new Graph();
            foreach (var (index, call) in calls!.AsArray().Index())
            {
                foreach (var (part, value) in Results(new OpCalls(g).Call(op, call!.AsObject())).Index())
                {
                    g.Output($"y{index}.{part}", value);
                }
            }
            using var model = new Model(g);
            model.Save(Path.Combine(folder, $"{op}.csharp"));
        }
    }

    private static bool Alike(string snake, string? camel) =>
        snake.Replace("_", "").Equals(camel, StringComparison.OrdinalIgnoreCase);

    private static IEnumerable<Value> Results(object? result) =>
        result is System.Runtime.CompilerServices.ITuple parts
            ? Enumerable.Range(0, parts.Length).SelectMany(index => Results(parts[index]))
            : result as Value[] ?? [(Value)result!];

    private static (long, long) Pair(JsonNode? node) => ((long)node![0]!, (long)node[1]!);

    private static (long, long, long) Triple(JsonNode node) => ((long)node[0]!, (long)node[1]!, (long)node[2]!);

    private object? Call(string op, JsonObject arguments)
    {
        // A reduction has one overload for an axis, and one for a list.
        MethodInfo method = typeof(Graph).GetMethods().Where(candidate => Alike(op, candidate.Name)).MaxBy(
            candidate => candidate.GetParameters()[1].ParameterType == typeof(int) == arguments["axis"] is JsonValue)!;
        object?[] passed = [.. method.GetParameters().Select(_ => Type.Missing)];
        foreach (var (name, node) in arguments)
        {
            ParameterInfo parameter = method.GetParameters().Single(candidate => Alike(name, candidate.Name));
            Type type = Nullable.GetUnderlyingType(parameter.ParameterType) ?? parameter.ParameterType;
            passed[parameter.Position] = Read(node!, type);
        }
        return method.Invoke(g, BindingFlags.DoNotWrapExceptions, null, passed, null);
    }

    private object? Read(JsonNode node, Type type)
    {
        if (type == typeof(Value)) return Input(node);
        if (type == typeof(Operand)) return (Operand)Input(node);
        if (type == typeof((Value, Value))) return (Input(node[0]), Input(node[1]));
        if (type == typeof((double, double))) return ((double)node[0]!, (double)node[1]!);
        if (type == typeof(IReadOnlyList<Value>)) return node.AsArray().Select(Input).ToArray();
        if (type == typeof(IReadOnlyList<(long, long)>)) return node.AsArray().Select(Pair).ToArray();
        if (type == typeof(DType)) return Enum.Parse<DType>((string)node!, ignoreCase: true);
        if (type.IsInterface) return (node as JsonArray ?? [node.DeepClone()]).Deserialize(type);
        if (node is JsonArray and [{ } only]) return Read(only, type);
        if (type == typeof(PerAxis) && node is JsonArray { Count: 3 }) return (PerAxis)Triple(node);
        if (type == typeof(PerAxis)) return node is JsonArray ? (PerAxis)Pair(node) : (PerAxis)(long)node;
        if (type != typeof(Padding)) return node.Deserialize(type);
        return node switch
        {
            JsonArray and [JsonArray height, JsonArray width] => (Padding)(Pair(height), Pair(width)),
            JsonArray and [JsonArray, JsonArray, JsonArray] => (Padding)(Pair(node[0]), Pair(node[1]), Pair(node[2])),
            JsonArray { Count: 3 } => (Padding)Triple(node),
            JsonArray => (Padding)Pair(node),
            _ => node.GetValueKind() == JsonValueKind.String ? (Padding)(string)node! : (Padding)(long)node,
        };
    }

    // An input to declare, or an int64 constant.
    private Value Input(JsonNode? node)
    {
        long[] shape = node!["shape"].Deserialize<long[]>()!;
        if (node["constant"].Deserialize<long[]>() is { } numbers)
        {
            return g.Constant(Tensor.Copy<long>(numbers).Reshape(shape));
        }
        return g.Input((string)node["name"]!, [.. shape], (DType)Read(node["dtype"]!, typeof(DType))!);
    }
}
