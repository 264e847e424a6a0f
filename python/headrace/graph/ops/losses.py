# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from ..builder import Builder
from ..value import Operand, Value


class Losses(Builder):
    __slots__ = ()

    def accuracy(
        self,
        logits: Operand,
        target: Operand,
        lengths: Operand | None = None,
        *,
        name: str | None = None,
    ) -> Value:
        """The share of positions whose largest logit is the target's class. It has no gradient.

        Args:
            logits: Scores, with the classes on the last axis.
            target: Integer class indices, or float32 probabilities of the logits' shape.
            lengths: Of shape (batch,). Axis 1 then holds steps, and those past a length are left
                out.
        """
        return self._apply("accuracy", [logits, target, lengths], name)

    def cross_entropy(
        self,
        logits: Operand,
        target: Operand,
        lengths: Operand | None = None,
        reduction: str = "mean",
        *,
        name: str | None = None,
    ) -> Value:
        """The cross entropy of `softmax(logits)` against `target`.

        A class whose logit is minus infinity and whose probability is 0 adds nothing.

        Args:
            logits: Scores, with the classes on the last axis.
            target: Integer class indices, or float32 probabilities of the logits' shape.
            lengths: Of shape (batch,). Axis 1 then holds steps, and those past a length are left
                out.
            reduction: One of "mean", "sum" or "none".
        """
        return self._apply("cross_entropy", [logits, target, lengths], name, reduction=reduction)

    def mse_loss(
        self,
        prediction: Operand,
        target: Operand,
        lengths: Operand | None = None,
        reduction: str = "mean",
        *,
        name: str | None = None,
    ) -> Value:
        """The squared difference of two values of one shape: it refuses to broadcast.

        Args:
            lengths: Of shape (batch,). Axis 1 then holds steps, and those past a length are left
                out.
            reduction: One of "mean", "sum" or "none".
        """
        return self._apply("mse_loss", [prediction, target, lengths], name, reduction=reduction)
