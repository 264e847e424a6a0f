namespace Headrace.Interop;

// Builds .NET's forms of waiting on a native wait that takes milliseconds and returns a status.
internal static class Waiting
{
    public const long Forever = -1;

    // How long a native wait may last before a cancellation is noticed.
    private const long SliceMilliseconds = 50;

    public static long Milliseconds(TimeSpan timeout) =>
        timeout == Timeout.InfiniteTimeSpan ? Forever
        : timeout >= TimeSpan.Zero ? (long)Math.Ceiling(timeout.TotalMilliseconds)
        : throw new InvalidArgumentException($"the timeout {timeout} is negative");

    public static async Task UntilFinished(Func<long, int> wait, CancellationToken cancellationToken)
    {
        cancellationToken.ThrowIfCancellationRequested();
        bool finished = Finished(wait(0));
        while (!finished)
        {
            finished = await Task.Run(() => Finished(wait(SliceMilliseconds)), cancellationToken)
                .ConfigureAwait(false);
        }
    }
}
