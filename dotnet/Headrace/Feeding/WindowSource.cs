namespace Headrace;

/// <summary>Sliding windows over one series or many, which are never copied as a whole.</summary>
/// <remarks>
/// If the source has streams of sequences, each of its rows is a series, and its other streams give each window the
/// value of its series. Otherwise its rows are the steps of one series. No window crosses from one series into the
/// next.
/// </remarks>
/// <param name="source">An <see cref="ArraySource"/>, or a part of one. It may be disposed afterwards.</param>
/// <param name="length">The steps of each stream in a window, which arrives as (batch, length, ...).</param>
/// <param name="horizon">The steps to forecast, which follow those.</param>
/// <param name="stride">The steps from the start of one window to the start of the next.</param>
/// <param name="targets">The streams to forecast. These arrive as (batch, horizon, ...) instead.</param>
/// <exception cref="InvalidArgumentException">
/// The source is not over arrays, a number is out of range, or only one of horizon and targets is given.
/// </exception>
/// <exception cref="UnknownNameException">A target is not a stream of the source.</exception>
/// <exception cref="ShapeException">A series is too short for a window, or a target has no steps.</exception>
public sealed unsafe class WindowSource(
    Source source, long length, long horizon = 0, long stride = 1, IReadOnlyList<string>? targets = null)
    : Source(Create(source, length, horizon, stride, targets))
{
    private static SourceHandle Create(
        Source source, long length, long horizon, long stride, IReadOnlyList<string>? targets)
    {
        ArgumentNullException.ThrowIfNull(source);
        using var scratch = new Scratch();
        Check(hr_source_create_windows(
            source.Handle, length, horizon, stride, scratch.Texts(targets), targets?.Count ?? 0, out var windows));
        return windows;
    }
}
