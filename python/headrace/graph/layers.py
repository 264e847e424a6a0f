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

    def embedding(
        self,
        indices: Operand,
        num_embeddings: int,
        embedding_dim: int,
        *,
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """A learned vector for each integer token, on a new last axis.

        It creates `<name>.weight`, of shape (num_embeddings, embedding_dim) and standard normal.
        To tie an output layer to it, use `linear(y, parameter("<name>.weight"))`. A token outside
        the vocabulary raises OutOfRangeError when the model runs.
        """
        sizes = {"num_embeddings": num_embeddings, "embedding_dim": embedding_dim}
        return self._apply("embedding", [indices], name, reuse, **sizes)

    def layer_norm(
        self,
        x: Operand,
        *,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """(x - mean) / sqrt(variance + eps) * weight + bias, over the last axis.

        With `elementwise_affine`, it creates `<name>.weight`, of ones, and `<name>.bias`, of zeros.
        """
        affine = {"elementwise_affine": elementwise_affine, "bias": bias}
        return self._apply("layer_norm", [x], name, reuse, eps=eps, **affine)

    def dropout(self, x: Operand, p: float = 0.5, *, name: str | None = None) -> Value:
        """In training, zeroes elements with probability p and scales the rest by 1 / (1 - p)."""
        return self._apply("dropout", [x], name, p=p)
