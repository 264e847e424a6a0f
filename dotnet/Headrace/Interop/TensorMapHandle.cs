namespace Headrace.Interop;

// The reading and filling of tensor maps, shared by everything that takes or gives named tensors.
internal sealed unsafe partial class TensorMapHandle
{
    // Stands for an optional map that is left out.
    public static TensorMapHandle None { get; } = new();

    public static TensorMapHandle Of(IReadOnlyDictionary<string, Tensor> tensors)
    {
        ArgumentNullException.ThrowIfNull(tensors);
        return Filled(map =>
        {
            foreach (var (name, tensor) in tensors) Check(hr_tensor_map_set(map, name, Tensor.HandleOf(tensor, name)));
        });
    }

    public string Describe()
    {
        Check(hr_tensor_map_describe(this, "line", out TextHandle text));
        return text.Take();
    }

    public string[] Names() => NativeList.Read(this, hr_tensor_map_size, index =>
    {
        byte* name;
        Check(hr_tensor_map_name(this, index, &name));
        return TextMarshaller.Read(name);
    });

    public TensorHandle Get(string name)
    {
        ArgumentNullException.ThrowIfNull(name);
        Check(hr_tensor_map_get(this, name, out TensorHandle tensor));
        return tensor;
    }

    public T Read<T>(string name, Func<Tensor, T> read)
    {
        using var tensor = new Tensor(Get(name));
        return read(tensor);
    }

    public void CopyTo<T>(string name, Span<T> destination) where T : unmanaged
    {
        using var tensor = new Tensor(Get(name));
        tensor.CopyTo(destination);
    }

    // Another map of the same tensors, with a lifetime of its own.
    public TensorMapHandle Share() => Filled(map =>
    {
        foreach (string name in Names())
        {
            using TensorHandle tensor = Get(name);
            Check(hr_tensor_map_set(map, name, tensor));
        }
    });

    private static TensorMapHandle Filled(Action<TensorMapHandle> fill)
    {
        Check(hr_tensor_map_create(out TensorMapHandle map));
        try
        {
            fill(map);
            return map;
        }
        catch
        {
            map.Dispose();
            throw;
        }
    }
}
