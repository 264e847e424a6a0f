namespace Headrace.Interop;

// Tells the collector about the native memory that tensors and batches hold, so that undisposed ones cannot pile up.
//
// The runtime starts a full collection for every few megabytes added, even if they were removed again at once.
// So the reported figure follows the true one down only at a distance: a loop that disposes what it makes stays
// within that slack and causes no collections, and one that does not is collected each time the slack is used up.
internal static class MemoryPressure
{
    private const long SlackBytes = 16 << 20;

    private static readonly Lock Gate = new();
    private static long held;
    private static long reported;

    public static void Change(long bytes)
    {
        long news;
        lock (Gate)
        {
            held += bytes;
            news = Math.Clamp(reported, held, held + SlackBytes) - reported;
            reported += news;
        }
        if (news > 0) GC.AddMemoryPressure(news);
        if (news < 0) GC.RemoveMemoryPressure(-news);
    }
}
