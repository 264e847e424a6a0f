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
    private static long finalized;

    // The most that a full collection has left. It never falls, so a steady program stops causing any.
    private static long live;
    private static long limit = LeastSlackBytes;

    public static long InUse => (IsLoaded ? hr_total_bytes_in_use() : 0) + Volatile.Read(ref uncounted);

    // For native memory that the core does not count.
    public static void Change(long bytes) => Interlocked.Add(ref uncounted, bytes);

    public static void NoteFinalized(long bytes) => Interlocked.Add(ref finalized, Math.Max(bytes, 0));

    public static void Relieve()
    {
        long used = InUse;
        if (used <= Volatile.Read(ref limit) || !Monitor.TryEnter(Gate)) return;
        try
        {
            GCLatencyMode mode = GCSettings.LatencyMode;
            if (mode == GCLatencyMode.NoGCRegion) return;

            // What other threads free meanwhile, as their runs end, is no garbage: they will need it again.
            long left = used - Collect(GC.MaxGeneration - 1);

            // A full collection takes as long as the heap is large, so it waits for garbage in proportion.
            bool mayBlock = mode is GCLatencyMode.Batch or GCLatencyMode.Interactive;
            if (mayBlock && left > live + (Slack(live) + GC.GetTotalMemory(forceFullCollection: false)) / 2)
            {
                left -= Collect(GC.MaxGeneration);
                live = Math.Max(live, left);
            }
            left = Math.Max(live, left);
            Volatile.Write(ref limit, left + Slack(left));
        }
        finally
        {
            Monitor.Exit(Gate);
        }
    }

    private static long Slack(long bytes) => Math.Max(LeastSlackBytes, bytes / 4);

    // Returns the bytes that it has freed. Someone else's finalizer may need a lock that this thread holds, so the
    // wait for them has a limit.
    private static long Collect(int generation)
    {
        long before = Interlocked.Read(ref finalized);
        GC.Collect(generation);
        var waiter = new Thread(GC.WaitForPendingFinalizers) { IsBackground = true };
        waiter.Start();
        waiter.Join(millisecondsTimeout: 250);
        return Interlocked.Read(ref finalized) - before;
    }
}
