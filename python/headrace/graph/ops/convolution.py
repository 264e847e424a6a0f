# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from ..._arguments import ShapeLike, int64s
from .. import convert
from ..builder import Builder
from ..convert import PaddingLike, given, given_lists
from ..value import Operand, Value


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
        """`conv2d` for `x` of shape (batch, channels, length).

        Args:
            out_channels: The number of filters.
            stride: The step from one window to the next.
            padding: What is added on each side: one number, one for each axis, or a (before, after)
                pair for each axis. "valid" adds nothing, and "same" enough for `ceil(side /
                stride)` outputs. Of an odd amount the extra goes last, or first with "same_lower".
                In 1D, with "causal" no output sees a later input.
            dilation: The step from one element of a window to the next.
            groups: Splits the channels and the filters into independent parts.
            activation: The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu",
                "silu", "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid",
                "hardswish", "erf", "exp", "log", "sqrt", "abs" or "neg".
            algorithm: A number fixes Winograd's tile. See docs/reference/convolution.md. One of
                "auto", "direct", "winograd", "winograd_2", "winograd_4" or "winograd_6".
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        return self._apply(
            "conv1d",
            [x],
            name,
            reuse,
            out_channels=out_channels,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, 1),
            groups=groups,
            algorithm=algorithm,
            bias=bias,
            **given(activation=activation),
            **given_lists(stride=stride, dilation=dilation),
        )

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
        """A convolutional layer, from (batch, channels, height, width) to (batch, out_channels,
        new height, new width).

        It creates `<name>.weight`, of shape (out_channels, channels / groups, kernel height, kernel
        width), and with `bias` also `<name>.bias`. The padding is zeros.

        Args:
            out_channels: The number of filters.
            kernel_size: One number, or one for each axis.
            stride: The step from one window to the next. One number, or one for each axis.
            padding: What is added on each side: one number, one for each axis, or a (before, after)
                pair for each axis. "valid" adds nothing, and "same" enough for `ceil(side /
                stride)` outputs. Of an odd amount the extra goes last, or first with "same_lower".
                In 1D, with "causal" no output sees a later input.
            dilation: The step from one element of a window to the next. One number, or one for each
                axis.
            groups: Splits the channels and the filters into independent parts.
            activation: The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu",
                "silu", "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid",
                "hardswish", "erf", "exp", "log", "sqrt", "abs" or "neg".
            algorithm: A number fixes Winograd's tile. See docs/reference/convolution.md. One of
                "auto", "direct", "winograd", "winograd_2", "winograd_4" or "winograd_6".
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        return self._apply(
            "conv2d",
            [x],
            name,
            reuse,
            out_channels=out_channels,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, 2),
            groups=groups,
            algorithm=algorithm,
            bias=bias,
            **given(activation=activation),
            **given_lists(stride=stride, dilation=dilation),
        )

    def conv3d(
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
        """`conv2d` for `x` of shape (batch, channels, depth, height, width).

        Args:
            out_channels: The number of filters.
            kernel_size: One number, or one for each axis.
            stride: The step from one window to the next. One number, or one for each axis.
            padding: What is added on each side: one number, one for each axis, or a (before, after)
                pair for each axis. "valid" adds nothing, and "same" enough for `ceil(side /
                stride)` outputs. Of an odd amount the extra goes last, or first with "same_lower".
                In 1D, with "causal" no output sees a later input.
            dilation: The step from one element of a window to the next. One number, or one for each
                axis.
            groups: Splits the channels and the filters into independent parts.
            activation: The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu",
                "silu", "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid",
                "hardswish", "erf", "exp", "log", "sqrt", "abs" or "neg".
            algorithm: A number fixes Winograd's tile. See docs/reference/convolution.md. One of
                "auto", "direct", "winograd", "winograd_2", "winograd_4" or "winograd_6".
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        return self._apply(
            "conv3d",
            [x],
            name,
            reuse,
            out_channels=out_channels,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, 3),
            groups=groups,
            algorithm=algorithm,
            bias=bias,
            **given(activation=activation),
            **given_lists(stride=stride, dilation=dilation),
        )

    def conv_transpose1d(
        self,
        x: Operand,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        output_padding: ShapeLike = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: ShapeLike = 1,
        *,
        activation: str | None = None,
        algorithm: str = "auto",
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """`conv_transpose2d` for `x` of shape (batch, channels, length).

        Args:
            stride: How far apart neighbouring inputs land in the result.
            padding: What is taken off each side of the result: one number, one for each axis, or a
                (before, after) pair for each axis. "valid" takes nothing, and "same" leaves `side *
                stride` outputs. Of an odd amount the extra comes off the end, or off the start with
                "same_lower". In 1D, "causal" takes it all off the end.
            output_padding: Lengthens each side of the result at its end. It must be less than the
                stride or the dilation.
            groups: Splits the channels and the filters into independent parts.
            dilation: The step from one element of a window to the next.
            activation: The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu",
                "silu", "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid",
                "hardswish", "erf", "exp", "log", "sqrt", "abs" or "neg".
            algorithm: A number fixes Winograd's tile. See docs/reference/convolution.md. One of
                "auto", "direct", "winograd", "winograd_2", "winograd_4" or "winograd_6".
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        return self._apply(
            "conv_transpose1d",
            [x],
            name,
            reuse,
            out_channels=out_channels,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, 1),
            groups=groups,
            algorithm=algorithm,
            bias=bias,
            **given(activation=activation),
            **given_lists(stride=stride, dilation=dilation, output_padding=output_padding),
        )

    def conv_transpose2d(
        self,
        x: Operand,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        output_padding: ShapeLike = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: ShapeLike = 1,
        *,
        activation: str | None = None,
        algorithm: str = "auto",
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """A transposed convolutional layer, which upsamples (batch, channels, height, width) by
        `stride`.

        It creates `<name>.weight`, of shape (channels, out_channels / groups, kernel height, kernel
        width), and with `bias` also `<name>.bias`. See
        docs/reference/ops.md#transposed-convolution.

        Args:
            kernel_size: One number, or one for each axis.
            stride: How far apart neighbouring inputs land in the result. One number, or one for
                each axis.
            padding: What is taken off each side of the result: one number, one for each axis, or a
                (before, after) pair for each axis. "valid" takes nothing, and "same" leaves `side *
                stride` outputs. Of an odd amount the extra comes off the end, or off the start with
                "same_lower". In 1D, "causal" takes it all off the end.
            output_padding: Lengthens each side of the result at its end. It must be less than the
                stride or the dilation. One number, or one for each axis.
            groups: Splits the channels and the filters into independent parts.
            dilation: The step from one element of a window to the next. One number, or one for each
                axis.
            activation: The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu",
                "silu", "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid",
                "hardswish", "erf", "exp", "log", "sqrt", "abs" or "neg".
            algorithm: A number fixes Winograd's tile. See docs/reference/convolution.md. One of
                "auto", "direct", "winograd", "winograd_2", "winograd_4" or "winograd_6".
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        return self._apply(
            "conv_transpose2d",
            [x],
            name,
            reuse,
            out_channels=out_channels,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, 2),
            groups=groups,
            algorithm=algorithm,
            bias=bias,
            **given(activation=activation),
            **given_lists(stride=stride, dilation=dilation, output_padding=output_padding),
        )

    def conv_transpose3d(
        self,
        x: Operand,
        out_channels: int,
        kernel_size: ShapeLike,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        output_padding: ShapeLike = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: ShapeLike = 1,
        *,
        activation: str | None = None,
        algorithm: str = "auto",
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """`conv_transpose2d` for `x` of shape (batch, channels, depth, height, width).

        Args:
            kernel_size: One number, or one for each axis.
            stride: How far apart neighbouring inputs land in the result. One number, or one for
                each axis.
            padding: What is taken off each side of the result: one number, one for each axis, or a
                (before, after) pair for each axis. "valid" takes nothing, and "same" leaves `side *
                stride` outputs. Of an odd amount the extra comes off the end, or off the start with
                "same_lower". In 1D, "causal" takes it all off the end.
            output_padding: Lengthens each side of the result at its end. It must be less than the
                stride or the dilation. One number, or one for each axis.
            groups: Splits the channels and the filters into independent parts.
            dilation: The step from one element of a window to the next. One number, or one for each
                axis.
            activation: The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu",
                "silu", "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid",
                "hardswish", "erf", "exp", "log", "sqrt", "abs" or "neg".
            algorithm: A number fixes Winograd's tile. See docs/reference/convolution.md. One of
                "auto", "direct", "winograd", "winograd_2", "winograd_4" or "winograd_6".
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        return self._apply(
            "conv_transpose3d",
            [x],
            name,
            reuse,
            out_channels=out_channels,
            kernel_size=int64s(kernel_size, "kernel_size"),
            padding=convert.window_padding(padding, 3),
            groups=groups,
            algorithm=algorithm,
            bias=bias,
            **given(activation=activation),
            **given_lists(stride=stride, dilation=dilation, output_padding=output_padding),
        )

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
        """`conv1d`, `conv2d` or `conv3d`, by the rank of `x`, with a weight and a bias of your
        own.

        Args:
            stride: The step from one window to the next. One number, or one for each axis.
            padding: What is added on each side: one number, one for each axis, or a (before, after)
                pair for each axis. "valid" adds nothing, and "same" enough for `ceil(side /
                stride)` outputs. Of an odd amount the extra goes last, or first with "same_lower".
                In 1D, with "causal" no output sees a later input.
            dilation: The step from one element of a window to the next. One number, or one for each
                axis.
            groups: Splits the channels and the filters into independent parts.
            algorithm: A number fixes Winograd's tile. See docs/reference/convolution.md. One of
                "auto", "direct", "winograd", "winograd_2", "winograd_4" or "winograd_6".
        """
        x = self._operand("convolve", x, None)
        return self._apply(
            "convolve",
            [x, weight, bias],
            name,
            padding=convert.window_padding(padding, x.ndim - 2),
            groups=groups,
            algorithm=algorithm,
            **given_lists(stride=stride, dilation=dilation),
        )

    def convolve_transposed(
        self,
        x: Operand,
        weight: Operand,
        bias: Operand | None = None,
        stride: ShapeLike = 1,
        padding: PaddingLike = 0,
        output_padding: ShapeLike = 0,
        groups: int = 1,
        dilation: ShapeLike = 1,
        *,
        algorithm: str = "auto",
        name: str | None = None,
    ) -> Value:
        """`conv_transpose1d`, `conv_transpose2d` or `conv_transpose3d`, by the rank of `x`, with
        a weight and a bias of your own.

        Args:
            stride: How far apart neighbouring inputs land in the result. One number, or one for
                each axis.
            padding: What is taken off each side of the result: one number, one for each axis, or a
                (before, after) pair for each axis. "valid" takes nothing, and "same" leaves `side *
                stride` outputs. Of an odd amount the extra comes off the end, or off the start with
                "same_lower". In 1D, "causal" takes it all off the end.
            output_padding: Lengthens each side of the result at its end. It must be less than the
                stride or the dilation. One number, or one for each axis.
            groups: Splits the channels and the filters into independent parts.
            dilation: The step from one element of a window to the next. One number, or one for each
                axis.
            algorithm: A number fixes Winograd's tile. See docs/reference/convolution.md. One of
                "auto", "direct", "winograd", "winograd_2", "winograd_4" or "winograd_6".
        """
        x = self._operand("convolve_transposed", x, None)
        return self._apply(
            "convolve_transposed",
            [x, weight, bias],
            name,
            padding=convert.window_padding(padding, x.ndim - 2),
            groups=groups,
            algorithm=algorithm,
            **given_lists(stride=stride, dilation=dilation, output_padding=output_padding),
        )
