"""docs/reference/quantization-arithmetic.md in numpy, with its integers in 64 bits."""

import numpy as np

F32 = np.float32
TINY = np.finfo(F32).tiny


def int8_weights(weight, largest=127):
    """Codes and a column of scales, for a row of `weight` for each output channel."""
    rows = weight.reshape(len(weight), -1)
    scales = np.maximum(np.abs(rows).max(1, keepdims=True) / F32(largest), TINY)
    return np.rint(rows / scales).astype(np.int64), scales


def byte_rows(x):
    """Each row's bytes less its zero point, and a column of scales."""
    lowest, highest = x.min(1, keepdims=True, initial=0), x.max(1, keepdims=True, initial=0)
    scales = np.maximum(highest / F32(255) - lowest / F32(255), TINY)
    zero = np.rint(-lowest / scales)
    return np.rint(np.clip(x * (F32(1) / scales), -zero, 255 - zero)).astype(np.int64), scales


def int8_product(x, weight, largest=127):
    """x @ weight.T, to the bit."""
    (steps, of_rows), (codes, of_channels) = byte_rows(x), int8_weights(weight, largest)
    return (steps @ codes.T).astype(F32) * (of_rows * of_channels.T)


def rounded(weight, precision):
    """What quantized weights stand for."""
    if precision == "int8":
        codes, scales = int8_weights(weight)
        return (codes.astype(F32) * scales).reshape(weight.shape)
    if precision == "float16":
        return weight.astype(np.float16).astype(F32)
    bits = weight.view(np.uint32).astype(np.uint64)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16).astype(np.uint32).view(F32)


def recurrent(cell, x, h, weights, product, reset_first=False):
    """One direction over (batch, steps, features), where product(x, weight) is x @ weight.T."""
    w_ih, w_hh, b_ih, b_hh = weights
    c, outputs = np.zeros_like(h), []

    def sigmoid(z):
        return 1 / (1 + np.exp(-z))

    for step in range(x.shape[1]):
        a, s = product(x[:, step], w_ih) + b_ih, product(h, w_hh) + b_hh
        if cell == "lstm":
            i, f, g, o = np.split(a + s, 4, 1)
            c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
            h = sigmoid(o) * np.tanh(c)
        elif cell == "gru":
            r, z, _ = np.split(sigmoid(a + s), 3, 1)
            late = product(r * h, w_hh) + b_hh if reset_first else np.tile(r, 3) * s
            h = z * h + (1 - z) * np.tanh(np.split(a + late, 3, 1)[2])
        else:
            h = np.tanh(a + s)
        outputs.append(h)
    return np.stack(outputs, 1)
