"""The arguments that convolutions and pools share, as attributes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from .._arguments import ShapeLike, int64s, items
from ..errors import InvalidArgumentError
from .builder import given_axes

PaddingLike: TypeAlias = str | int | Iterable[ShapeLike]


def is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer)


def flat_pairs(entries: list[Any]) -> list[int]:
    """before, after, before, after, ... A lone integer stands for both of its axis."""
    flat = []
    for entry in entries:
        pair = int64s([entry, entry] if is_integer(entry) else entry, "padding")
        if len(pair) != 2:
            raise InvalidArgumentError(f"padding takes (before, after) pairs, not {entry!r}")
        flat += pair
    return flat


def _padding(padding: PaddingLike, axes: int) -> str | list[int]:
    if isinstance(padding, str):
        return padding
    entries = [padding] if is_integer(padding) else items(padding, "padding")
    if all(map(is_integer, entries)):
        return int64s(entries, "padding")
    # Once flattened, one pair would pass for a number for each of two axes.
    if len(entries) < axes:
        raise InvalidArgumentError(f"padding must have a pair for each of the {axes} axes")
    return flat_pairs(entries)


def window(axes: int, padding: PaddingLike, **per_axis: ShapeLike | None) -> dict[str, Any]:
    return {"padding": _padding(padding, axes), **given_axes(**per_axis)}
