# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from ..._arguments import DTypeLike
from .. import convert
from ..builder import Builder
from ..convert import Integers
from ..value import Operand, Value


class Selection(Builder):
    __slots__ = ()

    def argsort(
        self, x: Operand, axis: int = -1, descending: bool = False, *, name: str | None = None
    ) -> Value:
        """The int64 positions that put `x`, of any dtype, in order along `axis`.

        Equal elements keep their order, and NaN counts as the largest.
        """
        return self._apply("argsort", [x], name, axis=axis, descending=descending)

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
        sparse: bool = False,
    ) -> Value:
        """A learned vector for each integer token of `indices`, on a new last axis.

        It creates `<name>.weight`, of shape (num_embeddings, embedding_dim) and standard normal. To
        tie an output layer to it, look that parameter up and give it to `linear`. A token outside
        the vocabulary is an error when the model runs.

        Args:
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
            sparse: Whether a trainer updates only the rows that a batch used, so that a step costs
                the batch and not the vocabulary. Momentum and weight decay then skip the other
                rows, and Adam is PyTorch's `SparseAdam`.
        """
        return self._apply(
            "embedding",
            [indices],
            name,
            reuse,
            num_embeddings=num_embeddings,
            embedding_dim=embedding_dim,
            sparse=sparse,
        )

    def gather(self, x: Operand, axis: int, indices: Integers, *, name: str | None = None) -> Value:
        """An element of `x`, of any dtype, for each of `indices`, as in `torch.gather`.

        For `axis` 1, `y[i, j]` is `x[i, indices[i, j]]`. The indices have as many axes as `x`, and
        are no longer on the others. Negative ones count from the end.
        """
        return self._apply("gather", [x, convert.integers(indices)], name, axis=axis)

    def gather_nd(
        self, x: Operand, indices: Integers, batch_dims: int = 0, *, name: str | None = None
    ) -> Value:
        """The slices of `x`, of any dtype, that the tuples along the last axis of `indices`
        name.

        For pairs, `y[i]` is `x[indices[i, 0], indices[i, 1]]`. Negative indices count from the end.

        Args:
            batch_dims: How many leading axes `x` and `indices` share. The tuples index the axes
                after those.
        """
        return self._apply("gather_nd", [x, convert.integers(indices)], name, batch_dims=batch_dims)

    def non_max_suppression(
        self,
        boxes: Operand,
        scores: Operand,
        iou_threshold: Operand,
        *,
        score_threshold: Operand | None = None,
        max_per_class: Integers | None = None,
        center_point_box: bool = False,
        name: str | None = None,
    ) -> Value:
        """The boxes that no better box of their class overlaps too much, as int64 rows `(image,
        class, box)`.

        For each class of each image, it goes from the highest score down, and keeps a box unless
        its intersection over union with one already kept is above `iou_threshold`. Of equal scores
        the earlier box comes first. The rows are in that order.

        Args:
            boxes: (batch, boxes, 4): the two coordinates of a corner, and then those of the
                opposite one.
            scores: (batch, classes, boxes).
            score_threshold: Only boxes with a higher score take part.
            max_per_class: The most boxes to keep for each class of each image.
            center_point_box: A box is its center, and then its width and height.
        """
        return self._apply(
            "non_max_suppression",
            [boxes, scores, iou_threshold, score_threshold, convert.integers(max_per_class)],
            name,
            center_point_box=center_point_box,
        )

    def nonzero(self, x: Operand, *, name: str | None = None) -> Value:
        """The int64 coordinates of the elements of `x`, of any dtype, that are not 0, in order.

        The result has a row for each, and a column for each axis of `x`. NaN is not 0.
        """
        return self._apply("nonzero", [x], name)

    def one_hot(
        self,
        indices: Operand,
        num_classes: int,
        dtype: DTypeLike = "int64",
        *,
        name: str | None = None,
    ) -> Value:
        """For each integer of `indices`, a vector on a new last axis that is 1 at that position
        and 0 elsewhere.

        One that is negative or too large is an error when the model runs.
        """
        return self._apply(
            "one_hot", [indices], name, num_classes=num_classes, dtype=convert.dtype_name(dtype)
        )

    def scatter(
        self,
        x: Operand,
        axis: int,
        indices: Integers,
        updates: Operand,
        reduction: str = "none",
        *,
        name: str | None = None,
    ) -> Value:
        """`x`, of any dtype, with `updates` at the elements that `gather` would read.

        `updates` has the shape of `indices`, or is one number.

        Args:
            reduction: How an update is combined with what is there. Updates of one element apply in
                their order, so with "none" the last one stays. One of "none", "add", "mul", "max"
                or "min".
        """
        return self._apply(
            "scatter", [x, convert.integers(indices), updates], name, axis=axis, reduction=reduction
        )

    def scatter_nd(
        self,
        x: Operand,
        indices: Integers,
        updates: Operand,
        reduction: str = "none",
        *,
        name: str | None = None,
    ) -> Value:
        """`x`, of any dtype, with `updates` at the slices that `gather_nd` would read.

        `updates` has the shape of what that would give, or is one number.

        Args:
            reduction: How an update is combined with what is there. Updates of one element apply in
                their order, so with "none" the last one stays. One of "none", "add", "mul", "max"
                or "min".
        """
        return self._apply(
            "scatter_nd", [x, convert.integers(indices), updates], name, reduction=reduction
        )

    def sort(
        self, x: Operand, axis: int = -1, descending: bool = False, *, name: str | None = None
    ) -> tuple[Value, Value]:
        """`x`, of any dtype, in order along `axis`, and the positions that `argsort` gives.
        Gives `values, indices`.
        """
        values, indices = self._apply_many(2, "sort", [x], name, axis=axis, descending=descending)
        return values, indices

    def take(
        self, x: Operand, indices: Integers, axis: int = 0, *, name: str | None = None
    ) -> Value:
        """The slices of `x`, of any dtype, along `axis` that `indices` name, as in numpy.
        Negative ones count from the end.
        """
        return self._apply("take", [x, convert.integers(indices)], name, axis=axis)

    def topk(
        self,
        x: Operand,
        k: Integers,
        axis: int = -1,
        largest: bool = True,
        *,
        name: str | None = None,
    ) -> tuple[Value, Value]:
        """The `k` largest, or smallest, elements of `x` along `axis`, and their int64 positions.
        Gives `values, indices`.

        They are the first `k` of `sort`, so of equal elements the earlier comes first. `x` may have
        any dtype, and `k` may come from a shape.
        """
        values, indices = self._apply_many(
            2, "topk", [x, convert.integers(k)], name, axis=axis, largest=largest
        )
        return values, indices

    def where(
        self, condition: Operand, a: Operand, b: Operand, *, name: str | None = None
    ) -> Value:
        """`a` where the bool `condition` holds, and `b` elsewhere. They may have any dtype, and
        all three broadcast.
        """
        a, b = self._alike("where", a, b)
        return self._apply("where", [condition, a, b], name)
