"""Tensors that come from no other: inputs, weights, constants, ranges and noise."""

from __future__ import annotations

from typing import Any

import torch

from ...graph import Value
from .base import Extent, LayerGraph, UnsupportedError, rule


@rule("input")
def _input(g: LayerGraph, name: str) -> Value:
    return g.inputs[name]


@rule("tensor")
def _tensor(g: LayerGraph, tensor: torch.Tensor) -> Value:
    if tensor.layout != torch.strided:
        raise UnsupportedError("a sparse layout")
    if tensor not in g.tensors:
        g.tensors[tensor] = g.constant(tensor.detach().to("cpu", getattr(torch, g.dtype)).numpy())
    return g.tensors[tensor]


@rule("zeros", "zeros_like", "new_zeros", "zero", "empty", "empty_like", "new_empty")
@rule("empty_strided", "empty_permuted", "new_empty_strided")
def _zeros(g: LayerGraph, result_shape: list[Extent], **_: Any) -> Value:
    return g.filled(0, result_shape, g.layer)


@rule("ones", "ones_like", "new_ones")
def _ones(g: LayerGraph, result_shape: list[Extent], **_: Any) -> Value:
    return g.filled(1, result_shape, g.layer)


@rule("full", "full_like", "new_full")
def _full(g: LayerGraph, fill_value: Any, result_shape: list[Extent], **_: Any) -> Value:
    return g.filled(fill_value, result_shape, g.layer)


@rule("fill")
def _fill(g: LayerGraph, value: Any, result_shape: list[Extent], **_: Any) -> Value:
    return g.filled(value, result_shape, g.layer)


@rule("copy")
def _copy(g: LayerGraph, src: Value, result_shape: list[Extent], **_: Any) -> Value:
    return g.filled(src, result_shape, g.layer)


@rule("scalar_tensor")
def _scalar(g: LayerGraph, s: Any) -> Any:
    return s


@rule("arange")
def _arange(
    g: LayerGraph, result_shape: list[Extent], start: Any = 0, step: Any = 1, **_: Any
) -> Value:
    y = g.arange(result_shape[0], name=g.layer)
    if isinstance(step, Value) or step != 1:
        y = g.mul(*g.alike(y, step))
    return g.add(*g.alike(y, start)) if isinstance(start, Value) or start != 0 else y


@rule("rand", "rand_like")
def _standard_uniform(g: LayerGraph, result_shape: list[Extent], **_: Any) -> Value:
    return g.rand(g.vector(result_shape), name=g.layer)


@rule("uniform")
def _uniform(g: LayerGraph, from_: float, to: float, result_shape: list[Extent], **_: Any) -> Value:
    return g.add(g.rand(g.vector(result_shape)) * (to - from_), from_, name=g.layer)


@rule("randn", "randn_like")
def _standard_normal(g: LayerGraph, result_shape: list[Extent], **_: Any) -> Value:
    return g.randn(g.vector(result_shape), name=g.layer)


@rule("normal")
def _normal(g: LayerGraph, mean: Any, std: Any, result_shape: list[Extent], **_: Any) -> Value:
    noise = g.randn(g.vector(result_shape)) * g.to(std, "float32")
    return g.add(noise, g.to(mean, "float32"), name=g.layer)


@rule("bernoulli")
def _bernoulli(g: LayerGraph, x: Value, result_shape: list[Extent], p: Any = None) -> Value:
    return g.less(g.rand(g.vector(result_shape)), x if p is None else p, name=g.layer)
