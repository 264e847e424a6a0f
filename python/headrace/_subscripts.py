"""Turns what stands in a tensor's brackets into the arguments of hr_tensor_index."""

import operator
from collections.abc import Iterator
from contextlib import suppress
from types import EllipsisType
from typing import Any, SupportsIndex, TypeAlias

from ._arguments import wrong_type
from .errors import InvalidArgumentError, OutOfRangeError

Subscript: TypeAlias = SupportsIndex | slice | EllipsisType | None

_FURTHEST = 2**63 - 1


def expanded(key: object, rank: int) -> list[object]:
    """The subscripts, with a whole slice for each axis that `...` or the end stands for."""
    given = list(key) if isinstance(key, tuple) else [key]
    ellipses = [place for place, item in enumerate(given) if item is ...]
    if len(ellipses) > 1:
        raise OutOfRangeError("an index may have only one ellipsis")
    named = sum(item is not None and item is not ... for item in given)
    gap = ellipses[0] if ellipses else len(given)
    return [*given[:gap], *[slice(None)] * (rank - named), *given[gap + 1 :]]


def axis_index(item: object) -> tuple[int, int, int]:
    """Start, stop and step. A step of 0 stands for an integer."""
    if not isinstance(item, slice):
        return _position(item), 0, 0
    step = 1 if item.step is None else _position(item.step)
    if step == 0:
        raise InvalidArgumentError("a slice's step must not be zero")
    end = _FURTHEST if step > 0 else -_FURTHEST
    start = -end if item.start is None else _position(item.start)
    return start, end if item.stop is None else _position(item.stop), step


def with_new_axes(shape: tuple[int, ...], subscripts: list[object]) -> Iterator[int]:
    """The shape that the other subscripts gave, with an axis of 1 for each None."""
    extents = iter(shape)
    for item in subscripts:
        if item is None or isinstance(item, slice):
            yield 1 if item is None else next(extents)


def _position(value: Any) -> int:
    if not isinstance(value, bool):  # numpy would take it as a mask.
        with suppress(TypeError):
            return max(-_FURTHEST, min(operator.index(value), _FURTHEST))
    wanted = "an integer, a slice, ... or None (for any other, index its numpy())"
    raise wrong_type("a tensor's index", wanted, value)
