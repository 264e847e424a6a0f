"""Losses and metrics. With `lengths`, axis 1 holds steps, and padding is ignored."""

from __future__ import annotations

from .builder import Builder
from .value import Operand, Value


class Losses(Builder):
    __slots__ = ()

    def cross_entropy(
        self,
        logits: Operand,
        target: Operand,
        lengths: Operand | None = None,
        reduction: str = "mean",
        *,
        name: str | None = None,
    ) -> Value:
        """The cross entropy of softmax(logits), whose last axis holds the classes.

        `target` holds integer indices or float32 probabilities. `reduction` is "mean", "sum" or
        "none". `lengths`, of shape (batch,), leaves out the steps past each row's length.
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

        `lengths` and `reduction` are as in `cross_entropy`.
        """
        return self._apply("mse_loss", [prediction, target, lengths], name, reduction=reduction)

    def accuracy(
        self,
        logits: Operand,
        target: Operand,
        lengths: Operand | None = None,
        *,
        name: str | None = None,
    ) -> Value:
        """The share of samples whose largest logit is the target's class."""
        return self._apply("accuracy", [logits, target, lengths], name)
