"""Arithmetic. Operands broadcast as in numpy, and dtypes are never promoted."""

from __future__ import annotations

from numbers import Real

from .._arguments import DTYPES, DTypeLike, dtype_code
from .builder import Builder
from .value import Operand, Value


class Arithmetic(Builder):
    __slots__ = ()

    def add(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """a + b."""
        return self._apply("add", [a, b], name)

    def sub(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """a - b."""
        return self._apply("sub", [a, b], name)

    def mul(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """a * b."""
        return self._apply("mul", [a, b], name)

    def div(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """a / b, in float32."""
        return self._apply("div", [a, b], name)

    def trunc_divide(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """a / b for integers, rounded toward zero. It is 0 where b is."""
        return self._apply("trunc_divide", [a, b], name)

    def pow(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """a ** b, in float32."""
        return self._apply("pow", [a, b], name)

    def maximum(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """The larger of each pair of elements."""
        return self._apply("maximum", [a, b], name)

    def minimum(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """The smaller of each pair of elements."""
        return self._apply("minimum", [a, b], name)

    def clip(
        self,
        x: Operand,
        min: Operand | None = None,
        max: Operand | None = None,
        *,
        name: str | None = None,
    ) -> Value:
        """x, raised to `min` and then lowered to `max`."""
        return self._apply("clip", [x, min, max], name)

    def equal(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """a == b, as bool."""
        return self._apply("equal", [a, b], name)

    def less(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """a < b, as bool."""
        return self._apply("less", [a, b], name)

    def less_equal(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """a <= b, as bool."""
        return self._apply("less_equal", [a, b], name)

    def greater(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """a > b, as bool."""
        return self._apply("greater", [a, b], name)

    def greater_equal(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """a >= b, as bool."""
        return self._apply("greater_equal", [a, b], name)

    def where(
        self, condition: Operand, a: Operand, b: Operand, *, name: str | None = None
    ) -> Value:
        """a where the bool `condition` holds, and b elsewhere."""
        like = next((self._own(x) for x in (a, b) if isinstance(x, Value)), None)
        choices = [self._operand("where", x, like) if isinstance(x, Real) else x for x in (a, b)]
        return self._apply("where", [condition, *choices], name)

    def matmul(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """a @ b, by numpy's rules."""
        return self._apply("matmul", [a, b], name)

    def neg(self, x: Operand, *, name: str | None = None) -> Value:
        """-x."""
        return self._apply("neg", [x], name)

    def abs(self, x: Operand, *, name: str | None = None) -> Value:
        """The absolute value."""
        return self._apply("abs", [x], name)

    def exp(self, x: Operand, *, name: str | None = None) -> Value:
        """e ** x."""
        return self._apply("exp", [x], name)

    def log(self, x: Operand, *, name: str | None = None) -> Value:
        """The natural logarithm."""
        return self._apply("log", [x], name)

    def sqrt(self, x: Operand, *, name: str | None = None) -> Value:
        """The square root."""
        return self._apply("sqrt", [x], name)

    def erf(self, x: Operand, *, name: str | None = None) -> Value:
        """The error function."""
        return self._apply("erf", [x], name)

    def detach(self, x: Operand, *, name: str | None = None) -> Value:
        """x, with no gradient flowing back through it."""
        return self._apply("detach", [x], name)

    def cast(self, x: Operand, dtype: DTypeLike, *, name: str | None = None) -> Value:
        """x as another element type."""
        return self._apply("cast", [x], name, dtype=DTYPES[dtype_code(dtype)].name)
