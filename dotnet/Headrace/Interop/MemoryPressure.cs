using System.Runtime;

namespace Headrace.Interop;

// Keeps native memory bounded when Dispose is forgotten, by collecting whenever it has grown past what was in use.
//
// GC.AddMemoryPressure cannot do that. It starts only full collections, and the longer those take the more it spaces
// them out, so beside a large heap gigabytes pile up. Most forgotten objects are young, and cheap to find.
internal static class MemoryPressure
{
    private const long LeastSlackBytes = 16 << 20;

    private static readonly object Gate = new();
    private static long uncounted;

    // The most that a collection has left. It never falls, so a steady program stops causing any.
    private static long live;

    private static long InUse => hr_total_bytes_in_use() + Volatile.Read(ref uncounted);

    private static long Slack => Math.Max(LeastSlackBytes, live / 4);

    // For native memory that the core does not count.
    public static void Change(long bytes) => Interlocked.Add(ref uncounted, bytes);

    public static void Relieve()
    {
        if (!IsLoaded || InUse <= live + Slack || !Monitor.TryEnter(Gate)) return;
        try
        {
            GCLatencyMode mode = GCSettings.LatencyMode;
            if (mode == GCLatencyMode.NoGCRegion) return;
            Collect(GC.MaxGeneration - 1);
            if (InUse <= live + Slack / 2) return;
            if (mode is GCLatencyMode.Batch or GCLatencyMode.Interactive) Collect(GC.MaxGeneration);
            live = Math.Max(live, InUse);
        }
        finally
        {
            Monitor.Exit(Gate);
        }
    }

    // Someone else's finalizer may need a lock that this thread holds, so the wait has a limit.
    private static void Collect(int generation)
    {
        GC.Collect(generation);
        var waiter = new Thread(GC.WaitForPendingFinalizers) { IsBackground = true };
        waiter.Start();
        waiter.Join(millisecondsTimeout: 250);
    }
}
