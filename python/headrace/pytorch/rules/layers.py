"""Products, norms, dropout, attention and recurrent layers: the ops that are fused here.

A flag such as `train` is what the module passes in training, and `in_evaluation` its other value.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ...graph import Value
from .base import Extent, LayerGraph, UnsupportedError, fixed, rule

# ---- Products


@rule("linear")
def _linear(g: LayerGraph, x: Value, weight: Value, bias: Value | None) -> Value:
    if weight.ndim == 2:
        return g.linear(x, weight, bias, name=g.layer)
    return g.matmul(x, weight, name=g.layer) if bias is None else x @ weight + bias


@rule("matmul", "mm", "bmm", "mv", "dot")
def _matmul(
    g: LayerGraph,
    x: Value,
    other: Any = None,
    mat2: Any = None,
    vec: Any = None,
    tensor: Any = None,
) -> Value:
    (second,) = (operand for operand in (other, mat2, vec, tensor) if operand is not None)
    return g.matmul(x, second, name=g.layer)


@rule("addmm")
def _addmm(g: LayerGraph, x: Value, mat1: Value, mat2: Value, beta: float, alpha: float) -> Value:
    if alpha == beta == 1 and x.shape == mat2.shape[1:]:
        return g.linear(mat1, g.transpose(mat2), x, name=g.layer)
    product = mat1 @ mat2 * alpha
    return g.add(product, x * beta, name=g.layer) if beta != 0 else product


@rule("einsum")
def _einsum(g: LayerGraph, equation: str, tensors: list[Value], **_: Any) -> Value:
    return g.einsum(equation, tensors, name=g.layer)


# ---- Norms


def _weight_and_bias(g: LayerGraph, weight: Value | None, bias: Value | None) -> list[Value]:
    """Both, or neither."""
    given = weight or bias
    if given is None:
        return []
    ones = np.ones(fixed(given.shape, "a number of channels"), np.float32)
    return [weight or g.constant(ones), bias or g.constant(0 * ones)]


@rule("batch_norm")
def _batch_norm(
    g: LayerGraph,
    x: Value,
    weight: Value | None,
    bias: Value | None,
    running_mean: Value | None,
    running_var: Value | None,
    training: bool,
    momentum: float,
    eps: float,
    in_evaluation: bool,
) -> Value:
    affine = _weight_and_bias(g, weight, bias)
    if running_mean is None or running_var is None:
        axes, shape = [0, *range(2, x.ndim)], [-1] + [1] * (x.ndim - 2)
        centered = x - g.mean(x, axes, True)
        y = centered / g.sqrt(g.mean(centered * centered, axes, True) + eps)
        scale, shift = (g.reshape(p, shape) for p in affine) if affine else (1, 0)
        return g.add(y * scale, shift, name=g.layer)
    if in_evaluation or isinstance(momentum, Value):
        raise UnsupportedError(
            "running statistics that move in evaluation, or by no fixed momentum"
        )
    if training and not {running_mean, running_var} <= g.weights:
        raise UnsupportedError("running statistics that are no part of the state_dict")
    parameters = [*affine, running_mean, running_var]
    settings = {"eps": eps, "momentum": momentum, "affine": bool(affine), "frozen": not training}
    return g.with_parameters("batch_norm", [x], parameters, **settings)[0]


def _over_last_axes(
    g: LayerGraph, op: str, x: Value, count: int, parameters: list[Value], **settings: Any
) -> Value:
    settings["elementwise_affine"] = bool(parameters)
    if count == 1:
        return g.with_parameters(op, [x], parameters, **settings)[0]
    flat = [g.reshape(parameter, [-1]) for parameter in parameters]
    (y,) = g.with_parameters(op, [g.flatten(x, -count)], flat, **settings)
    return g.reshaped(y, [g.extent(x, axis) for axis in range(x.ndim)])


@rule("layer_norm")
def _layer_norm(
    g: LayerGraph, x: Value, normalized_shape: list[Extent], weight: Any, bias: Any, eps: float
) -> Value:
    parameters = [weight] if weight and not bias else _weight_and_bias(g, weight, bias)
    count = len(normalized_shape)
    return _over_last_axes(g, "layer_norm", x, count, parameters, eps=eps, bias=bias is not None)


@rule("rms_norm")
def _rms_norm(
    g: LayerGraph, x: Value, normalized_shape: list[Extent], weight: Any, eps: float | None
) -> Value:
    eps = float(np.finfo(np.float32).eps) if eps is None else eps
    parameters = [weight] if weight else []
    return _over_last_axes(g, "rms_norm", x, len(normalized_shape), parameters, eps=eps)


@rule("group_norm")
def _group_norm(
    g: LayerGraph, x: Value, num_groups: int, weight: Any, bias: Any, eps: float
) -> Value:
    affine = _weight_and_bias(g, weight, bias)
    settings = {"num_groups": num_groups, "eps": eps, "affine": bool(affine)}
    return g.with_parameters("group_norm", [x], affine, **settings)[0]


@rule("instance_norm")
def _instance_norm(
    g: LayerGraph, x: Value, weight: Any, bias: Any, running_mean: Any, eps: float, **_: Any
) -> Value:
    if running_mean is not None:
        raise UnsupportedError("running statistics")
    affine = _weight_and_bias(g, weight, bias)
    return g.with_parameters("instance_norm", [x], affine, eps=eps, affine=bool(affine))[0]


# ---- Dropout


@rule("dropout")
def _dropout(g: LayerGraph, x: Value, p: float, train: bool, in_evaluation: bool) -> Value:
    if p == 0 or not (train or in_evaluation):
        return x
    if in_evaluation:  # As `F.dropout(x, p)` does, whose default is to act.
        dropped = g.where(g.rand_like(x) < p, 0, x / (1 - p) if p < 1 else x)
        return dropped if train else g.if_training(x, dropped)
    return g.dropout(x, p, name=g.layer)


@rule("feature_dropout")
def _feature_dropout(g: LayerGraph, x: Value, p: float, train: bool, in_evaluation: bool) -> Value:
    if p == 0 or not (train or in_evaluation):
        return x
    ones = g.filled(1, [g.extent(x, 0), g.extent(x, 1)] + [1] * (x.ndim - 2))
    return g.mul(x, _dropout(g, ones, p, train, in_evaluation), name=g.layer)


# ---- Sequences


@rule("scaled_dot_product_attention")
def _attention(
    g: LayerGraph,
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None,
    dropout_p: float,
    is_causal: bool,
    scale: Any,
    enable_gqa: bool,
    in_evaluation: float,
) -> Value:
    if in_evaluation:
        raise UnsupportedError("a dropout_p that is not 0 in evaluation")
    if isinstance(scale, Value):
        query, scale = query * g.to(scale, "float32"), 1.0
    options = {"scale": scale, "causal": is_causal, "dropout": float(dropout_p), "mask": attn_mask}
    return g.attention(query, key, value, name=g.layer, **options)


@rule("recurrent")
def _recurrent(
    g: LayerGraph,
    x: Value,
    lengths: Value | None,
    state: list[Value],
    weights: list[Value],
    mode: str,
    hidden_size: int,
    num_layers: int,
    bidirectional: bool,
    bias: bool,
    batch_first: bool,
    dropout: float,
    train: bool,
    in_evaluation: bool,
) -> list[Value]:
    """`mode` is "LSTM", "GRU", "RNN_TANH" or "RNN_RELU"."""
    if in_evaluation and dropout > 0 and num_layers > 1:
        raise UnsupportedError("dropout in evaluation")
    op, _, nonlinearity = mode.lower().partition("_")
    return g.with_parameters(
        op,
        [x, lengths, *state],
        weights,
        hidden_size=hidden_size,
        num_layers=num_layers,
        bidirectional=bidirectional,
        bias=bias,
        batch_first=batch_first,
        dropout=dropout if train else 0.0,
        **({"nonlinearity": nonlinearity} if nonlinearity else {}),
    )


@rule("lstm_cell", "gru_cell")
def _cell(g: LayerGraph, x: Value, hx: Any, w_ih: Value, w_hh: Value, b_ih: Any, b_hh: Any) -> Any:
    op, state = ("lstm_cell", hx) if isinstance(hx, list) else ("gru_cell", [hx])
    weights = [w_ih, w_hh, *([b_ih, b_hh] if b_ih else [])]
    settings = {"hidden_size": w_hh.shape[1], "bias": b_ih is not None}
    results = g.with_parameters(op, [x, *state], weights, **settings)
    return results if op == "lstm_cell" else results[0]
