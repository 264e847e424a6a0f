# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from ..builder import Builder
from ..convert import given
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
        top_k: int = 1,
        ignore_index: int | None = None,
        axis: int = -1,
    ) -> Value:
        """The share of positions whose largest logit is the target's class. It has no gradient.

        Args:
            logits: Scores, with the classes on `axis`.
            target: Integer class indices, or float32 probabilities of the logits' shape.
            lengths: Of shape (batch,). Axis 1 then holds steps, and those past a length are left
                out.
            top_k: The class may be any of this many largest. Of equal logits, the first counts as
                larger.
            ignore_index: A label, such as -100 or 255, whose positions are left out. By default
                there is none.
            axis: The axis of the classes. For a label at each pixel of images, it is 1.
        """
        return self._apply(
            "accuracy",
            [logits, target, lengths],
            name,
            top_k=top_k,
            axis=axis,
            **given(ignore_index=ignore_index),
        )

    def binary_cross_entropy_with_logits(
        self,
        logits: Operand,
        target: Operand,
        lengths: Operand | None = None,
        reduction: str = "mean",
        *,
        weight: Operand | None = None,
        pos_weight: Operand | None = None,
        name: str | None = None,
    ) -> Value:
        """The cross entropy of `sigmoid(logits)` against `target`, for each element.

        Args:
            target: Float32 probabilities of the logits' shape.
            lengths: Of shape (batch,). Axis 1 then holds steps, and those past a length are left
                out.
            reduction: One of "mean", "sum" or "none".
            weight: Multiplies each element's loss, and broadcasts to the logits' shape. A mean
                still divides by the number of elements.
            pos_weight: The same for the positive term alone: one number, or one for each class.
        """
        return self._apply(
            "binary_cross_entropy_with_logits",
            [logits, target, lengths, weight, pos_weight],
            name,
            reduction=reduction,
        )

    def cross_entropy(
        self,
        logits: Operand,
        target: Operand,
        lengths: Operand | None = None,
        reduction: str = "mean",
        *,
        name: str | None = None,
        weight: Operand | None = None,
        ignore_index: int | None = None,
        label_smoothing: float = 0.0,
        axis: int = -1,
    ) -> Value:
        """The cross entropy of `softmax(logits)` against `target`.

        A class whose logit is minus infinity and whose probability is 0 adds nothing.

        Args:
            logits: Scores, with the classes on `axis`.
            target: Integer class indices, or float32 probabilities of the logits' shape.
            lengths: Of shape (batch,). Axis 1 then holds steps, and those past a length are left
                out.
            reduction: One of "mean", "sum" or "none".
            weight: Of shape (classes,). It multiplies each class's terms, and a mean over integer
                labels divides by the sum of their weights.
            ignore_index: A label, such as -100 or 255, whose positions are left out. By default
                there is none.
            label_smoothing: The share of the target, from 0 to 1, that is spread over all classes.
            axis: The axis of the classes. For a label at each pixel of images, it is 1.
        """
        return self._apply(
            "cross_entropy",
            [logits, target, lengths, weight],
            name,
            reduction=reduction,
            label_smoothing=label_smoothing,
            axis=axis,
            **given(ignore_index=ignore_index),
        )

    def ctc_greedy_decode(
        self,
        log_probs: Operand,
        input_lengths: Operand | None = None,
        blank: int = 0,
        *,
        name: str | None = None,
    ) -> tuple[Value, Value]:
        """The likeliest class at each step, with repeats merged and blanks dropped. Gives
        `labels, lengths`.

        Row `i` of the int64 `labels`, of shape (batch, steps), has `lengths[i]` of them, and is
        then filled with the blank.

        Args:
            log_probs: Of shape (batch, steps, classes): logarithms of probabilities, or logits,
                which give the same result.
            input_lengths: Of shape (batch,): each row's steps. By default, all.
            blank: The class that stands for no label.
        """
        labels, lengths = self._apply_many(
            2, "ctc_greedy_decode", [log_probs, input_lengths], name, blank=blank
        )
        return labels, lengths

    def ctc_loss(
        self,
        log_probs: Operand,
        targets: Operand,
        input_lengths: Operand | None = None,
        target_lengths: Operand | None = None,
        blank: int = 0,
        reduction: str = "mean",
        zero_infinity: bool = False,
        *,
        name: str | None = None,
    ) -> Value:
        """Connectionist temporal classification: minus the logarithm of the probability that the
        steps spell `targets`, once repeats are merged and blanks are dropped.

        A row with too few steps to spell its target has an infinite loss, and no gradient.

        Args:
            log_probs: Of shape (batch, steps, classes): logarithms of probabilities, or logits,
                which give the same result.
            targets: Integers of shape (batch, labels). None of them may be the blank.
            input_lengths: Of shape (batch,): each row's steps. By default, all.
            target_lengths: Of shape (batch,): each row's labels. By default, all.
            blank: The class that stands for no label.
            reduction: "mean" first divides each row's loss by its number of labels. One of "mean",
                "sum" or "none".
            zero_infinity: Replaces an infinite loss of a row by 0.
        """
        return self._apply(
            "ctc_loss",
            [log_probs, targets, input_lengths, target_lengths],
            name,
            blank=blank,
            reduction=reduction,
            zero_infinity=zero_infinity,
        )

    def huber_loss(
        self,
        prediction: Operand,
        target: Operand,
        lengths: Operand | None = None,
        reduction: str = "mean",
        *,
        delta: float = 1.0,
        name: str | None = None,
    ) -> Value:
        """Half the squared difference of two values of one shape where that difference is small,
        and a straight line beyond, so that outliers count for less.

        Args:
            lengths: Of shape (batch,). Axis 1 then holds steps, and those past a length are left
                out.
            reduction: One of "mean", "sum" or "none".
            delta: The difference at which the line begins, and the line's slope.
        """
        return self._apply(
            "huber_loss", [prediction, target, lengths], name, reduction=reduction, delta=delta
        )

    def kl_div(
        self,
        log_probs: Operand,
        target: Operand,
        lengths: Operand | None = None,
        reduction: str = "mean",
        *,
        log_target: bool = False,
        name: str | None = None,
    ) -> Value:
        """The Kullback-Leibler divergence's terms, `target * (log(target) - log_probs)`.

        A term whose probability in `target` is 0 adds nothing.

        Args:
            log_probs: Logarithms of probabilities, as from `log_softmax`.
            target: Probabilities of the same shape.
            lengths: Of shape (batch,). Axis 1 then holds steps, and those past a length are left
                out.
            reduction: "mean" divides by the number of elements. For the mean divergence of a row,
                use "batchmean". One of "mean", "batchmean", "sum" or "none".
            log_target: Whether `target` holds logarithms too.
        """
        return self._apply(
            "kl_div", [log_probs, target, lengths], name, reduction=reduction, log_target=log_target
        )

    def l1_loss(
        self,
        prediction: Operand,
        target: Operand,
        lengths: Operand | None = None,
        reduction: str = "mean",
        *,
        name: str | None = None,
    ) -> Value:
        """The absolute difference of two values of one shape: it refuses to broadcast.

        Args:
            lengths: Of shape (batch,). Axis 1 then holds steps, and those past a length are left
                out.
            reduction: One of "mean", "sum" or "none".
        """
        return self._apply("l1_loss", [prediction, target, lengths], name, reduction=reduction)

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
