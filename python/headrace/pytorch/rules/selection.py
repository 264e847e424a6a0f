"""Picking elements by index, writing them, and sorting."""

from __future__ import annotations

import math
from typing import Any

from ...graph import Value
from .base import Extent, LayerGraph, UnsupportedError, fixed, rule


@rule("embedding")
def _embedding(
    g: LayerGraph, weight: Value, indices: Value, padding_idx: int, sparse: bool
) -> Value:
    rows, width = weight.shape
    if isinstance(rows, int) and isinstance(width, int) and weight.dtype == "float32":
        sizes = {"num_embeddings": rows, "embedding_dim": width}
        (y,) = g.with_parameters("embedding", [indices], [weight], sparse=sparse, **sizes)
    else:
        y = g.take(weight, indices, name=g.layer)
    if padding_idx < 0:
        return y
    # The padding's row is read as any other, but gets no gradient.
    return g.where(g.unsqueeze(g.equal(indices, padding_idx), -1), g.detach(y), y)


@rule("index_select")
def _index_select(g: LayerGraph, x: Value, dim: int, index: Value) -> Value:
    return g.take(x, index if index.ndim == 1 else g.reshape(index, [1]), dim, name=g.layer)


@rule("gather")
def _gather(g: LayerGraph, x: Value, dim: int, index: Value) -> Value:
    return g.gather(x, dim, index, name=g.layer)


@rule("index", "_unsafe_index")
def _index(g: LayerGraph, x: Value, indices: list[Value | None]) -> Value:
    with g.scope(g.layer):
        return x[tuple(slice(None) if index is None else index for index in indices)]


@rule("positions")
def _positions(g: LayerGraph, x: Value) -> Value:
    shape = [g.extent(x, axis) for axis in range(x.ndim)]
    return g.reshaped(g.arange(math.prod(shape)), shape)


@rule("overwrite")
def _overwrite(
    g: LayerGraph, x: Value, positions: Value, values: Value, reduction: str = "none"
) -> Value:
    """`positions` count the elements of x in their order."""
    values = g.broadcast_to(g.to(values, g.dtype), g.shape(positions))
    flat = [g.reshape(operand, [-1]) for operand in (x, positions, values)]
    written = g.scatter(flat[0], 0, flat[1], flat[2], reduction)
    return g.reshaped(written, [g.extent(x, axis) for axis in range(x.ndim)], g.layer)


@rule("index_put", "_unsafe_index_put")
def _index_put(
    g: LayerGraph, x: Value, indices: list[Value | None], values: Value, accumulate: bool
) -> Value:
    mask = indices[0] if len(indices) == 1 else None
    if mask is not None and mask.dtype == "bool" and values.ndim == 0 and not accumulate:
        for _ in range(x.ndim - mask.ndim):
            mask = g.unsqueeze(mask, -1)
        return g.where(mask, g.to(values, g.dtype), x, name=g.layer)
    positions = _index(g, _positions(g, x), indices)
    return _overwrite(g, x, positions, values, "add" if accumulate else "none")


@rule("scatter")
def _scatter(
    g: LayerGraph,
    x: Value,
    dim: int,
    index: Value,
    src: Value | None = None,
    value: Any = None,
    reduce: str = "none",
) -> Value:
    """`src` may be larger than `index`."""
    if src is None:
        src = g.to(value, g.dtype)
    for axis, extent in enumerate(src.shape):
        if extent is None or extent != index.shape[axis]:
            src = g.dynamic_slice(src, axis, 0, g.extent(index, axis))
    return g.scatter(x, dim, index, src, "mul" if reduce == "multiply" else reduce, name=g.layer)


@rule("scatter_add")
def _scatter_add(g: LayerGraph, x: Value, dim: int, index: Value, src: Value) -> Value:
    return _scatter(g, x, dim, index, src, reduce="add")


@rule("scatter_reduce")
def _scatter_reduce(
    g: LayerGraph, x: Value, dim: int, index: Value, src: Value, reduce: str
) -> Value:
    if reduce == "mean":
        raise UnsupportedError("reduce='mean'")
    reduction = {"sum": "add", "prod": "mul", "amax": "max", "amin": "min"}[reduce]
    return _scatter(g, x, dim, index, src, reduce=reduction)


@rule("one_hot")
def _one_hot(g: LayerGraph, x: Value, num_classes: Extent) -> Value:
    return g.one_hot(x, fixed([num_classes], "a number of classes")[0], name=g.layer)


@rule("nonzero")
def _nonzero(g: LayerGraph, x: Value) -> Value:
    return g.nonzero(x, name=g.layer)


@rule("masked_select")
def _masked_select(g: LayerGraph, x: Value, mask: Value) -> Value:
    return _index(g, g.broadcast_to(x, g.shape(mask)), [g.broadcast_to(mask, g.shape(x))])


@rule("sort")
def _sort(g: LayerGraph, x: Value, dim: int, descending: bool) -> list[Value]:
    return list(g.sort(x, dim, descending, name=g.layer))


@rule("topk")
def _topk(g: LayerGraph, x: Value, k: Extent, dim: int, largest: bool) -> list[Value]:
    return list(g.topk(x, k, dim, largest, name=g.layer))
