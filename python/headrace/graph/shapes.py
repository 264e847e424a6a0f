"""Ops that rearrange elements."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias, cast

import numpy as np

from .._arguments import ShapeLike, int64, int64s, items
from .builder import Builder, given, given_axes
from .value import Operand, Value

Integers: TypeAlias = "Operand | Sequence[int]"


def _integers(numbers: Integers) -> Operand:
    """A number here is int64, whatever the dtype of the other operand, and so is an empty list."""
    if isinstance(numbers, int | np.integer):
        return np.array(int64(numbers, "an index"), np.int64)
    if isinstance(numbers, list | tuple) and not numbers:
        return np.empty(0, np.int64)
    return cast("Operand", numbers)


class Shapes(Builder):
    __slots__ = ()

    def reshape(self, x: Operand, shape: ShapeLike, *, name: str | None = None) -> Value:
        """x in another shape. One extent may be -1, and 0 keeps x's extent on that axis."""
        return self._apply("reshape", [x], name, shape=int64s(shape, "shape"))

    def flatten(
        self, x: Operand, start_axis: int = 1, end_axis: int = -1, *, name: str | None = None
    ) -> Value:
        """Merges the axes from `start_axis` to `end_axis`: by default, all but the batch."""
        return self._apply("flatten", [x], name, start_axis=start_axis, end_axis=end_axis)

    def squeeze(self, x: Operand, axis: int, *, name: str | None = None) -> Value:
        """Removes an axis of extent 1."""
        return self._apply("squeeze", [x], name, axis=axis)

    def unsqueeze(self, x: Operand, axis: int, *, name: str | None = None) -> Value:
        """Inserts an axis of extent 1."""
        return self._apply("unsqueeze", [x], name, axis=axis)

    def transpose(
        self, x: Operand, axes: ShapeLike | None = None, *, name: str | None = None
    ) -> Value:
        """Permutes the axes as numpy does, by default reversing them."""
        return self._apply("transpose", [x], name, **given_axes(axes=axes))

    def concat(self, values: Iterable[Operand], axis: int = 0, *, name: str | None = None) -> Value:
        """Joins values along an axis that they have."""
        return self._apply("concat", items(values, "values"), name, axis=axis)

    def slice(
        self,
        x: Operand,
        axis: int,
        start: int | None = None,
        stop: int | None = None,
        step: int = 1,
        *,
        name: str | None = None,
    ) -> Value:
        """x[start:stop:step] along `axis`, by Python's rules."""
        return self._apply(
            "slice", [x], name, axis=axis, step=step, **given(start=start, stop=stop)
        )

    def take(
        self, x: Operand, indices: Integers, axis: int = 0, *, name: str | None = None
    ) -> Value:
        """The slices of x along `axis` that `indices` name. Negative ones count from the end."""
        return self._apply("take", [x, _integers(indices)], name, axis=axis)

    def shape(self, x: Operand, *, name: str | None = None) -> Value:
        """The int64 extents that x has in a call.

        They, and integers computed from them and from constants, can be given to `arange`,
        `broadcast_to`, `dynamic_reshape` and `dynamic_slice`.
        """
        return self._apply("shape", [x], name)

    def arange(self, stop: Integers, *, name: str | None = None) -> Value:
        """The int64 numbers from 0 to below `stop`, which may come from a shape."""
        return self._apply("arange", [_integers(stop)], name)

    def broadcast_to(self, x: Operand, shape: Integers, *, name: str | None = None) -> Value:
        """x, repeated as it would be beside an operand of `shape`."""
        return self._apply("broadcast_to", [x, _integers(shape)], name)

    def dynamic_reshape(self, x: Operand, shape: Integers, *, name: str | None = None) -> Value:
        """x in a shape that comes from other shapes. One extent may be -1, and 0 means 0."""
        return self._apply("dynamic_reshape", [x, _integers(shape)], name)

    def dynamic_slice(
        self,
        x: Operand,
        axis: int,
        start: Integers,
        stop: Integers,
        step: int = 1,
        *,
        name: str | None = None,
    ) -> Value:
        """`slice`, with bounds that come from shapes."""
        bounds = [_integers(start), _integers(stop)]
        return self._apply("dynamic_slice", [x, *bounds], name, axis=axis, step=step)
