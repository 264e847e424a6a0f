"""Ops that only rearrange elements. PyTorch has worked out each result's shape, which says most."""

from __future__ import annotations

from typing import Any

from ...graph import Value
from .base import Extent, LayerGraph, Rule, fixed, rule
from .elementwise import remainder

_END = 2**63 - 1


@rule("clone", "contiguous", "alias", "lift_fresh", "lift_fresh_copy", passes_on=True)
@rule("to", "_to_copy", "type_as", passes_on=True)
def _same(g: LayerGraph, x: Value, **_: Any) -> Value:
    return x


@rule("detach")
def _detach(g: LayerGraph, x: Value) -> Value:
    return g.detach(x, name=g.layer) if x.dtype == "float32" else x


@rule("item", "_local_scalar_dense")
def _item(g: LayerGraph, x: Value) -> Value:
    return g.alike(g.reshape(_detach(g, x), []))[0]


@rule("getitem", passes_on=True)
def _getitem(g: LayerGraph, x: list[Value], index: int) -> Value:
    return x[index]


@rule("view.default", "_unsafe_view", "view_as", "reshape", "reshape_as", passes_on=True)
@rule("flatten", "unflatten", "squeeze", passes_on=True)
def _reshape(g: LayerGraph, x: Value, result_shape: list[Extent], **_: Any) -> Value:
    return g.reshaped(x, result_shape, g.layer)


@rule("unsqueeze", passes_on=True)
def _unsqueeze(g: LayerGraph, x: Value, dim: int) -> Value:
    return g.unsqueeze(x, dim, name=g.layer)


@rule("permute")
def _permute(g: LayerGraph, x: Value, dims: list[int]) -> Value:
    return g.transpose(x, dims, name=g.layer)


@rule("transpose")
def _transpose(g: LayerGraph, x: Value, dim0: int, dim1: int) -> Value:
    axes = list(range(x.ndim))
    axes[dim0], axes[dim1] = axes[dim1], axes[dim0]
    return _permute(g, x, axes)


@rule("t")
def _reverse_axes(g: LayerGraph, x: Value) -> Value:
    return g.transpose(x, name=g.layer)


@rule("expand", "expand_as", "broadcast_to")
def _expand(g: LayerGraph, x: Value, result_shape: list[Extent], **_: Any) -> Value:
    return g.filled(x, result_shape, g.layer)


@rule("repeat")
def _repeat(g: LayerGraph, x: Value, repeats: list[Extent]) -> Value:
    for _ in range(len(repeats) - x.ndim):
        x = g.unsqueeze(x, 0)
    for axis, count in enumerate(repeats):
        if isinstance(count, Value) or count != 1:
            copies = g.filled(g.unsqueeze(x, axis), [count] + [1] * (x.ndim - axis))
            x = g.flatten(copies, axis, axis + 1)
    return x


@rule("slice")
def _slice(g: LayerGraph, x: Value, dim: int, start: Any, end: Any, step: Extent = 1) -> Value:
    start, end = 0 if start is None else start, _END if end is None else end
    (step,) = fixed([step], "a step")
    if isinstance(start, Value) or isinstance(end, Value):
        return g.dynamic_slice(x, dim, start, end, step, name=g.layer)
    return (
        x if (start, end, step) == (0, _END, 1) else g.slice(x, dim, start, end, step, name=g.layer)
    )


@rule("select")
def _select(g: LayerGraph, x: Value, dim: int, index: Extent) -> Value:
    if isinstance(index, Value):
        return g.take(x, index, dim, name=g.layer)
    return g.squeeze(g.slice(x, dim, index, index + 1 or None), dim, name=g.layer)


@rule("chunk", "unsafe_chunk", "split.Tensor", "unsafe_split")
def _chunk(g: LayerGraph, x: Value, dim: int, result_shape: Any, **_: Any) -> list[Value]:
    """How many parts there are depends on the extent, but is fixed by the example."""
    first, last = result_shape[0][dim], result_shape[-1][dim]
    if isinstance(last, Value):
        name = f"{g.layer}: converted only for extents that give {len(result_shape)} parts"
        x = g.cond((last > 0) & (last <= first), x, name=name)
    return _split(g, x, dim, result_shape)


@rule("split", "split_with_sizes")
def _split(g: LayerGraph, x: Value, dim: int, result_shape: Any, **_: Any) -> list[Value]:
    sizes = [shape[dim] for shape in result_shape]
    if all(isinstance(size, int) for size in sizes):
        return g.split(x, sizes, dim, name=g.layer)
    parts, start = [], 0
    for size in sizes:
        parts.append(_slice(g, x, dim, start, start + size))
        start += size
    return parts


@rule("unbind")
def _unbind(g: LayerGraph, x: Value, dim: int, result_shape: Any) -> list[Value]:
    return [_select(g, x, dim, index) for index in range(len(result_shape))]


@rule("cat")
def _cat(g: LayerGraph, tensors: list[Value], dim: int) -> Value:
    """A tensor of shape (0,) may be joined to any other."""
    parts = [g.to(x, g.dtype) for x in tensors if x.shape != (0,)] or tensors[:1]
    return g.concat(parts, dim, name=g.layer) if len(parts) > 1 else parts[0]


@rule("stack")
def _stack(g: LayerGraph, tensors: list[Value], dim: int) -> Value:
    return g.concat([g.unsqueeze(g.to(x, g.dtype), dim) for x in tensors], dim, name=g.layer)


@rule("flip")
def _flip(g: LayerGraph, x: Value, dims: list[int]) -> Value:
    for axis in dims:
        x = g.slice(x, axis, step=-1)
    return x


@rule("roll")
def _roll(g: LayerGraph, x: Value, shifts: list[Extent], dims: list[int]) -> Value:
    y = x if dims else g.reshape(x, [-1])
    for shift, axis in zip(shifts, dims or [0], strict=True):
        extent = g.extent(y, axis)
        y = g.take(y, remainder(g, g.arange(extent) - shift, extent), axis)
    return y if dims else g.reshaped(y, [g.extent(x, axis) for axis in range(x.ndim)])


@rule("unfold")
def _unfold(
    g: LayerGraph, x: Value, dimension: int, size: Extent, step: Extent, result_shape: list[Extent]
) -> Value:
    axis = dimension % x.ndim
    positions = g.unsqueeze(g.arange(result_shape[axis]) * step, 1) + g.arange(size)
    axes = [*range(axis + 1), *range(axis + 2, x.ndim + 1), axis + 1]
    return _permute(g, g.take(x, positions, axis), axes)


@rule("diagonal")
def _diagonal(g: LayerGraph, x: Value, dim1: int, dim2: int, result_shape: list[Extent]) -> Value:
    pair = [dim1 % x.ndim, dim2 % x.ndim]
    matrices = g.transpose(x, [axis for axis in range(x.ndim) if axis not in pair] + pair)
    positions = g.arange(result_shape[-1]) * (g.extent(x, dim2) + 1)
    return g.take(g.flatten(matrices, -2), positions, -1, name=g.layer)


def _pairs(amounts: list[Any]) -> list[Any]:
    """PyTorch begins with the last axis."""
    return list(zip(amounts[::2], amounts[1::2], strict=True))[::-1]


@rule("constant_pad_nd")
def _pad(g: LayerGraph, x: Value, pad: list[Any], value: float) -> Value:
    if not any(isinstance(amount, Value) for amount in pad):
        return g.pad(x, _pairs(pad), "constant", value, name=g.layer)
    for axis, pair in enumerate(_pairs(pad), x.ndim - len(pad) // 2):
        if pair == (0, 0):
            continue
        before, after = g.alike(*pair)
        shape = [g.extent(x, other) for other in range(x.ndim)]
        kept = g.dynamic_slice(x, axis, g.maximum(0 - before, 0), shape[axis] + g.minimum(after, 0))
        first, last = (
            g.filled(value, [*shape[:axis], g.maximum(amount, 0), *shape[axis + 1 :]])
            for amount in (before, after)
        )
        x = g.concat([first, kept, last], axis)
    return x


def _padding(mode: str) -> Rule:
    return lambda g, x, padding: g.pad(x, _pairs(fixed(padding, "a padding")), mode, name=g.layer)


for _rank in 1, 2, 3:
    rule(f"reflection_pad{_rank}d")(_padding("reflect"))
    rule(f"replication_pad{_rank}d")(_padding("replicate"))
