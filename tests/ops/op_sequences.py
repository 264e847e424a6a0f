"""Embedding, layer norm and attention: how their arguments are drawn, and what they mean."""

import numpy as np
from op_cases import EXTENTS, Case, draw_lengths, draw_shape, floats, pick, some, spoil_padding


def draw_embedding(rng):
    rows, width = pick(rng, EXTENTS), pick(rng, EXTENTS[:-3])
    tokens = rng.integers(rows, size=draw_shape(rng, 0, 3))
    if tokens.size > 100:  # The sum of more terms than that has an error of its own.
        tokens = tokens.ravel()[:100]
    return Case(
        {"indices": np.asarray(tokens, pick(rng, ("int64", "int32", "uint8")))},
        {"num_embeddings": rows, "embedding_dim": width} | some(rng, sparse=True),
        {"weight": floats(rng, (rows, width))},
    )


def embedding(indices, weight, **_):
    return weight[indices]


def draw_layer_norm(rng):
    x = floats(rng, draw_shape(rng, 1))
    while x.shape[-1] < 4:  # Fewer values may lie so close that their slope is all cancellation.
        x = floats(rng, draw_shape(rng, 1))
    options = {name: rng.random() < 0.6 for name in ("elementwise_affine", "bias")}
    attributes = some(rng, eps=pick(rng, (0, 1e-3, 2)), **options)
    names = ["weight", "bias"] if attributes.get("bias", True) else ["weight"]
    names *= attributes.get("elementwise_affine", True)
    return Case({"x": x}, attributes, {name: floats(rng, x.shape[-1:]) for name in names})


def layer_norm(x, weight=1, shift=0, eps=1e-5, **_):
    centered = x - x.mean(-1, keepdims=True)
    return centered / np.sqrt((centered**2).mean(-1, keepdims=True) + eps) * weight + shift


def layer_norm_scale(x, weight=1, shift=0, eps=1e-5, **_):
    return (1 + np.abs(layer_norm(x, eps=eps))) * np.abs(weight) + np.abs(shift)


def draw_attention(rng):
    leading = [pick(rng, (1, 2, 3)) for _ in range(rng.integers(4))]
    queries, steps = (pick(rng, (0, *EXTENTS[:-2])) for _ in range(2))
    features, value_features = (pick(rng, EXTENTS[:-2]) for _ in range(2))
    padded = leading and rng.random() < 0.6
    sharing = pick(rng, (1, 2, 3)) if len(leading) > 1 else 1

    def operand(*last):
        """Axes of 1 broadcast, but lengths need the whole batch."""
        shape = [1 if rng.random() < 0.2 else extent for extent in leading]
        return floats(rng, (*(leading[:1] if padded else shape[:1]), *shape[1:], *last))

    inputs = {
        "query": operand(queries, features) / 4,
        "key": operand(steps, features),
        "value": operand(steps, value_features),
    }
    if sharing > 1:
        inputs["query"] = floats(rng, (*leading[:-1], leading[-1] * sharing, queries, features)) / 4
    if padded:
        inputs["lengths"] = draw_lengths(rng, leading[0], steps)
        for name in "key", "value":
            spoil_padding(np.moveaxis(inputs[name], -2, 1), inputs["lengths"])
    if rng.random() < 0.5:
        scores = (*inputs["query"].shape[:-1], steps)
        shape = [1 if rng.random() < 0.3 else n for n in scores[rng.integers(len(scores) + 1) :]]
        seen = np.asarray(rng.random(shape) < 0.6)
        inputs["mask"] = pick(rng, (seen, np.where(seen, floats(rng, shape), np.float32(-np.inf))))
    options = {"scale": pick(rng, (0.1, 0.25, -0.2)), "causal": rng.random() < 0.5, "dropout": 0.3}
    attributes = some(rng, **options, **pick(rng, ({}, {"softcap": 1.5})))
    if attributes.get("causal") and rng.random() < 0.5:
        batch = inputs["query"].shape[:1] if leading else ()
        offset = rng.integers(steps + 2, size=pick(rng, ((), batch)))
        inputs["causal_offset"] = np.asarray(offset, np.uint8)
    return Case(inputs, attributes)


def attention(query, key, value, *masks, scale=None, causal=False, softcap=None, **_):
    """`masks` are any of the lengths, the mask and the causal offset, which alone is uint8."""
    if query.ndim > 3:
        key, value = (x.repeat(max(query.shape[-3] // x.shape[-3], 1), -3) for x in (key, value))
    scores = query @ key.mT * (query.shape[-1] ** -0.5 if scale is None else scale)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    step = np.arange(key.shape[-2])
    last_seen = np.arange(query.shape[-2])[:, None] if causal else np.inf
    if masks and masks[-1].dtype == np.uint8:
        *masks, offset = masks
        last_seen = last_seen + offset.reshape(-1, *[1] * (key.ndim - 1))
    seen = step <= last_seen
    for mask in masks:
        if mask.dtype.kind == "i":
            within = step < mask.reshape(-1, *[1] * (key.ndim - 1))
            seen, value = seen & within, np.where(within.mT, value, 0)
        elif mask.dtype == bool:
            seen = seen & mask
        else:
            seen, scores = seen & (mask > -np.inf), scores + mask
    weights = np.where(seen, np.exp(scores), 0)
    return np.where(seen, weights / weights.sum(-1, keepdims=True), 0) @ value


def attention_scale(query, key, value, *masks, **attributes):
    return attention(query, key, np.abs(value), *masks, **attributes)


def draw_rotary_embedding(rng):
    x = floats(rng, draw_shape(rng, 1))
    pairs = pick(rng, (x.shape[-1] // 2, rng.integers(x.shape[-1] // 2 + 1)))
    leading = [1 if rng.random() < 0.3 else n for n in x.shape[rng.integers(x.ndim) : -1]]
    cos, sin = (floats(rng, (*leading, pairs)) for _ in range(2))
    return Case({"x": x, "cos": cos, "sin": sin}, some(rng, interleaved=rng.random() < 0.5))


def rotary_embedding(x, cos, sin, interleaved=False, sign=-1):
    first = np.arange(cos.shape[-1]) * (2 if interleaved else 1)
    second = first + (1 if interleaved else cos.shape[-1])
    y = x.copy()
    y[..., first] = x[..., first] * cos + sign * x[..., second] * sin
    y[..., second] = x[..., first] * sin + x[..., second] * cos
    return y


def rotary_embedding_scale(*arrays, **attributes):
    return rotary_embedding(*map(np.abs, arrays), **attributes, sign=1)
