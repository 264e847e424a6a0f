namespace Headrace;

public sealed partial class Graph
{
    /// <summary>A learned vector for each token, on a new last axis.</summary>
    /// <param name="indices">Integer tokens. One outside the vocabulary throws when the model runs.</param>
    /// <param name="numEmbeddings">The size of the vocabulary.</param>
    /// <param name="embeddingDim">The length of each vector.</param>
    /// <param name="name">Prefixes "name.weight", which is (numEmbeddings, embeddingDim).</param>
    /// <param name="reuse">Shares the parameters of the earlier layer of this name, which is otherwise an error.</param>
    public Value Embedding(
        Value indices, long numEmbeddings, long embeddingDim, string? name = null, bool reuse = false) =>
        Apply("embedding", name, [indices],
            [("num_embeddings", numEmbeddings), ("embedding_dim", embeddingDim)], reuse);

    /// <summary>(x - mean) / sqrt(variance + eps) * weight + bias, over the last axis.</summary>
    /// <param name="x">Of shape (..., features).</param>
    /// <param name="eps">Is added to the variance.</param>
    /// <param name="elementwiseAffine">Whether there are parameters. "name.weight" starts as ones.</param>
    /// <param name="bias">Whether those include "name.bias", which starts as zeros.</param>
    /// <param name="name">Prefixes the parameters.</param>
    /// <param name="reuse">Shares the parameters of the earlier layer of this name, which is otherwise an error.</param>
    public Value LayerNorm(
        Value x, double eps = 1e-5, bool elementwiseAffine = true, bool bias = true, string? name = null,
        bool reuse = false) =>
        Apply("layer_norm", name, [x],
            [("eps", eps), ("elementwise_affine", elementwiseAffine), ("bias", bias)], reuse);

    /// <summary>Scaled dot-product attention. The leading axes, such as (batch, heads), broadcast.</summary>
    /// <param name="query">Of shape (..., queries, features).</param>
    /// <param name="key">Of shape (..., steps, features).</param>
    /// <param name="value">Of shape (..., steps, valueFeatures).</param>
    /// <param name="lengths">Of shape (batch,): keys and values past each length are ignored, even if NaN.</param>
    /// <param name="scale">Multiplies the scores. By default, 1 / sqrt(features).</param>
    /// <param name="causal">Whether query i sees only the steps up to i.</param>
    /// <param name="dropout">The probability with which training drops each weight.</param>
    /// <param name="name">The node's name.</param>
    /// <returns>Of shape (..., queries, valueFeatures).</returns>
    public Value Attention(
        Value query, Value key, Value value, Value? lengths = null, double? scale = null, bool causal = false,
        double dropout = 0, string? name = null) =>
        Apply("attention", name, [query, key, value, lengths],
            [("scale", scale), ("causal", causal), ("dropout", dropout)]);
}
