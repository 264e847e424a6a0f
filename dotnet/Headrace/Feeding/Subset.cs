namespace Headrace;

/// <summary>Some of a source's rows, in its order. <see cref="Source.Split"/> makes these.</summary>
public sealed unsafe class Subset : Source
{
    internal Subset(SourceHandle handle, SourceCallbacks.Failure? failure) : base(handle, failure)
    {
    }

    /// <summary>Each row's number in the source that was first split. The list is made anew at each call.</summary>
    public IReadOnlyList<long> Indices
    {
        get
        {
            long[] rows = new long[RowCount!.Value];
            fixed (long* first = rows) Check(hr_source_row_indices(Handle, first, rows.Length));
            return rows;
        }
    }
}
