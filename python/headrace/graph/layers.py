"""Layers."""

from __future__ import annotations

from collections.abc import Iterable

from .._arguments import ShapeLike, items
from ..errors import InvalidArgumentError
from .builder import Builder, given
from .value import Operand, Value
from .windows import flat_pairs, is_integer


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

    def batch_norm(
        self,
        x: Operand,
        *,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """(x - mean) / sqrt(variance + eps) * weight + bias, for each channel on axis 1.

        Training uses the batch's own mean and variance, and moves `<name>.running_mean` and
        `<name>.running_var` towards them by `momentum`. Evaluation uses those two. With `affine`,
        there are also `<name>.weight`, of ones, and `<name>.bias`, of zeros.
        """
        settings = {"eps": eps, "momentum": momentum, "affine": affine}
        return self._apply("batch_norm", [x], name, reuse, **settings)

    def local_response_norm(
        self,
        x: Operand,
        size: int,
        alpha: float = 1e-4,
        beta: float = 0.75,
        k: float = 1.0,
        *,
        before: int | None = None,
        name: str | None = None,
    ) -> Value:
        """x / (k + alpha * the mean of x**2 over `size` neighbouring channels) ** beta.

        `before` of those channels come before x's own: by default size // 2, as in PyTorch.
        """
        settings = given(size=size, alpha=alpha, beta=beta, k=k, before=before)
        return self._apply("local_response_norm", [x], name, **settings)

    def pad(
        self,
        x: Operand,
        padding: Iterable[ShapeLike],
        mode: str = "constant",
        value: float = 0.0,
        *,
        name: str | None = None,
    ) -> Value:
        """Extends the last axes of x, or crops them by negative amounts.

        Args:
            x: Of any dtype.
            padding: A (before, after) pair for each of the last axes, in their order, such as
                [(top, bottom), (left, right)]. Or just one pair, for the last axis.
            mode: "constant", "reflect" (a mirror on the outermost element) or "replicate".
            value: What "constant" pads with.
            name: Labels the op in errors.
        """
        pairs = items(padding, "padding")
        if pairs and all(map(is_integer, pairs)):
            if len(pairs) != 2:
                raise InvalidArgumentError(
                    "padding takes a (before, after) pair for each of the last axes, in their "
                    f"order, such as [(top, bottom), (left, right)], not {pairs!r}"
                )
            pairs = [pairs]
        return self._apply("pad", [x], name, padding=flat_pairs(pairs), mode=mode, value=value)

    def dropout(self, x: Operand, p: float = 0.5, *, name: str | None = None) -> Value:
        """In training, zeroes elements with probability p and scales the rest by 1 / (1 - p)."""
        return self._apply("dropout", [x], name, p=p)
