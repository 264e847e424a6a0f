"""Layers."""

from __future__ import annotations

from .builder import Builder, given
from .value import Operand, Value


class Layers(Builder):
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
        """activation(x @ weight.T + bias), over the last axis.

        It creates the parameters `<name>.weight`, of shape (units, in), and `<name>.bias`. A name
        may be repeated only with `reuse=True`, which shares the earlier layer's parameters.
        """
        return self._apply(
            "dense", [x], name, reuse, units=units, bias=bias, **given(activation=activation)
        )

    def linear(
        self, x: Operand, weight: Operand, bias: Operand | None = None, *, name: str | None = None
    ) -> Value:
        """x @ weight.T + bias, with a weight and a bias of your own."""
        return self._apply("linear", [x, weight, bias], name)

    def dropout(self, x: Operand, p: float = 0.5, *, name: str | None = None) -> Value:
        """In training, zeroes elements with probability p and scales the rest by 1 / (1 - p)."""
        return self._apply("dropout", [x], name, p=p)
