"""Convolutions."""

from __future__ import annotations

from .._arguments import ShapeLike
from .builder import Builder, given
from .value import Operand, Value
from .windows import PaddingLike, window


class Convolution(Builder):
    __slots__ = ()

    def conv1d(
        self,
        x: Operand,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        activation: str | None = None,
        algorithm: str = "auto",
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """`conv2d` for x of shape (batch, channels, length).

        `padding` may also be (before, after), or "causal", with which no output sees a later input.
        """
        attributes = window(1, padding, kernel_size=kernel_size, stride=stride, dilation=dilation)
        attributes.update(out_channels=out_channels, groups=groups, bias=bias, algorithm=algorithm)
        return self._apply("conv1d", [x], name, reuse, **attributes, **given(activation=activation))

    def conv2d(
        self,
        x: Operand,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        activation: str | None = None,
        algorithm: str = "auto",
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """A convolutional layer, of shape (batch, out_channels, new height, new width).

        It creates `<name>.weight`, of shape (out_channels, channels / groups, *kernel_size), and
        `<name>.bias`.

        Args:
            x: Of shape (batch, channels, height, width).
            out_channels: The number of filters.
            kernel_size: One number, or (height, width), as are `stride` and `dilation`.
            stride: The step from one window to the next.
            padding: The zeros on each side: one number, one for each axis, or a (before, after)
                pair for each axis. Or "valid" for none, or "same" for ceil(input / stride) outputs.
                If that takes an odd number, the extra zero goes last, or first with "same_lower".
            dilation: The step from one tap of a filter to the next.
            groups: Splits the channels and the filters into this many independent parts.
            bias: Whether there is one.
            activation: The op to apply to the result, such as "relu".
            algorithm: "auto", "direct", "winograd", or Winograd with one size of tile:
                "winograd_2", "winograd_4" or "winograd_6".
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        attributes = window(2, padding, kernel_size=kernel_size, stride=stride, dilation=dilation)
        attributes.update(out_channels=out_channels, groups=groups, bias=bias, algorithm=algorithm)
        return self._apply("conv2d", [x], name, reuse, **attributes, **given(activation=activation))

    def convolve(
        self,
        x: Operand,
        weight: Operand,
        bias: Operand | None = None,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        dilation: ShapeLike = 1,
        groups: int = 1,
        *,
        algorithm: str = "auto",
        name: str | None = None,
    ) -> Value:
        """`conv1d` or `conv2d`, by the rank of x, with a weight and a bias of your own."""
        x = self._operand("convolve", x, None)
        attributes = window(len(x.shape) - 2, padding, stride=stride, dilation=dilation)
        attributes.update(groups=groups, algorithm=algorithm)
        return self._apply("convolve", [x, weight, bias], name, **attributes)
