namespace Headrace;

/// <summary>Runs a model on one piece of a sequence after another, and holds its cache between them.</summary>
/// <remarks>A cache that the model extends with <c>Concat(past, new)</c> grows in place.</remarks>
public sealed unsafe class Decoder : IDisposable
{
    private readonly DecoderHandle handle;

    /// <summary>Makes a decoder that has seen no tokens.</summary>
    /// <param name="model">The model to run.</param>
    /// <param name="carry">
    /// Maps inputs to outputs: each run's input is the output of the run before, and is empty or zeros at first. With
    /// null, "past_key_values.X" or "pastX" is carried from "present.X" or "presentX".
    /// </param>
    /// <param name="outputs">What a run returns, or null for all that are not carried.</param>
    /// <exception cref="UnknownNameException">
    /// A name is not the model's, or no carry is given and none follows from the names.
    /// </exception>
    /// <exception cref="ShapeException">A carried output's shape does not fit its input.</exception>
    /// <exception cref="DTypeException">A carried output's type is not its input's.</exception>
    /// <exception cref="InvalidArgumentException">
    /// Nothing is carried, or no input is left for the new tokens.
    /// </exception>
    public Decoder(
        Model model, IReadOnlyDictionary<string, string>? carry = null, IReadOnlyList<string>? outputs = null)
    {
        ArgumentNullException.ThrowIfNull(model);
        using var scratch = new Scratch();
        var options = new hr_decoder_options
        {
            struct_size = (ulong)sizeof(hr_decoder_options),
            carry = scratch.Carry(carry),
            carry_count = carry?.Count ?? 0,
            outputs = scratch.Texts(outputs),
            output_count = outputs?.Count ?? 0,
        };
        Model = model;
        Check(hr_decoder_create(model.Handle, &options, out handle));
    }

    /// <summary>The model that is run. Disposing the decoder does not dispose it.</summary>
    public Model Model { get; }

    /// <summary>The tokens of each row so far, padding included.</summary>
    public long Length
    {
        get
        {
            long length;
            Check(hr_decoder_length(Handle, &length));
            return length;
        }
    }

    private DecoderHandle Handle => handle.IsClosed ? throw new ObjectDisposedException(nameof(Decoder)) : handle;

    /// <summary>Runs the new tokens, of shape (batch, new). If it fails, the state is as it was.</summary>
    /// <param name="inputs">
    /// If the model takes "attention_mask" and it is left out, it is the last one with ones added, and "position_ids"
    /// count its ones. A carried input that is given replaces the state, and the last mask is forgotten.
    /// </param>
    /// <param name="cancellationToken">Is checked before each layer.</param>
    /// <returns>The decoder's outputs, by name, on the model's device.</returns>
    /// <exception cref="UnknownNameException">An input is missing.</exception>
    /// <exception cref="ShapeException">An input's shape does not fit the model, or the state.</exception>
    /// <exception cref="DTypeException">An input's type is not the one that the model takes.</exception>
    /// <exception cref="OutOfRangeException">
    /// A label, length or index in the inputs is out of range. On a GPU, the next host read throws this instead.
    /// </exception>
    /// <exception cref="OperationCanceledException">The token was cancelled.</exception>
    public Batch Run(IReadOnlyDictionary<string, Tensor> inputs, CancellationToken cancellationToken = default)
    {
        using var cancellation = new Cancellation(cancellationToken);
        using var map = new MapArgument(inputs);
        Check(hr_decoder_run(Handle, map.Handle, out TensorMapHandle results));
        return new Batch(results);
    }

    /// <summary>A copy of what is carried, on the model's device.</summary>
    /// <returns>The tensors, by the names of their inputs. It is empty before a run.</returns>
    public Batch State()
    {
        Check(hr_decoder_state(Handle, out TensorMapHandle state));
        return new Batch(state);
    }

    /// <summary>Starts new sequences, which may be another number. The plans are kept.</summary>
    public void Reset() => Check(hr_decoder_reset(Handle));

    /// <summary>Lets go of the model and the cache.</summary>
    public void Dispose() => handle.Dispose();
}
