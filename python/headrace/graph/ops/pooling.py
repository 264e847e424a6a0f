# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from ..._arguments import ShapeLike, int64s
from .. import convert
from ..builder import Builder
from ..convert import PaddingLike, given_lists
from ..value import Operand, Value


class Pooling(Builder):
    __slots__ = ()

    def adaptive_avg_pool2d(
        self, x: Operand, output_size: ShapeLike, *, name: str | None = None
    ) -> Value:
        """Means over a grid of `output_size` windows that covers the image.

        Args:
            output_size: One number, or one for each axis.
        """
        return self._apply(
            "adaptive_avg_pool2d", [x], name, output_size=int64s(output_size, "output_size")
        )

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
        """`avg_pool2d` for `x` of shape (batch, channels, length).

        Args:
            stride: By default, `kernel_size`.
            padding: What is added on each side: one number, one for each axis, or a (before, after)
                pair for each axis. "valid" adds nothing, and "same" enough for `ceil(side /
                stride)` outputs. Of an odd amount the extra goes last, or first with "same_lower".
                In 1D, with "causal" no output sees a later input.
            dilation: The step from one element of a window to the next.
            ceil_mode: Keeps a last window that hangs over the edge.
            count_include_pad: Whether padding counts as zeros, or not at all. What `ceil_mode`
                reaches beyond it never counts.
        """
        return self._apply(
            "avg_pool1d",
            [x],
            name,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, 1),
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
            **given_lists(stride=stride, dilation=dilation),
        )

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
        """The mean of each window of `x`, which is (batch, channels, height, width).

        Args:
            kernel_size: One number, or one for each axis.
            stride: By default, `kernel_size`. One number, or one for each axis.
            padding: What is added on each side: one number, one for each axis, or a (before, after)
                pair for each axis. "valid" adds nothing, and "same" enough for `ceil(side /
                stride)` outputs. Of an odd amount the extra goes last, or first with "same_lower".
                In 1D, with "causal" no output sees a later input.
            dilation: The step from one element of a window to the next. One number, or one for each
                axis.
            ceil_mode: Keeps a last window that hangs over the edge.
            count_include_pad: Whether padding counts as zeros, or not at all. What `ceil_mode`
                reaches beyond it never counts.
        """
        return self._apply(
            "avg_pool2d",
            [x],
            name,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, 2),
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
            **given_lists(stride=stride, dilation=dilation),
        )

    def avg_pool3d(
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
        """`avg_pool2d` for `x` of shape (batch, channels, depth, height, width).

        Args:
            kernel_size: One number, or one for each axis.
            stride: By default, `kernel_size`. One number, or one for each axis.
            padding: What is added on each side: one number, one for each axis, or a (before, after)
                pair for each axis. "valid" adds nothing, and "same" enough for `ceil(side /
                stride)` outputs. Of an odd amount the extra goes last, or first with "same_lower".
                In 1D, with "causal" no output sees a later input.
            dilation: The step from one element of a window to the next. One number, or one for each
                axis.
            ceil_mode: Keeps a last window that hangs over the edge.
            count_include_pad: Whether padding counts as zeros, or not at all. What `ceil_mode`
                reaches beyond it never counts.
        """
        return self._apply(
            "avg_pool3d",
            [x],
            name,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, 3),
            ceil_mode=ceil_mode,
            count_include_pad=count_include_pad,
            **given_lists(stride=stride, dilation=dilation),
        )

    def global_avg_pool(self, x: Operand, *, name: str | None = None) -> Value:
        """`mean` over every axis after the channels, giving (batch, channels)."""
        return self._apply("global_avg_pool", [x], name)

    def global_max_pool(self, x: Operand, *, name: str | None = None) -> Value:
        """`max` over every axis after the channels, giving (batch, channels)."""
        return self._apply("global_max_pool", [x], name)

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
        """`max_pool2d` for `x` of shape (batch, channels, length).

        Args:
            stride: By default, `kernel_size`.
            padding: What is added on each side: one number, one for each axis, or a (before, after)
                pair for each axis. "valid" adds nothing, and "same" enough for `ceil(side /
                stride)` outputs. Of an odd amount the extra goes last, or first with "same_lower".
                In 1D, with "causal" no output sees a later input.
            dilation: The step from one element of a window to the next.
            ceil_mode: Keeps a last window that hangs over the edge.
        """
        return self._apply(
            "max_pool1d",
            [x],
            name,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, 1),
            ceil_mode=ceil_mode,
            **given_lists(stride=stride, dilation=dilation),
        )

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
        """The largest element of each window of `x`, which is (batch, channels, height, width).

        NaN counts as the largest, and padding never does. The first of equals gets the gradient.

        Args:
            kernel_size: One number, or one for each axis.
            stride: By default, `kernel_size`. One number, or one for each axis.
            padding: What is added on each side: one number, one for each axis, or a (before, after)
                pair for each axis. "valid" adds nothing, and "same" enough for `ceil(side /
                stride)` outputs. Of an odd amount the extra goes last, or first with "same_lower".
                In 1D, with "causal" no output sees a later input.
            dilation: The step from one element of a window to the next. One number, or one for each
                axis.
            ceil_mode: Keeps a last window that hangs over the edge.
        """
        return self._apply(
            "max_pool2d",
            [x],
            name,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, 2),
            ceil_mode=ceil_mode,
            **given_lists(stride=stride, dilation=dilation),
        )

    def max_pool3d(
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
        """`max_pool2d` for `x` of shape (batch, channels, depth, height, width).

        Args:
            kernel_size: One number, or one for each axis.
            stride: By default, `kernel_size`. One number, or one for each axis.
            padding: What is added on each side: one number, one for each axis, or a (before, after)
                pair for each axis. "valid" adds nothing, and "same" enough for `ceil(side /
                stride)` outputs. Of an odd amount the extra goes last, or first with "same_lower".
                In 1D, with "causal" no output sees a later input.
            dilation: The step from one element of a window to the next. One number, or one for each
                axis.
            ceil_mode: Keeps a last window that hangs over the edge.
        """
        return self._apply(
            "max_pool3d",
            [x],
            name,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, 3),
            ceil_mode=ceil_mode,
            **given_lists(stride=stride, dilation=dilation),
        )

    def max_pool_indices(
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
        """Where `max_pool1d`, `max_pool2d` or `max_pool3d`, by the rank of `x`, finds each of
        its results.

        An index is int64, and counts the elements of one channel of one image, as with PyTorch's
        `return_indices`. It is -1 for a window that misses every input.

        Args:
            kernel_size: One number, or one for each axis.
            stride: By default, `kernel_size`. One number, or one for each axis.
            padding: What is added on each side: one number, one for each axis, or a (before, after)
                pair for each axis. "valid" adds nothing, and "same" enough for `ceil(side /
                stride)` outputs. Of an odd amount the extra goes last, or first with "same_lower".
                In 1D, with "causal" no output sees a later input.
            dilation: The step from one element of a window to the next. One number, or one for each
                axis.
            ceil_mode: Keeps a last window that hangs over the edge.
        """
        x = self._operand("max_pool_indices", x, None)
        return self._apply(
            "max_pool_indices",
            [x],
            name,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, x.ndim - 2),
            ceil_mode=ceil_mode,
            **given_lists(stride=stride, dilation=dilation),
        )
