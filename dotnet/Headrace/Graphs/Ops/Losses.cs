namespace Headrace;

public sealed partial class Graph
{
    /// <summary>The cross-entropy of softmax(logits) against the target.</summary>
    /// <param name="logits">Scores with the classes on the last axis.</param>
    /// <param name="target">Integer class indices, or float32 probabilities of the logits' shape.</param>
    /// <param name="lengths">Of shape (batch,), for values of (batch, steps, ...): padding is ignored.</param>
    /// <param name="reduction">"mean", "sum" or "none".</param>
    /// <param name="name">The node's name.</param>
    public Value CrossEntropy(
        Value logits, Value target, Value? lengths = null, string reduction = "mean", string? name = null) =>
        Apply("cross_entropy", name, [logits, target, lengths], [("reduction", reduction)]);

    /// <summary>The squared error.</summary>
    /// <param name="prediction">The network's values.</param>
    /// <param name="target">Of the same shape: it is never broadcast.</param>
    /// <param name="lengths">Of shape (batch,), for values of (batch, steps, ...): padding is ignored.</param>
    /// <param name="reduction">"mean", "sum" or "none".</param>
    /// <param name="name">The node's name.</param>
    public Value MseLoss(
        Value prediction, Value target, Value? lengths = null, string reduction = "mean", string? name = null) =>
        Apply("mse_loss", name, [prediction, target, lengths], [("reduction", reduction)]);

    /// <summary>The share of samples whose largest logit is the target's, less any padding.</summary>
    public Value Accuracy(Value logits, Value target, Value? lengths = null, string? name = null) =>
        Apply("accuracy", name, [logits, target, lengths]);
}
