"""Reductions, softmax and losses."""

from __future__ import annotations

import math
from typing import Any

from ...graph import Value
from .base import LayerGraph, Rule, rule


def _axes(x: Value, dim: Any) -> Any:
    """None stands for all. PyTorch also lets a tensor without axes have the axis 0."""
    return None if dim is None or dim == [] or x.ndim == 0 else dim


def _reduction(op: str, in_result_dtype: bool = True) -> Rule:
    def reduce(g: LayerGraph, x: Value, dim: Any = None, keepdim: bool = False) -> Any:
        x = g.to(x, g.dtype) if in_result_dtype else x
        return getattr(g, op)(x, _axes(x, dim), keepdim, name=g.layer)

    return reduce


for _op in "sum", "mean", "prod":
    rule(_op)(_reduction(_op))
for _op in "any", "all":
    rule(_op)(_reduction(_op, False))


def _position(op: str) -> Rule:
    def find(g: LayerGraph, x: Value, dim: int | None, keepdim: bool) -> Any:
        if dim is None:
            position = getattr(g, op)(g.reshape(x, [-1]), name=g.layer)
            return g.reshape(position, [1] * x.ndim) if keepdim else position
        return getattr(g, op)(x, dim, keepdim, name=g.layer)

    return find


def _extreme(op: str) -> Rule:
    """Unlike in `amax`, one element gets all of the gradient."""

    def find(g: LayerGraph, x: Value, dim: int, keepdim: bool) -> list[Value]:
        indices = getattr(g, op)(x, dim, True)
        if keepdim:
            return [g.gather(x, dim, indices, name=g.layer), indices]
        return [g.squeeze(g.gather(x, dim, indices), dim, name=g.layer), g.squeeze(indices, dim)]

    return find


for _op in "max", "min":
    rule(f"a{_op}", f"{_op}.default")(_reduction(_op))
    rule(f"arg{_op}")(_position(f"arg{_op}"))
    rule(f"{_op}.dim")(_extreme(f"arg{_op}"))


@rule("cumsum")
def _cumsum(g: LayerGraph, x: Value, dim: int) -> Value:
    return g.cumsum(g.to(x, g.dtype), dim, name=g.layer)


@rule("var_mean.correction")
def _variance_and_mean(
    g: LayerGraph, x: Value, dim: Any, correction: float | None, keepdim: bool
) -> list[Value]:
    axes = _axes(x, dim)
    count = g.to(math.prod(g.extent(x, axis) for axis in axes or range(x.ndim)), "float32")
    centered = x - g.mean(x, axes, True)
    squares = g.sum(centered * centered, axes, keepdim)
    freedom = g.relu(count - (1 if correction is None else correction))
    return [g.div(squares, freedom), g.mean(x, axes, keepdim)]


@rule("var.correction")
def _variance(g: LayerGraph, x: Value, dim: Any, correction: float | None, keepdim: bool) -> Value:
    return _variance_and_mean(g, x, dim, correction, keepdim)[0]


def _root(g: LayerGraph, x: Value, degree: float = 2) -> Value:
    """The ReLU gives it PyTorch's gradient at 0, which is 0."""
    if degree == 2:
        return g.sqrt(g.relu(x), name=g.layer)
    return g.pow(g.relu(x), 1 / degree, name=g.layer)


@rule("std.correction")
def _deviation(g: LayerGraph, x: Value, dim: Any, correction: float | None, keepdim: bool) -> Value:
    return _root(g, _variance(g, x, dim, correction, keepdim))


@rule("linalg_vector_norm")
def _norm(g: LayerGraph, x: Value, ord: float, dim: Any, keepdim: bool) -> Value:
    axes = _axes(x, dim)
    if math.isinf(ord):
        return (g.max if ord > 0 else g.min)(abs(x), axes, keepdim, name=g.layer)
    if ord in (0, 1):
        return g.sum(abs(x) if ord == 1 else x != 0, axes, keepdim, name=g.layer)
    return _root(g, g.sum(x * x if ord == 2 else abs(x) ** ord, axes, keepdim), ord)


@rule("softmax", "_softmax")
def _softmax(g: LayerGraph, x: Value, dim: int) -> Value:
    return g.softmax(g.to(x, "float32"), dim, name=g.layer)


@rule("log_softmax", "_log_softmax")
def _log_softmax(g: LayerGraph, x: Value, dim: int) -> Value:
    return g.log_softmax(g.to(x, "float32"), dim, name=g.layer)


_REDUCTIONS = "none", "mean", "sum"  # By ATen's numbers for them.


@rule("cross_entropy_loss")
def _cross_entropy(
    g: LayerGraph,
    x: Value,
    target: Value,
    weight: Value | None,
    reduction: int,
    ignore_index: int,
    label_smoothing: float,
) -> Value:
    return g.cross_entropy(
        x,
        target,
        reduction=_REDUCTIONS[reduction],
        weight=weight,
        ignore_index=None if target.dtype == "float32" else ignore_index,
        label_smoothing=label_smoothing,
        axis=min(1, x.ndim - 1),
        name=g.layer,
    )


@rule("binary_cross_entropy_with_logits")
def _binary_cross_entropy(
    g: LayerGraph, x: Value, target: Value, weight: Any, pos_weight: Any, reduction: int
) -> Value:
    return g.binary_cross_entropy_with_logits(
        x, target, None, _REDUCTIONS[reduction], weight=weight, pos_weight=pos_weight, name=g.layer
    )
