namespace Headrace;

// Apart from Model, which is unsafe code and so cannot await.
internal static class BackgroundRun
{
    public static async Task<Batch> Start(
        Model model, IReadOnlyDictionary<string, Tensor> inputs, string[]? outputs,
        IReadOnlyDictionary<string, Tensor>? into, CancellationToken token)
    {
        using Batch ownInputs = Hold(inputs);
        using Batch? ownInto = into is null ? null : Hold(into);
        Batch results = await Task.Run(() => model.Run(ownInputs, outputs, ownInto, token), token)
            .ConfigureAwait(false);
        try
        {
            await results.WaitAsync(token).ConfigureAwait(false);
            return results;
        }
        catch
        {
            results.Dispose();
            throw;
        }
    }

    private static Batch Hold(IReadOnlyDictionary<string, Tensor> tensors)
    {
        using var map = new MapArgument(tensors);
        return new Batch(map.Handle.Share());
    }
}
