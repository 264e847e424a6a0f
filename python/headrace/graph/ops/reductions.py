# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from ..._arguments import ShapeLike
from ..builder import Builder
from ..convert import given_lists
from ..value import Operand, Value


class Reductions(Builder):
    __slots__ = ()

    def all(
        self,
        x: Operand,
        axis: ShapeLike | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """Whether no element is 0, as bool. `x` may have any dtype.

        Args:
            axis: One axis or several. By default, all.
            keepdims: Keeps the reduced axes, with an extent of 1.
        """
        return self._apply("all", [x], name, keepdims=keepdims, **given_lists(axis=axis))

    def any(
        self,
        x: Operand,
        axis: ShapeLike | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """Whether any element is not 0, as bool. `x` may have any dtype.

        Args:
            axis: One axis or several. By default, all.
            keepdims: Keeps the reduced axes, with an extent of 1.
        """
        return self._apply("any", [x], name, keepdims=keepdims, **given_lists(axis=axis))

    def argmax(
        self, x: Operand, axis: int = -1, keepdims: bool = False, *, name: str | None = None
    ) -> Value:
        """The int64 position of the first largest element along `axis`. NaN is the largest.

        Also for integers and bools.
        """
        return self._apply("argmax", [x], name, axis=axis, keepdims=keepdims)

    def argmin(
        self, x: Operand, axis: int = -1, keepdims: bool = False, *, name: str | None = None
    ) -> Value:
        """The int64 position of the first smallest element along `axis`. NaN is the smallest.

        Also for integers and bools.
        """
        return self._apply("argmin", [x], name, axis=axis, keepdims=keepdims)

    def cumsum(
        self,
        x: Operand,
        axis: int,
        *,
        exclusive: bool = False,
        reverse: bool = False,
        name: str | None = None,
    ) -> Value:
        """The running sums of `x` along `axis`. Also for float64, and for int64 and int32, which
        wrap.

        Floats are summed in float64, and each result is rounded once.

        Args:
            exclusive: Leaves each element out of its own sum.
            reverse: Sums from the end.
        """
        return self._apply("cumsum", [x], name, axis=axis, exclusive=exclusive, reverse=reverse)

    def max(
        self,
        x: Operand,
        axis: ShapeLike | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """The largest element. Ties share the gradient.

        Also for integers and bools.

        Args:
            axis: One axis or several. By default, all.
            keepdims: Keeps the reduced axes, with an extent of 1.
        """
        return self._apply("max", [x], name, keepdims=keepdims, **given_lists(axis=axis))

    def mean(
        self,
        x: Operand,
        axis: ShapeLike | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """The mean of the elements.

        Args:
            axis: One axis or several. By default, all.
            keepdims: Keeps the reduced axes, with an extent of 1.
        """
        return self._apply("mean", [x], name, keepdims=keepdims, **given_lists(axis=axis))

    def min(
        self,
        x: Operand,
        axis: ShapeLike | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """The smallest element. Ties share the gradient.

        Also for integers and bools.

        Args:
            axis: One axis or several. By default, all.
            keepdims: Keeps the reduced axes, with an extent of 1.
        """
        return self._apply("min", [x], name, keepdims=keepdims, **given_lists(axis=axis))

    def prod(
        self,
        x: Operand,
        axis: ShapeLike | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """The product of the elements.

        Integers and bools give int64, which wraps.

        Args:
            axis: One axis or several. By default, all.
            keepdims: Keeps the reduced axes, with an extent of 1.
        """
        return self._apply("prod", [x], name, keepdims=keepdims, **given_lists(axis=axis))

    def sum(
        self,
        x: Operand,
        axis: ShapeLike | None = None,
        keepdims: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """The sum of the elements.

        Integers and bools give int64, which wraps.

        Args:
            axis: One axis or several. By default, all.
            keepdims: Keeps the reduced axes, with an extent of 1.
        """
        return self._apply("sum", [x], name, keepdims=keepdims, **given_lists(axis=axis))
