"""Reductions."""

from __future__ import annotations

from .._arguments import ShapeLike
from .builder import Builder, given_axes
from .value import Operand, Value


class Reductions(Builder):
    __slots__ = ()

    def sum(
        self,
        x: Operand,
        axis: ShapeLike | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """The sum over one axis, several, or by default all."""
        return self._apply("sum", [x], name, keepdims=keepdims, **given_axes(axis=axis))

    def mean(
        self,
        x: Operand,
        axis: ShapeLike | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """The mean over one axis, several, or by default all."""
        return self._apply("mean", [x], name, keepdims=keepdims, **given_axes(axis=axis))

    def prod(
        self,
        x: Operand,
        axis: ShapeLike | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """The product over one axis, several, or by default all."""
        return self._apply("prod", [x], name, keepdims=keepdims, **given_axes(axis=axis))

    def max(
        self,
        x: Operand,
        axis: ShapeLike | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """The largest element over one axis, several, or by default all."""
        return self._apply("max", [x], name, keepdims=keepdims, **given_axes(axis=axis))

    def min(
        self,
        x: Operand,
        axis: ShapeLike | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """The smallest element over one axis, several, or by default all."""
        return self._apply("min", [x], name, keepdims=keepdims, **given_axes(axis=axis))

    def argmax(
        self, x: Operand, axis: int = -1, keepdims: bool = False, *, name: str | None = None
    ) -> Value:
        """The int64 position of the largest element along `axis`."""
        return self._apply("argmax", [x], name, axis=axis, keepdims=keepdims)
