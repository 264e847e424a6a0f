namespace Headrace;

public sealed unsafe partial class Model
{
    /// <summary>Times each layer of a run, and changes no parameter.</summary>
    /// <param name="inputs">Those that the outputs use.</param>
    /// <param name="backward">Times a training step's forward and backward pass, without its update.</param>
    /// <param name="outputs">The names to compute, or null for all.</param>
    /// <param name="of">What to differentiate. Null: "loss" if it is among the outputs, or else their sum.</param>
    /// <param name="repeats">The number of passes, or 0 to go by the clock.</param>
    /// <param name="title">What reports call the model.</param>
    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <returns>The times by layer, by kind of layer and by block.</returns>
    /// <exception cref="UnknownNameException">
    /// An input is missing, or a name that is asked for is not the model's.
    /// </exception>
    /// <exception cref="ShapeException">An input's shape does not fit the model.</exception>
    /// <exception cref="DTypeException">An input's type is not the one that the model takes.</exception>
    /// <exception cref="OutOfRangeException">A label, length or index in the inputs is out of range.</exception>
    /// <exception cref="InvalidArgumentException">
    /// The number of passes is out of range, or <paramref name="of"/> is given without a backward pass.
    /// </exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public Profile Profile(
        IReadOnlyDictionary<string, Tensor> inputs, bool backward = false, IReadOnlyList<string>? outputs = null,
        string? of = null, long repeats = 0, string? title = null, CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        using var map = new MapArgument(inputs);
        using var scratch = new Scratch();
        var options = new hr_profile_options
        {
            struct_size = (ulong)sizeof(hr_profile_options),
            outputs = scratch.Texts(outputs),
            output_count = outputs?.Count ?? 0,
            backward = backward ? 1 : 0,
            of = scratch.Text(of),
            repeats = repeats,
            title = scratch.Text(title),
        };
        Check(hr_model_begin_profile(Handle, map.Handle, &options, out ProfileHandle profile));
        try
        {
            int finished = 0;
            while (finished == 0)
            {
                cancellationToken.ThrowIfCancellationRequested();
                Check(hr_profile_advance(profile, &finished));
            }
            return new Profile(profile);
        }
        catch
        {
            profile.Dispose();
            throw;
        }
    }

    /// <summary>The same, on the current batch of a feeder.</summary>
    /// <inheritdoc cref="Profile(IReadOnlyDictionary{string, Tensor}, bool, IReadOnlyList{string}, string, long, string, CancellationToken)"
    ///     path="/*[not(self::summary)]"/>
    public Profile Profile(
        BatchView inputs, bool backward = false, IReadOnlyList<string>? outputs = null, string? of = null,
        long repeats = 0, string? title = null, CancellationToken cancellationToken = default)
    {
        using Batch batch = inputs.ToBatch();
        return Profile(batch, backward, outputs, of, repeats, title, cancellationToken);
    }

    /// <summary>Tables of the inputs, the layers, the parameters that layers share, and the outputs.</summary>
    /// <returns>The text.</returns>
    public string Summary()
    {
        using var hold = new HandleHold(Handle);
        byte* text;
        Check(hr_model_summary(handle, &text));
        return TextMarshaller.Read(text);
    }

    /// <param name="format">"table", "html" for the same as a part of a page, or "line" for one line.</param>
    /// <exception cref="InvalidArgumentException">The format is none of those.</exception>
    /// <inheritdoc cref="Summary()"/>
    public string Summary(string format = "table")
    {
        Check(hr_model_describe(Handle, format, out TextHandle text));
        return text.Take();
    }
}
