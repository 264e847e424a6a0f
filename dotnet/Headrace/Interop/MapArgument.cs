namespace Headrace.Interop;

// Named tensors as the argument of one call: a batch's own map, or one that is made for the call.
internal readonly struct MapArgument : IDisposable
{
    private readonly bool temporary;

    public MapArgument(IReadOnlyDictionary<string, Tensor> tensors)
    {
        temporary = tensors is not Batch;
        Handle = tensors is Batch batch ? batch.Handle : TensorMapHandle.Of(tensors);
    }

    public TensorMapHandle Handle { get; }

    public void Dispose()
    {
        if (temporary) Handle.Dispose();
    }
}
