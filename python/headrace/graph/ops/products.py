# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from collections.abc import Iterable

from ..._arguments import items
from ..builder import Builder
from ..convert import given
from ..value import Operand, Value


class Products(Builder):
    __slots__ = ()

    def dense(
        self,
        x: Operand,
        units: int,
        activation: str | None = None,
        bias: bool = True,
        *,
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """A fully connected layer: `activation(x @ weight.T + bias)`, over the last axis.

        That axis must have a fixed extent, and becomes one of `units`. It creates `<name>.weight`,
        of shape (units, in), and with `bias` also `<name>.bias`.

        Args:
            activation: The op to apply to the result. One of "relu", "leaky_relu", "elu", "gelu",
                "silu", "sigmoid", "tanh", "softplus", "softsign", "relu6", "hardsigmoid",
                "hardswish", "erf", "exp", "log", "sqrt", "abs" or "neg".
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        return self._apply(
            "dense", [x], name, reuse, units=units, bias=bias, **given(activation=activation)
        )

    def einsum(
        self, equation: str, operands: Iterable[Operand], *, name: str | None = None
    ) -> Value:
        """A sum of products in Einstein's notation, such as `"bij,bjk->bik"`.

        Each operand has a letter for each axis, and `...` stands for any other axes. Letters that
        are not in the result are summed over, and a letter that one operand repeats takes its
        diagonal. Without an arrow, the result has the axes of `...` and then the letters that occur
        once, in alphabetical order. Axes of 1 broadcast.

        The operands are multiplied from left to right, so put first those whose product is small.
        """
        return self._apply("einsum", [*items(operands, "operands")], name, equation=equation)

    def fake_quantize(
        self,
        x: Operand,
        scale: Operand,
        zero_point: Operand,
        quant_min: int = 0,
        quant_max: int = 255,
        *,
        name: str | None = None,
    ) -> Value:
        """`x`, rounded to the nearest `(q - zero_point) * scale` for an integer `q` from
        `quant_min` to `quant_max`.

        The result is float32, and ties go to even. As with `round`, the gradient for `x` is zero.
        The CPU multiplies it by int8 weights as integers. See
        docs/guides/quantization.md#quantized-onnx-files.

        Args:
            scale: One number.
            zero_point: One number, which is rounded to such an integer.
        """
        scale, zero_point = self._alike("fake_quantize", scale, zero_point)
        return self._apply(
            "fake_quantize", [x, scale, zero_point], name, quant_min=quant_min, quant_max=quant_max
        )

    def linear(
        self, x: Operand, weight: Operand, bias: Operand | None = None, *, name: str | None = None
    ) -> Value:
        """`x @ weight.T + bias`, with a weight of shape (out, in) and a bias of your own, such
        as tied ones.
        """
        return self._apply("linear", [x, weight, bias], name)

    def matmul(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """The matrix product by numpy's rules, with vectors and broadcast batch axes."""
        return self._apply("matmul", [a, b], name)
