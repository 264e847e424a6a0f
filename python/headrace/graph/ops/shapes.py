# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from collections.abc import Iterable

from ..._arguments import ShapeLike, int64s, items
from .. import convert
from ..builder import Builder
from ..convert import Integers, given, given_lists
from ..value import Operand, Value


class Shapes(Builder):
    __slots__ = ()

    def arange(self, stop: Integers, *, name: str | None = None) -> Value:
        """The int64 numbers from 0 to below `stop`, which may come from a shape."""
        return self._apply("arange", [convert.integers(stop)], name)

    def broadcast_to(self, x: Operand, shape: Integers, *, name: str | None = None) -> Value:
        """`x`, repeated as it would be beside an operand of `shape`."""
        return self._apply("broadcast_to", [x, convert.integers(shape)], name)

    def concat(self, values: Iterable[Operand], axis: int = 0, *, name: str | None = None) -> Value:
        """Joins values, of any dtype, along an axis that they all have."""
        return self._apply("concat", [*items(values, "values")], name, axis=axis)

    def detach(self, x: Operand, *, name: str | None = None) -> Value:
        """`x`, with no gradient flowing back through it."""
        return self._apply("detach", [x], name)

    def dynamic_reshape(self, x: Operand, shape: Integers, *, name: str | None = None) -> Value:
        """`x` in a shape that comes from other shapes. One extent may be -1, and 0 means 0."""
        return self._apply("dynamic_reshape", [x, convert.integers(shape)], name)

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
        return self._apply(
            "dynamic_slice",
            [x, convert.integers(start), convert.integers(stop)],
            name,
            axis=axis,
            step=step,
        )

    def flatten(
        self, x: Operand, start_axis: int = 1, end_axis: int = -1, *, name: str | None = None
    ) -> Value:
        """Merges the axes from `start_axis` to `end_axis`, both included: by default, all but
        the batch. It takes any dtype, and costs nothing.
        """
        return self._apply("flatten", [x], name, start_axis=start_axis, end_axis=end_axis)

    def pad(
        self,
        x: Operand,
        padding: Iterable[ShapeLike],
        mode: str = "constant",
        value: float = 0.0,
        *,
        name: str | None = None,
    ) -> Value:
        """Extends the last axes of `x`, of any dtype, or crops them by negative amounts. See
        docs/reference/ops.md#pad.

        Args:
            padding: A (before, after) pair for each of the last axes, in their order, such as
                `[(top, bottom), (left, right)]`. Or just one pair, for the last axis.
            mode: A reflection is about the outermost element. One of "constant", "reflect" or
                "replicate".
            value: What "constant" pads with.
        """
        return self._apply("pad", [x], name, padding=convert.pairs(padding), mode=mode, value=value)

    def reshape(self, x: Operand, shape: ShapeLike, *, name: str | None = None) -> Value:
        """`x`, of any dtype, in another shape, at no cost.

        One extent may be -1, which is inferred, and 0 keeps `x`'s extent on that axis.
        """
        return self._apply("reshape", [x], name, shape=int64s(shape, "shape"))

    def shape(self, x: Operand, *, name: str | None = None) -> Value:
        """The int64 extents that `x` has in a call.

        They, and integers computed from them and from constants, can be given to `arange`,
        `broadcast_to`, `dynamic_reshape` and `dynamic_slice`. See
        docs/reference/ops.md#shapes-as-values.
        """
        return self._apply("shape", [x], name)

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
        """Python's `x[start:stop:step]` along `axis`, for any dtype. Negative positions count
        from the end, and a negative step goes backwards.
        """
        return self._apply(
            "slice", [x], name, axis=axis, step=step, **given(start=start, stop=stop)
        )

    def split(
        self,
        x: Operand,
        sizes: ShapeLike | None = None,
        axis: int = 0,
        *,
        parts: int | None = None,
        name: str | None = None,
    ) -> list[Value]:
        """Cuts `x`, of any dtype, into consecutive parts along `axis`, at no cost. Gives the
        list `parts`.

        Give either `sizes` or `parts`.

        Args:
            sizes: Each part's extent. One number is that of all the parts, of which the last may be
                shorter.
            parts: The number of parts. Each has the extent divided by this and rounded up, or what
                is left.
        """
        return self._apply_many(
            None, "split", [x], name, axis=axis, **given(parts=parts), **given_lists(sizes=sizes)
        )

    def squeeze(self, x: Operand, axis: int, *, name: str | None = None) -> Value:
        """Removes an axis of extent 1. It takes any dtype, and costs nothing."""
        return self._apply("squeeze", [x], name, axis=axis)

    def transpose(
        self, x: Operand, axes: ShapeLike | None = None, *, name: str | None = None
    ) -> Value:
        """Permutes the axes of `x`, of any dtype, as numpy does.

        Axis i of the result is `axes[i]` of `x`. Without `axes`, they are reversed.
        """
        return self._apply("transpose", [x], name, **given_lists(axes=axes))

    def unsqueeze(self, x: Operand, axis: int, *, name: str | None = None) -> Value:
        """Inserts an axis of extent 1. It takes any dtype, and costs nothing."""
        return self._apply("unsqueeze", [x], name, axis=axis)
