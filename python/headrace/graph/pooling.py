"""Pools."""

from __future__ import annotations

from .._arguments import ShapeLike, int64s
from .builder import Builder
from .value import Operand, Value
from .windows import PaddingLike, window


class Pooling(Builder):
    __slots__ = ()

    def max_pool1d(
        self,
        x: Operand,
        kernel_size: ShapeLike,
        stride: ShapeLike | None = None,
        padding: PaddingLike = 0,
        dilation: ShapeLike = 1,
        *,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> Value:
        """`max_pool2d` for x of shape (batch, channels, length)."""
        attributes = window(1, padding, kernel_size=kernel_size, stride=stride, dilation=dilation)
        return self._apply("max_pool1d", [x], name, ceil_mode=ceil_mode, **attributes)

    def max_pool2d(
        self,
        x: Operand,
        kernel_size: ShapeLike,
        stride: ShapeLike | None = None,
        padding: PaddingLike = 0,
        dilation: ShapeLike = 1,
        *,
        ceil_mode: bool = False,
        name: str | None = None,
    ) -> Value:
        """The largest element of each window of x, which is (batch, channels, height, width).

        The window is given as for `conv2d`, but `stride` is `kernel_size` by default, and padding
        is never the largest. `ceil_mode` keeps a last window that hangs over the edge.
        """
        attributes = window(2, padding, kernel_size=kernel_size, stride=stride, dilation=dilation)
        return self._apply("max_pool2d", [x], name, ceil_mode=ceil_mode, **attributes)

    def avg_pool1d(
        self,
        x: Operand,
        kernel_size: ShapeLike,
        stride: ShapeLike | None = None,
        padding: PaddingLike = 0,
        *,
        dilation: ShapeLike = 1,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        name: str | None = None,
    ) -> Value:
        """`avg_pool2d` for x of shape (batch, channels, length)."""
        attributes = window(1, padding, kernel_size=kernel_size, stride=stride, dilation=dilation)
        attributes.update(ceil_mode=ceil_mode, count_include_pad=count_include_pad)
        return self._apply("avg_pool1d", [x], name, **attributes)

    def avg_pool2d(
        self,
        x: Operand,
        kernel_size: ShapeLike,
        stride: ShapeLike | None = None,
        padding: PaddingLike = 0,
        *,
        dilation: ShapeLike = 1,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        name: str | None = None,
    ) -> Value:
        """The mean of each window, given as for `max_pool2d`.

        The padding counts as zeros with `count_include_pad`, and is otherwise left out.
        """
        attributes = window(2, padding, kernel_size=kernel_size, stride=stride, dilation=dilation)
        attributes.update(ceil_mode=ceil_mode, count_include_pad=count_include_pad)
        return self._apply("avg_pool2d", [x], name, **attributes)

    def adaptive_avg_pool2d(
        self, x: Operand, output_size: ShapeLike, *, name: str | None = None
    ) -> Value:
        """Means over a grid of windows, of one number or (height, width), that covers the image."""
        sides = int64s(output_size, "output_size")
        return self._apply("adaptive_avg_pool2d", [x], name, output_size=sides)

    def global_avg_pool(self, x: Operand, *, name: str | None = None) -> Value:
        """The mean of each channel of each signal or image, of shape (batch, channels)."""
        return self._apply("global_avg_pool", [x], name)

    def global_max_pool(self, x: Operand, *, name: str | None = None) -> Value:
        """The largest element of each channel of each signal or image: (batch, channels)."""
        return self._apply("global_max_pool", [x], name)
