namespace Headrace;

/// <summary>
/// A transport of your own, for a <see cref="Group"/>. Its methods run one at a time, on any thread. An exception that
/// one throws reaches the caller as itself, and ends the group.
/// </summary>
public interface ICollectives
{
    /// <summary>Replaces each value with its sum over the ranks. All ranks must get the same bits.</summary>
    /// <param name="values">This rank's values, and on return the sums.</param>
    void AllReduce(Span<float> values);

    /// <summary>Replaces the bytes with those of the rank <paramref name="root"/>.</summary>
    /// <param name="data">What the root sends, or where another rank receives it.</param>
    /// <param name="root">The rank that sends.</param>
    void Broadcast(Span<byte> data, int root);
}
