// From .NET 9 on, Func and Action take spans, and compiled programs call these. Lambdas fit both forms.
#if NET10_0_OR_GREATER
using System.Runtime.CompilerServices;

namespace Headrace;

public sealed partial class FillSource
{
    /// <inheritdoc cref="FillSource(IReadOnlyList{TensorSpec}, FillFunction, Action{long})"/>
    [OverloadResolutionPriority(1)]
    public FillSource(IReadOnlyList<TensorSpec> streams, Func<FillSlot, long> fill, Action<long>? beginEpoch = null)
        : base(new Callbacks(streams, fill is null ? null : fill.Invoke, beginEpoch))
    {
    }
}

public sealed partial class IndexedSource
{
    /// <inheritdoc cref="IndexedSource(IReadOnlyList{TensorSpec}, long, FillRowsFunction)"/>
    [OverloadResolutionPriority(1)]
    public IndexedSource(IReadOnlyList<TensorSpec> streams, long rowCount, Action<ReadOnlySpan<long>, FillSlot> fill)
        : base(new Callbacks(streams, rowCount, fill is null ? null : fill.Invoke))
    {
    }
}
#endif
