# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from ..._arguments import DTypeLike
from .. import convert
from ..builder import Builder
from ..value import Operand, Value


class Arithmetic(Builder):
    __slots__ = ()

    def add(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a + b`. Also for int64 and int32, which wrap."""
        return self._apply("add", [a, b], name)

    def bitwise_and(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a & b`, for integers and bools."""
        return self._apply("bitwise_and", [a, b], name)

    def bitwise_not(self, x: Operand, *, name: str | None = None) -> Value:
        """`x` with every bit inverted, for integers and bools."""
        return self._apply("bitwise_not", [x], name)

    def bitwise_or(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a | b`, for integers and bools."""
        return self._apply("bitwise_or", [a, b], name)

    def bitwise_xor(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a ^ b`, for integers and bools."""
        return self._apply("bitwise_xor", [a, b], name)

    def cast(self, x: Operand, dtype: DTypeLike, *, name: str | None = None) -> Value:
        """`x`, of any dtype, with elements of another.

        A float becomes an integer by truncation. Out of range it saturates, and NaN gives 0.
        """
        return self._apply("cast", [x], name, dtype=convert.dtype_name(dtype))

    def div(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a / b`, in float32."""
        return self._apply("div", [a, b], name)

    def equal(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a == b`, as bool. Also for int64, int32 and uint8."""
        return self._apply("equal", [a, b], name)

    def fmod(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """The remainder of `a / b`, with the sign of `a`.

        Also for int64 and int32, which give `a` where `b` is 0.
        """
        return self._apply("fmod", [a, b], name)

    def greater(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a > b`, as bool. Also for int64, int32 and uint8."""
        return self._apply("greater", [a, b], name)

    def greater_equal(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a >= b`, as bool. Also for int64, int32 and uint8."""
        return self._apply("greater_equal", [a, b], name)

    def isinf(self, x: Operand, *, name: str | None = None) -> Value:
        """Whether each element is infinite, with either sign, as bool."""
        return self._apply("isinf", [x], name)

    def isnan(self, x: Operand, *, name: str | None = None) -> Value:
        """Whether each element is NaN, as bool."""
        return self._apply("isnan", [x], name)

    def less(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a < b`, as bool. Also for int64, int32 and uint8."""
        return self._apply("less", [a, b], name)

    def less_equal(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a <= b`, as bool. Also for int64, int32 and uint8."""
        return self._apply("less_equal", [a, b], name)

    def maximum(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """The larger of each pair. Also for int64 and int32."""
        return self._apply("maximum", [a, b], name)

    def minimum(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """The smaller of each pair. Also for int64 and int32."""
        return self._apply("minimum", [a, b], name)

    def mul(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a * b`. Also for int64 and int32, which wrap."""
        return self._apply("mul", [a, b], name)

    def pow(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a` to the power `b`.

        Also for int64 and int32, which wrap. With a negative `b`, their result is rounded toward
        zero.
        """
        return self._apply("pow", [a, b], name)

    def sub(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a - b`. Also for int64 and int32, which wrap."""
        return self._apply("sub", [a, b], name)

    def trunc_divide(self, a: Operand, b: Operand, *, name: str | None = None) -> Value:
        """`a / b` for int64 or int32, rounded toward zero. It is 0 where `b` is."""
        return self._apply("trunc_divide", [a, b], name)
