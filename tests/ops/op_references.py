"""What the ops mean, in float64 numpy, where numpy has no function for it."""

import math

import numpy as np

erfc = np.vectorize(math.erfc, otypes=[float])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x, negative_slope=0.01: np.where(x < 0, x * negative_slope, x),
    "elu": lambda x, alpha=1: np.where(x < 0, alpha * np.expm1(x), x),
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "gelu": lambda x: x * erfc(-x / math.sqrt(2)) / 2,
    "silu": lambda x: x * sigmoid(x),
    "softplus": lambda x: np.logaddexp(x, 0),
}


def linear(x, weight, bias=0):
    return x @ weight.T + bias


def dense(*arrays, activation=None, **_):
    return ACTIVATIONS[activation](linear(*arrays))


def reshape(x, shape):
    return x.reshape([extent or x.shape[axis] for axis, extent in enumerate(shape)])


def flatten(x, start_axis=1, end_axis=-1):
    start, stop = start_axis % x.ndim, end_axis % x.ndim + 1
    return x.reshape(*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:])


def slice_(x, axis, start=None, stop=None, step=1):
    return np.moveaxis(np.moveaxis(x, axis, 0)[start:stop:step], 0, axis)


def mean(x, **attributes):
    """np.mean, without its warning for the NaN that is the mean of nothing."""
    return np.sum(x, **attributes) / np.sum(np.ones_like(x), **attributes)


def validity(shape, lengths, axis=1):
    """Which positions of `shape` are not padding. Axis 0 is the batch."""
    if lengths is None:
        return np.ones(shape, bool)
    return np.indices(shape)[axis] < lengths.reshape(-1, *[1] * (len(shape) - 1))


def log_softmax(x, axis=-1):
    shifted = x - x.max(axis, keepdims=True, initial=-np.inf)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def softmax(x, lengths=None, axis=-1):
    valid = validity(x.shape, lengths, axis)
    return np.where(valid, np.exp(log_softmax(np.where(valid, x, -np.inf), axis)), 0)


def reduce_valid(items, lengths, reduction):
    """A batch that is all padding has a mean of zero, so that it cannot spoil the weights."""
    valid = validity(items.shape, lengths)
    count = valid.sum() if lengths is None else max(valid.sum(), 1)
    items = np.where(valid, items, 0.0)
    return {"none": items, "sum": items.sum(), "mean": items.sum() / count}[reduction]


def probabilities(target, classes):
    return target if target.dtype.kind == "f" else target[..., None] == np.arange(classes)


def mse_loss(prediction, target, lengths=None, reduction="mean"):
    return reduce_valid((prediction - target) ** 2, lengths, reduction)
