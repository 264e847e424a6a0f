# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from .. import convert
from ..builder import Builder
from ..convert import Integers
from ..value import Operand, Value


class Noise(Builder):
    __slots__ = ()

    def bernoulli(self, p: Operand, *, name: str | None = None) -> Value:
        """For each element, 1 with the probability `p`, and otherwise 0.

        Each call draws new numbers. See docs/reference/ops.md#noise.
        """
        return self._apply("bernoulli", [p], name)

    def rand(self, shape: Integers, *, name: str | None = None) -> Value:
        """Uniform noise from 0 to below 1, in float32.

        Each call draws new numbers. See docs/reference/ops.md#noise.
        """
        return self._apply("rand", [convert.integers(shape)], name)

    def rand_like(self, x: Operand, *, name: str | None = None) -> Value:
        """`rand` in the shape of `x`, which may have any dtype."""
        return self._apply("rand_like", [x], name)

    def randn(self, shape: Integers, *, name: str | None = None) -> Value:
        """Normal noise with mean 0 and variance 1, in float32.

        Each call draws new numbers. See docs/reference/ops.md#noise.
        """
        return self._apply("randn", [convert.integers(shape)], name)

    def randn_like(self, x: Operand, *, name: str | None = None) -> Value:
        """`randn` in the shape of `x`, which may have any dtype."""
        return self._apply("randn_like", [x], name)
