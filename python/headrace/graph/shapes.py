"""Ops that rearrange elements."""

from __future__ import annotations

from collections.abc import Iterable

from .._arguments import ShapeLike, int64s, items
from .builder import Builder, given, given_axes
from .value import Operand, Value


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
