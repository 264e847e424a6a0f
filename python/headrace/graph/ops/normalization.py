# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.

from __future__ import annotations

from ..builder import Builder
from ..convert import given
from ..value import Operand, Value


class Normalization(Builder):
    __slots__ = ()

    def batch_norm(
        self,
        x: Operand,
        *,
        eps: float = 1e-05,
        momentum: float = 0.1,
        affine: bool = True,
        name: str | None = None,
        reuse: bool = False,
        frozen: bool = False,
    ) -> Value:
        """`(x - mean) / sqrt(variance + eps) * weight + bias`, for each channel.

        `x` is (batch, channels), with up to three more axes. Training uses the batch's own mean and
        variance, and moves `<name>.running_mean` and `<name>.running_var` towards them by
        `momentum`. Evaluation uses those two. With `affine`, there are also `<name>.weight`, of
        ones, and `<name>.bias`, of zeros. See docs/reference/ops.md#batch-norm.

        Args:
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
            frozen: Whether training also normalizes by the running statistics, and leaves them as
                they are. The weight and the bias are still trained.
        """
        return self._apply(
            "batch_norm", [x], name, reuse, eps=eps, momentum=momentum, affine=affine, frozen=frozen
        )

    def group_norm(
        self,
        x: Operand,
        num_groups: int,
        *,
        eps: float = 1e-05,
        affine: bool = True,
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """`(x - mean) / sqrt(variance + eps) * weight + bias`, over each group of channels of
        each sample.

        `x` is (batch, channels), with any more axes. With `affine` it creates `<name>.weight`, of
        ones, and `<name>.bias`, of zeros, with a number for each channel.

        Args:
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        return self._apply(
            "group_norm", [x], name, reuse, num_groups=num_groups, eps=eps, affine=affine
        )

    def instance_norm(
        self,
        x: Operand,
        *,
        eps: float = 1e-05,
        affine: bool = False,
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """`group_norm` with a group for each channel.

        `x` has at least one axis after the channels. There are no running statistics, so training
        and evaluation compute the same.

        Args:
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        return self._apply("instance_norm", [x], name, reuse, eps=eps, affine=affine)

    def layer_norm(
        self,
        x: Operand,
        *,
        eps: float = 1e-05,
        elementwise_affine: bool = True,
        bias: bool = True,
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """`(x - mean) / sqrt(variance + eps) * weight + bias`, over the last axis.

        With `elementwise_affine` it creates `<name>.weight`, of ones, and if `bias` is set too
        `<name>.bias`, of zeros.

        Args:
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        return self._apply(
            "layer_norm",
            [x],
            name,
            reuse,
            eps=eps,
            elementwise_affine=elementwise_affine,
            bias=bias,
        )

    def local_response_norm(
        self,
        x: Operand,
        size: int,
        alpha: float = 0.0001,
        beta: float = 0.75,
        k: float = 1.0,
        *,
        before: int | None = None,
        name: str | None = None,
    ) -> Value:
        """`x / pow(k + alpha * mean(x * x), beta)`, with the mean over `size` neighbouring
        channels.

        `before` of those channels precede `x`'s own. By default that is half of `size`, rounded
        down, as in PyTorch; ONNX takes half of `size - 1`.
        """
        return self._apply(
            "local_response_norm",
            [x],
            name,
            size=size,
            **given(alpha=alpha, beta=beta, k=k, before=before),
        )

    def rms_norm(
        self,
        x: Operand,
        *,
        eps: float = 1.1920928955078125e-07,
        elementwise_affine: bool = True,
        name: str | None = None,
        reuse: bool = False,
    ) -> Value:
        """`x / sqrt(mean(x * x) + eps) * weight`, over the last axis.

        With `elementwise_affine` it creates `<name>.weight`, of ones.

        Args:
            name: Prefixes the parameters.
            reuse: Shares the parameters of the earlier layer of this name, instead of refusing.
        """
        return self._apply(
            "rms_norm", [x], name, reuse, eps=eps, elementwise_affine=elementwise_affine
        )
