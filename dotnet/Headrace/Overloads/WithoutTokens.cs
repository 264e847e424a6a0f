// A compiled program names the exact parameters of what it calls, so these stay beside the forms that take a token.
namespace Headrace;

public sealed partial class Model
{
    /// <inheritdoc cref="Save(string, IReadOnlyList{string}, CancellationToken)"
    ///     path="/*[not(@name='cancellationToken' or contains(@cref, 'Canceled'))]"/>
    public void Save(string path, IReadOnlyList<string>? outputs) => Save(path, outputs, CancellationToken.None);

    /// <inheritdoc cref="LoadParameters(string, bool, CancellationToken)"
    ///     path="/*[not(@name='cancellationToken' or contains(@cref, 'Canceled'))]"/>
    public void LoadParameters(string path, bool strict) => LoadParameters(path, strict, CancellationToken.None);
}

public sealed partial class Trainer
{
    /// <inheritdoc cref="Save(string, Feeder, CancellationToken)"
    ///     path="/*[not(@name='cancellationToken' or contains(@cref, 'Canceled'))]"/>
    public void Save(string path, Feeder? feeder) => Save(path, feeder, CancellationToken.None);

    /// <inheritdoc cref="Load(string, Feeder, CancellationToken)"
    ///     path="/*[not(@name='cancellationToken' or contains(@cref, 'Canceled'))]"/>
    public void Load(string path, Feeder? feeder) => Load(path, feeder, CancellationToken.None);
}

public sealed partial class Tensor
{
    /// <inheritdoc cref="ReadSafetensors(string, CancellationToken)"
    ///     path="/*[not(@name='cancellationToken' or contains(@cref, 'Canceled'))]"/>
    public static Batch ReadSafetensors(string path) => ReadSafetensors(path, CancellationToken.None);

    /// <inheritdoc cref="WriteSafetensors(string, IReadOnlyDictionary{string, Tensor}, CancellationToken)"
    ///     path="/*[not(@name='cancellationToken' or contains(@cref, 'Canceled'))]"/>
    public static void WriteSafetensors(string path, IReadOnlyDictionary<string, Tensor> tensors) =>
        WriteSafetensors(path, tensors, CancellationToken.None);
}

public sealed partial class CtfSource
{
    /// <inheritdoc cref="CtfSource(string, IReadOnlyDictionary{string, CtfStream}, long?, long?, CancellationToken)"
    ///     path="/*[not(@name='cancellationToken' or contains(@cref, 'Canceled'))]"/>
    public CtfSource(string path, IReadOnlyDictionary<string, CtfStream> streams, long? chunkBytes, long? windowBytes)
        : this(path, streams, chunkBytes, windowBytes, CancellationToken.None)
    {
    }
}
