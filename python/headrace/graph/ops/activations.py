# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from ..builder import Builder
from ..value import Operand, Value


class Activations(Builder):
    __slots__ = ()

    def abs(self, x: Operand, *, name: str | None = None) -> Value:
        """The absolute value."""
        return self._apply("abs", [x], name)

    def acos(self, x: Operand, *, name: str | None = None) -> Value:
        """The inverse cosine, from 0 to pi."""
        return self._apply("acos", [x], name)

    def acosh(self, x: Operand, *, name: str | None = None) -> Value:
        """The inverse hyperbolic cosine."""
        return self._apply("acosh", [x], name)

    def asin(self, x: Operand, *, name: str | None = None) -> Value:
        """The inverse sine, from `-pi / 2` to `pi / 2`."""
        return self._apply("asin", [x], name)

    def asinh(self, x: Operand, *, name: str | None = None) -> Value:
        """The inverse hyperbolic sine."""
        return self._apply("asinh", [x], name)

    def atan(self, x: Operand, *, name: str | None = None) -> Value:
        """The inverse tangent, from `-pi / 2` to `pi / 2`."""
        return self._apply("atan", [x], name)

    def atanh(self, x: Operand, *, name: str | None = None) -> Value:
        """The inverse hyperbolic tangent."""
        return self._apply("atanh", [x], name)

    def ceil(self, x: Operand, *, name: str | None = None) -> Value:
        """The smallest whole number that is not below `x`."""
        return self._apply("ceil", [x], name)

    def cos(self, x: Operand, *, name: str | None = None) -> Value:
        """The cosine of an angle in radians, however large."""
        return self._apply("cos", [x], name)

    def cosh(self, x: Operand, *, name: str | None = None) -> Value:
        """The hyperbolic cosine."""
        return self._apply("cosh", [x], name)

    def dropout(self, x: Operand, p: float = 0.5, *, name: str | None = None) -> Value:
        """In training, zeroes elements with probability `p` and scales the rest by `1 / (1 -
        p)`.

        It acts only in training steps, and in gradients that are asked for with `training`.
        """
        return self._apply("dropout", [x], name, p=p)

    def elu(self, x: Operand, alpha: float = 1.0, *, name: str | None = None) -> Value:
        """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""
        return self._apply("elu", [x], name, alpha=alpha)

    def erf(self, x: Operand, *, name: str | None = None) -> Value:
        """The error function."""
        return self._apply("erf", [x], name)

    def exp(self, x: Operand, *, name: str | None = None) -> Value:
        """e to the power `x`."""
        return self._apply("exp", [x], name)

    def floor(self, x: Operand, *, name: str | None = None) -> Value:
        """The largest whole number that is not above `x`."""
        return self._apply("floor", [x], name)

    def gelu(self, x: Operand, *, name: str | None = None) -> Value:
        """`x` times the standard normal distribution function of `x`: the exact form."""
        return self._apply("gelu", [x], name)

    def hardsigmoid(self, x: Operand, *, name: str | None = None) -> Value:
        """`relu6(x + 3) / 6`."""
        return self._apply("hardsigmoid", [x], name)

    def hardswish(self, x: Operand, *, name: str | None = None) -> Value:
        """`x * hardsigmoid(x)`."""
        return self._apply("hardswish", [x], name)

    def leaky_relu(
        self, x: Operand, negative_slope: float = 0.01, *, name: str | None = None
    ) -> Value:
        """`x` where it is positive, and `negative_slope * x` elsewhere."""
        return self._apply("leaky_relu", [x], name, negative_slope=negative_slope)

    def log(self, x: Operand, *, name: str | None = None) -> Value:
        """The natural logarithm."""
        return self._apply("log", [x], name)

    def log_softmax(self, x: Operand, axis: int = -1, *, name: str | None = None) -> Value:
        """The logarithm of the softmax along `axis`, computed without overflow."""
        return self._apply("log_softmax", [x], name, axis=axis)

    def neg(self, x: Operand, *, name: str | None = None) -> Value:
        """`-x`."""
        return self._apply("neg", [x], name)

    def relu(self, x: Operand, *, name: str | None = None) -> Value:
        """`max(x, 0)`."""
        return self._apply("relu", [x], name)

    def relu6(self, x: Operand, *, name: str | None = None) -> Value:
        """`x`, limited to the range from 0 to 6."""
        return self._apply("relu6", [x], name)

    def round(self, x: Operand, *, name: str | None = None) -> Value:
        """The nearest whole number. A half goes to the even one."""
        return self._apply("round", [x], name)

    def sigmoid(self, x: Operand, *, name: str | None = None) -> Value:
        """`1 / (1 + exp(-x))`."""
        return self._apply("sigmoid", [x], name)

    def silu(self, x: Operand, *, name: str | None = None) -> Value:
        """`x * sigmoid(x)`."""
        return self._apply("silu", [x], name)

    def sin(self, x: Operand, *, name: str | None = None) -> Value:
        """The sine of an angle in radians, however large."""
        return self._apply("sin", [x], name)

    def sinh(self, x: Operand, *, name: str | None = None) -> Value:
        """The hyperbolic sine."""
        return self._apply("sinh", [x], name)

    def softmax(
        self, x: Operand, axis: int = -1, *, lengths: Operand | None = None, name: str | None = None
    ) -> Value:
        """`exp(x)`, scaled to sum to 1 along `axis`.

        With `lengths`, of shape (batch,), axis 0 is the batch, and the positions past each row's
        length are left out and get 0.
        """
        return self._apply("softmax", [x, lengths], name, axis=axis)

    def softplus(self, x: Operand, *, name: str | None = None) -> Value:
        """`log(1 + exp(x))`."""
        return self._apply("softplus", [x], name)

    def softsign(self, x: Operand, *, name: str | None = None) -> Value:
        """`x / (1 + abs(x))`."""
        return self._apply("softsign", [x], name)

    def sqrt(self, x: Operand, *, name: str | None = None) -> Value:
        """The square root."""
        return self._apply("sqrt", [x], name)

    def tan(self, x: Operand, *, name: str | None = None) -> Value:
        """The tangent of an angle in radians, however large."""
        return self._apply("tan", [x], name)

    def tanh(self, x: Operand, *, name: str | None = None) -> Value:
        """The hyperbolic tangent."""
        return self._apply("tanh", [x], name)
