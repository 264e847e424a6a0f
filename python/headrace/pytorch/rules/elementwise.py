"""Activations, arithmetic and comparisons. PyTorch promotes dtypes, so operands are cast first."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from ...graph import Value
from .base import LayerGraph, Rule, is_float, rule


def _computed(g: LayerGraph, *operands: Any) -> list[Value]:
    """In the result's dtype, or in int64 for a narrower one."""
    return [g.to(x, "float32" if g.dtype == "float32" else "int64") for x in operands]


def _unary(op: str) -> Rule:
    return lambda g, x: getattr(g, op)(g.to(x, "float32"), name=g.layer)


def _rounding(op: str) -> Rule:
    return lambda g, x: getattr(g, op)(x, name=g.layer) if is_float(x) else x


def _binary(op: str, convert: Callable[..., list[Value]]) -> Rule:
    return lambda g, x, other: getattr(g, op)(*convert(g, x, other), name=g.layer)


def _as_result(g: LayerGraph, *operands: Any) -> list[Value]:
    return [g.to(x, g.dtype) for x in operands]


for _op in (
    *("acos", "acosh", "asin", "asinh", "atan", "atanh", "cos", "cosh", "sin", "sinh", "tan"),
    *("erf", "exp", "log", "sqrt", "tanh", "sigmoid", "silu", "softplus", "relu", "relu6"),
    *("hardsigmoid", "hardswish", "isinf", "isnan"),
):
    rule(_op)(_unary(_op))
for _op in "ceil", "floor", "round":
    rule(_op)(_rounding(_op))
for _op in "mul", "maximum", "minimum", "fmod":
    rule(_op)(_binary(_op, _computed))
for _op in "and", "or", "xor":
    rule(f"bitwise_{_op}", f"__{_op}__", f"logical_{_op}")(_binary(f"bitwise_{_op}", _as_result))
for _op, _name in ("eq", "equal"), ("lt", "less"), ("gt", "greater"):
    rule(_op)(_binary(_name, LayerGraph.alike))
for _op, _name in ("le", "less_equal"), ("ge", "greater_equal"):
    rule(_op)(_binary(_name, LayerGraph.alike))


@rule("ne")
def _not_equal(g: LayerGraph, x: Value, other: Any) -> Value:
    return g.bitwise_not(g.equal(*g.alike(x, other)), name=g.layer)


@rule("bitwise_not", "logical_not")
def _not(g: LayerGraph, x: Value) -> Value:
    return g.bitwise_not(g.to(x, g.dtype), name=g.layer)


def _scaled(g: LayerGraph, x: Any, alpha: Any) -> Any:
    return g.mul(*_computed(g, x, alpha)) if isinstance(alpha, Value) or alpha != 1 else x


@rule("add")
def _add(g: LayerGraph, x: Value, other: Any, alpha: Any) -> Value:
    return g.add(*_computed(g, x, _scaled(g, other, alpha)), name=g.layer)


@rule("sub")
def _sub(g: LayerGraph, x: Value, other: Any, alpha: Any) -> Value:
    return g.sub(*_computed(g, x, _scaled(g, other, alpha)), name=g.layer)


@rule("rsub")
def _rsub(g: LayerGraph, x: Value, other: Any, alpha: Any) -> Value:
    return _sub(g, other, x, alpha)


@rule("neg")
def _neg(g: LayerGraph, x: Value) -> Value:
    return g.neg(x, name=g.layer) if is_float(x) else _sub(g, g.to(0, "int64"), x, 1)


@rule("abs")
def _abs(g: LayerGraph, x: Value) -> Value:
    (x,) = _computed(g, x)
    return g.abs(x, name=g.layer) if is_float(x) else g.maximum(x, 0 - x, name=g.layer)


@rule("sign", "sgn")
def _sign(g: LayerGraph, x: Value) -> Value:
    (x,) = _computed(g, x)
    return g.sub(*_computed(g, x > 0, x < 0), name=g.layer)


@rule("trunc")
def _trunc(g: LayerGraph, x: Value) -> Value:
    return g.where(x < 0, g.ceil(x), g.floor(x), name=g.layer) if is_float(x) else x


@rule("pow")
def _pow(g: LayerGraph, x: Any, exponent: Any) -> Value:
    return g.pow(*_computed(g, x, exponent), name=g.layer)


@rule("remainder")
def remainder(g: LayerGraph, x: Any, other: Any) -> Value:
    """With the sign of `other`."""
    x, other = g.alike(x, other)
    rest = g.fmod(x, other)
    if not is_float(x):
        return g.fmod(rest + other, other)
    return g.where(((rest < 0) & (other > 0)) | ((rest > 0) & (other < 0)), rest + other, rest)


@rule("floor_divide")
def floor_divide(g: LayerGraph, x: Any, other: Any) -> Value:
    x, other = g.alike(x, other)
    whole = x - remainder(g, x, other)
    return g.round(whole / other) if is_float(x) else g.trunc_divide(whole, other)


@rule("div", "true_divide")
def _div(g: LayerGraph, x: Value, other: Any, rounding_mode: str | None = None) -> Value:
    if rounding_mode == "floor":
        return floor_divide(g, x, other)
    x, other = _computed(g, x, other)
    if rounding_mode is None:
        return g.div(x, other, name=g.layer)
    return _trunc(g, x / other) if is_float(x) else g.trunc_divide(x, other, name=g.layer)


@rule("reciprocal")
def _reciprocal(g: LayerGraph, x: Value) -> Value:
    return g.div(1, g.to(x, "float32"), name=g.layer)


@rule("rsqrt")
def _rsqrt(g: LayerGraph, x: Value) -> Value:
    return _reciprocal(g, g.sqrt(g.to(x, "float32")))


def _logarithm(base: float) -> Rule:
    return lambda g, x: g.div(g.log(g.to(x, "float32")), math.log(base), name=g.layer)


rule("log2")(_logarithm(2))
rule("log10")(_logarithm(10))


@rule("log1p")
def _log1p(g: LayerGraph, x: Value) -> Value:
    """With a correction for what `1 + x` rounds away."""
    x = g.to(x, "float32")
    lost = g.where(abs(x) < 0.5, (x - ((1 + x) - 1)) / (1 + x), 0)
    return g.add(g.log(1 + x), g.detach(lost), name=g.layer)


@rule("expm1")
def _expm1(g: LayerGraph, x: Value) -> Value:
    """This form does not cancel near 0."""
    x = g.to(x, "float32")
    return g.mul(g.tanh(0.5 * x), g.exp(x) + 1, name=g.layer)


@rule("gelu")
def _gelu(g: LayerGraph, x: Value, approximate: str) -> Value:
    if approximate == "none":
        return g.gelu(x, name=g.layer)
    # The compiler makes one kernel of this.
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)
    return g.mul(0.5 * x, 1 + g.tanh(inner), name=g.layer)


@rule("leaky_relu")
def _leaky_relu(g: LayerGraph, x: Value, negative_slope: float) -> Value:
    return g.leaky_relu(x, negative_slope, name=g.layer)


@rule("elu")
def _elu(g: LayerGraph, x: Value, alpha: float, scale: float, input_scale: float) -> Value:
    if scale == input_scale == 1:
        return g.elu(x, alpha, name=g.layer)
    return g.mul(g.where(x > 0, x, g.elu(x * input_scale, alpha)), scale, name=g.layer)


@rule("hardtanh")
def _hardtanh(g: LayerGraph, x: Value, min_val: float, max_val: float) -> Value:
    """Unlike `clamp`, it has no gradient on its bounds."""
    if (min_val, max_val) == (0, 6):
        return g.relu6(x, name=g.layer)
    clipped = g.detach(g.clip(x, min_val, max_val))
    return g.where((x > min_val) & (x < max_val), x, clipped, name=g.layer)


@rule("clamp", "clamp_min", "clamp_max", "clip")
def _clamp(g: LayerGraph, x: Value, min: Any = None, max: Any = None) -> Value:
    bounds = [None if bound is None else _computed(g, bound)[0] for bound in (min, max)]
    return g.clip(_computed(g, x)[0], *bounds, name=g.layer)


@rule("where")
def _where(g: LayerGraph, condition: Value, x: Any, other: Any) -> Value:
    return g.where(g.to(condition, "bool"), *_as_result(g, x, other), name=g.layer)


@rule("masked_fill")
def _masked_fill(g: LayerGraph, x: Value, mask: Value, value: Any) -> Value:
    return _where(g, mask, value, x)


@rule("if_training")
def _if_training(g: LayerGraph, a: Any, b: Any) -> Any:
    if isinstance(a, list):
        return [_if_training(g, *pair) for pair in zip(a, b, strict=True)]
    return g.if_training(a, b, name=g.layer)
