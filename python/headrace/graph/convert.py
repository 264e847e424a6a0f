"""Turns the arguments of op methods into inputs and attributes, where Python has looser forms."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._arguments import DTYPES, DTypeLike, ShapeLike, dtype_code, int64, int64s, items, wrong_type
from ..errors import InvalidArgumentError
from .value import Operand, Value

Integers: TypeAlias = "Operand | Sequence[int]"
PaddingLike: TypeAlias = str | int | Iterable[ShapeLike]


def given(**attributes: object) -> dict[str, Any]:
    """The optional attributes that are not None."""
    return {name: value for name, value in attributes.items() if value is not None}


def given_lists(**attributes: ShapeLike | None) -> dict[str, Any]:
    """The same, for lists of integers."""
    return {name: int64s(numbers, name) for name, numbers in given(**attributes).items()}


def dtype_name(dtype: DTypeLike) -> str:
    return DTYPES[dtype_code(dtype)].name


def integers(numbers: Integers | None) -> Any:
    """A number here is int64, whatever the dtype of the other operand, and so is an empty list."""
    if _is_integer(numbers):
        return np.array(int64(numbers, "an index"), np.int64)
    if isinstance(numbers, list | tuple) and not numbers:
        return np.empty(0, np.int64)
    return numbers


def parts(
    group: Sequence[Operand | None] | None, names: tuple[str, ...], what: str
) -> Sequence[Operand | None]:
    """The optional inputs that one argument stands for, as `state` does for h and c."""
    if group is None:
        return [None] * len(names)
    wanted = f"a {'pair' if len(names) == 2 else 'tuple'} ({', '.join(names)})"
    if not isinstance(group, tuple | list):
        raise wrong_type(what, wanted, group)
    if len(group) != len(names):
        raise InvalidArgumentError(f"{what} must be {wanted}, not {len(group)} values")
    return group


def alone(group: Operand | None, name: str, what: str) -> Operand | None:
    """The same where there is only one, which is then not in a tuple."""
    if isinstance(group, tuple | list) and any(isinstance(part, Value) for part in group):
        raise wrong_type(what, f"{name} alone", group)
    return group


def pairs(padding: Iterable[ShapeLike]) -> list[int]:
    """(before, after) for each of the last axes, or just one such pair."""
    entries = items(padding, "padding")
    if entries and all(map(_is_integer, entries)):
        if len(entries) != 2:
            raise InvalidArgumentError(
                "padding takes a (before, after) pair for each of the last axes, in their "
                f"order, such as [(top, bottom), (left, right)], not {entries!r}"
            )
        entries = [entries]
    return _flat_pairs(entries)


def window_padding(padding: PaddingLike, axes: int) -> str | list[int]:
    if isinstance(padding, str):
        return padding
    entries = [padding] if _is_integer(padding) else items(padding, "padding")
    if all(map(_is_integer, entries)):
        return int64s(entries, "padding")
    # Once flattened, one pair would pass for a number for each of two axes.
    if len(entries) < axes:
        raise InvalidArgumentError(f"padding must have a pair for each of the {axes} axes")
    return _flat_pairs(entries)


def _is_integer(value: object) -> bool:
    return isinstance(value, int | np.integer)


def _flat_pairs(entries: list[Any]) -> list[int]:
    """before, after, before, after, ... A lone integer stands for both of its axis."""
    flat = []
    for entry in entries:
        pair = int64s([entry, entry] if _is_integer(entry) else entry, "padding")
        if len(pair) != 2:
            raise InvalidArgumentError(f"padding takes (before, after) pairs, not {entry!r}")
        flat += pair
    return flat
