"""Writes the files of a new format version: a model with every op, and its inputs and outputs.

The files of released versions stand for those that users have, so they are never written again.
Usage: python write_version.py VERSION
"""

import sys
from pathlib import Path

import numpy as np

import headrace as hr

RNG = np.random.default_rng(0)
INPUTS = {
    "image": RNG.integers(0, 256, (2, 2, 6, 6), np.uint8),
    "words": RNG.integers(0, 5, (2, 3)),
    "lengths": np.array([3, 2]),
    "x": RNG.standard_normal((2, 4), np.float32),
    "label": np.array([1, 3], np.int32),
}


def convolutions(g, image):
    image = g.cast(image, "float32") / 256
    y = g.batch_norm(g.conv2d(image, 4, 3, padding="same", groups=2, name="conv"), name="norm")
    yield "max_pool2d", g.max_pool2d(g.relu(y), 3, stride=2, padding=1)
    yield "avg_pool2d", g.avg_pool2d(g.local_response_norm(image, 3), 2)
    yield "adaptive_avg_pool2d", g.adaptive_avg_pool2d(g.pad(image, [(1, 2)], "reflect"), 2)
    yield "global_pools", g.global_avg_pool(image) - g.global_max_pool(image)
    line = g.conv1d(g.flatten(image, 2), 2, 3, stride=2, dilation=2, activation="tanh")
    yield "conv1d", g.avg_pool1d(g.max_pool1d(line, 2), 2)
    yield "convolve", g.convolve(image, g.parameter("filter", (1, 2, 2, 3)), stride=(2, 1))


def sequences(g, words, lengths):
    x = g.embedding(words, 5, 2, name="embedding")
    y, (h, c) = g.lstm(x, 2, 2, True, dropout=0.25, lengths=lengths, name="lstm")
    yield "lstm", g.concat([g.flatten(y, 0), g.flatten(h, 0), g.flatten(c, 0)])
    yield "gru", g.gru(x, 2, linear_before_reset=False)[1]
    yield "rnn", g.rnn(x, 2, bias=False, nonlinearity="relu", batch_first=False)[0]
    first = g.squeeze(g.slice(x, 1, stop=1), 1)
    yield "cells", g.gru_cell(first, 2, g.lstm_cell(first, 2)[0])
    yield "attention", g.attention(x, x, x, lengths=lengths, causal=True)


def vectors(g, x, label):
    hidden = g.dropout(g.dense(x, 4, "gelu", name="shared"), 0.25)
    logits = g.dense(g.layer_norm(hidden, eps=1e-3), 4, name="shared", reuse=True)
    yield "loss", g.cross_entropy(logits, label)
    yield "accuracy", g.accuracy(x, label)
    yield "mse_loss", g.mse_loss(g.softmax(x), g.log_softmax(x, 0), reduction="sum")
    yield "products", g.linear(x, g.parameter("weight", (2, 4))) @ g.detach(x)
    yield "activations", g.elu(g.leaky_relu(x, 0.2)) + g.sigmoid(g.silu(x)) * g.softplus(x)
    yield "limited", g.relu6(x) + g.hardsigmoid(x) + g.hardswish(g.erf(x)) + g.clip(x, -np.inf, 0.5)
    yield "arithmetic", g.maximum(g.log(g.exp(-x) + 1) ** 2, g.minimum(g.sqrt(abs(x)), 1))
    yield "reductions", g.sum(x, 0) + g.mean(x) + g.max(x, [0]) * g.min(x, 1, True) * g.prod(x)
    yield "argmax", g.argmax(g.transpose(g.reshape(g.unsqueeze(x, 0), (-1, 2, 2)), (2, 0, 1)))
    yield "comparisons", g.where(g.less(x, 0), g.greater_equal(x, -0.3), g.equal(x, 1))
    yield "ordering", g.concat([g.greater(g.tanh(x), 0.2), g.less_equal(g.gelu(x), 0.5)])
    rows = g.take(g.shape(x), np.array(0))
    yield "integers", g.trunc_divide(g.arange(rows) - 7, 2)
    yield "shapes", g.dynamic_reshape(g.broadcast_to(g.mean(x), g.shape(x)), np.array([-1]))
    yield "dynamic_slice", g.dynamic_slice(x, 1, np.array(1), rows)


def main(version):
    g = hr.Graph()
    image, words, lengths, x, label = (
        g.input(name, ("batch", *array.shape[1:]), array.dtype) for name, array in INPUTS.items()
    )
    for part in convolutions(g, image), sequences(g, words, lengths), vectors(g, x, label):
        for name, value in part:
            g.output(name, value)
    model = hr.Model(g, seed=1)
    # Layers that start from zeros and ones would hide a mix-up of their parameters.
    model.load_parameters(
        {
            name: RNG.uniform(0.1, 1, value.shape)
            for name, value in model.parameters().items()
            if "norm" in name
        },
        strict=False,
    )
    if version >= 2:
        model = model.quantize("float16").quantize("bfloat16", exclude=["conv*", "shared"])
        model = model.quantize("int8", exclude=["gru*", "*cell*"])
    path = Path(__file__).with_name(f"version_{version}.safetensors")
    if path.exists():
        sys.exit(f"{path} exists")
    model.save(path)
    hr.write_safetensors(path.with_stem(f"{path.stem}_results"), INPUTS | model.run(INPUTS))


if __name__ == "__main__":
    main(int(sys.argv[1]))
