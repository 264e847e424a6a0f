"""Attention."""

from __future__ import annotations

from .builder import Builder, given
from .value import Operand, Value


class Attention(Builder):
    __slots__ = ()

    def attention(
        self,
        query: Operand,
        key: Operand,
        value: Operand,
        *,
        lengths: Operand | None = None,
        scale: float | None = None,
        causal: bool = False,
        dropout: float = 0.0,
        name: str | None = None,
    ) -> Value:
        """softmax(query @ key.T * scale) @ value, of shape (..., queries, value_features).

        The leading axes, such as (batch,) or (batch, heads), broadcast.

        Args:
            query: Of shape (..., queries, features).
            key: Of shape (..., steps, features).
            value: Of shape (..., steps, value_features).
            lengths: Of shape (batch,). Keys and values past a length are ignored, even if NaN.
            scale: By default, 1 / sqrt(features).
            causal: Whether query i sees only the steps up to i.
            dropout: The probability with which training drops each weight.
            name: Labels the op in errors.
        """
        inputs = [query, key, value, lengths]
        return self._apply(
            "attention", inputs, name, causal=causal, dropout=dropout, **given(scale=scale)
        )
