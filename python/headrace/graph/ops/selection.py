# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from .. import convert
from ..builder import Builder
from ..convert import Integers
from ..value import Operand, Value


class Selection(Builder):
    __slots__ = ()

    def clip(
        self,
        x: Operand,
        min: Operand | None = None,
        max: Operand | None = None,
        *,
        name: str | None = None,
    ) -> Value:
        """`x`, raised to `min` and then lowered to `max`. Either bound may be left out."""
        return self._apply("clip", [x, min, max], name)

    def embedding(
        self,
        indices: Operand,
        num_embeddings: int,
        embedding_dim: int,
        *,
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """A learned vector for each integer token of `indices`, on a new last axis.

        It creates `<name>.weight`, of shape (num_embeddings, embedding_dim) and standard normal. To
        tie an output layer to it, look that parameter up and give it to `linear`. A token outside
        the vocabulary is an error when the model runs.

        Args:
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        return self._apply(
            "embedding",
            [indices],
            name,
            reuse,
            num_embeddings=num_embeddings,
            embedding_dim=embedding_dim,
        )

    def take(
        self, x: Operand, indices: Integers, axis: int = 0, *, name: str | None = None
    ) -> Value:
        """The slices of `x`, of any dtype, along `axis` that `indices` name, as in numpy.
        Negative ones count from the end.
        """
        return self._apply("take", [x, convert.integers(indices)], name, axis=axis)

    def where(
        self, condition: Operand, a: Operand, b: Operand, *, name: str | None = None
    ) -> Value:
        """`a` where the bool `condition` holds, and `b` elsewhere. They may have any dtype, and
        all three broadcast.
        """
        a, b = self._alike("where", a, b)
        return self._apply("where", [condition, a, b], name)
