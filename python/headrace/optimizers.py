"""Optimizers' settings. The arithmetic and the defaults are PyTorch's; a Trainer has the state."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from . import _arguments as arguments
from ._library import NULL, CData, ffi, lib
from .errors import InvalidArgumentError


class Optimizer(ABC):
    """The base of `SGD`, `Adam`, `AdamW`, `RMSprop` and `Adagrad`."""

    @abstractmethod
    def _describe(self) -> CData:
        """An hr_optimizer."""


def _new_optimizer(kind: int, **numbers: float) -> CData:
    optimizer = ffi.new("hr_optimizer*")
    lib.hr_optimizer_init(optimizer, ffi.sizeof("hr_optimizer"), kind)
    for name, number in numbers.items():
        setattr(optimizer, name, arguments.real(number, name))
    return optimizer


@dataclass(frozen=True)
class SGD(Optimizer):
    """Stochastic gradient descent, with optional momentum."""

    lr: float = 1e-3
    """The learning rate."""
    momentum: float = 0.0
    """The momentum factor."""
    weight_decay: float = 0.0
    """The L2 penalty: this multiple of each parameter is added to its gradient."""
    nesterov: bool = False
    """Whether to use Nesterov momentum."""

    def _describe(self) -> CData:
        optimizer = _new_optimizer(
            lib.HR_SGD, lr=self.lr, momentum=self.momentum, weight_decay=self.weight_decay
        )
        optimizer.nesterov = arguments.flag(self.nesterov, "nesterov")
        return optimizer


@dataclass(frozen=True)
class Adam(Optimizer):
    """The Adam optimizer, with PyTorch's arithmetic and defaults."""

    _KIND = lib.HR_ADAM

    lr: float = 1e-3
    """The learning rate."""
    betas: tuple[float, float] = (0.9, 0.999)
    """The decay rates of the running means of the gradient and of its square."""
    eps: float = 1e-8
    """The term that is added to the denominator for stability."""
    weight_decay: float = 0.0
    """The L2 penalty: this multiple of each parameter is added to its gradient."""

    def _describe(self) -> CData:
        betas = arguments.items(self.betas, "betas")
        if len(betas) != 2:
            raise InvalidArgumentError(f"betas must be two numbers, not {self.betas}")
        return _new_optimizer(
            self._KIND,
            lr=self.lr,
            beta1=betas[0],
            beta2=betas[1],
            eps=self.eps,
            weight_decay=self.weight_decay,
        )


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam with decoupled weight decay."""

    _KIND = lib.HR_ADAMW

    weight_decay: float = 1e-2
    """Each update first multiplies the parameters by `1 - lr * weight_decay`."""


@dataclass(frozen=True)
class RMSprop(Optimizer):
    """The RMSprop optimizer: divides each gradient by the root of its running mean square."""

    lr: float = 1e-2
    """The learning rate."""
    alpha: float = 0.99
    """The decay rate of the running mean square."""
    eps: float = 1e-8
    """The term that is added to the denominator for stability."""
    weight_decay: float = 0.0
    """The L2 penalty: this multiple of each parameter is added to its gradient."""
    momentum: float = 0.0
    """The momentum factor."""
    centered: bool = False
    """Whether to use the gradient's running variance in place of its mean square."""

    def _describe(self) -> CData:
        optimizer = _new_optimizer(
            lib.HR_RMSPROP,
            lr=self.lr,
            alpha=self.alpha,
            eps=self.eps,
            weight_decay=self.weight_decay,
            momentum=self.momentum,
        )
        optimizer.centered = arguments.flag(self.centered, "centered")
        return optimizer


@dataclass(frozen=True)
class Adagrad(Optimizer):
    """The Adagrad optimizer: divides each gradient by the root of the sum of its squares so far."""

    lr: float = 1e-2
    """The learning rate."""
    lr_decay: float = 0.0
    """Update `t`, counted from 0, uses the learning rate `lr / (1 + t * lr_decay)`."""
    weight_decay: float = 0.0
    """The L2 penalty: this multiple of each parameter is added to its gradient."""
    initial_accumulator_value: float = 0.0
    """The value that the sum of squares starts from."""
    eps: float = 1e-10
    """The term that is added to the denominator for stability."""

    def _describe(self) -> CData:
        return _new_optimizer(
            lib.HR_ADAGRAD,
            lr=self.lr,
            lr_decay=self.lr_decay,
            weight_decay=self.weight_decay,
            initial_accumulator_value=self.initial_accumulator_value,
            eps=self.eps,
        )


@dataclass(frozen=True)
class ParamGroup:
    """Optimizer settings for some of the parameters, for a `Trainer`'s `param_groups`."""

    patterns: str | Sequence[str]
    """Glob patterns for the parameters' names, such as `"*.bias"`. Each must match a parameter.

    A pattern may use `*`, `?` and `[0-9]`, as in a shell.
    """
    weight_decay: float | None = None
    """The weight decay of these parameters, or None for the optimizer's."""
    lr_scale: float = 1.0
    """The factor by which their learning rate is multiplied."""


class ParamGroups:
    """An array of hr_param_group and its count."""

    def __init__(self, groups: Iterable[ParamGroup]) -> None:
        self.groups = [
            arguments.instance(group, ParamGroup, "an entry of param_groups")
            for group in arguments.items(groups, "param_groups")
        ]
        self._patterns = [arguments.Names(group.patterns, "patterns") for group in self.groups]
        self._fields = [
            {
                "struct_size": ffi.sizeof("hr_param_group"),
                "patterns": patterns.pointer,
                "pattern_count": patterns.count,
                "weight_decay": optional_real(group.weight_decay, "weight_decay"),
                "lr_scale": optional_real(group.lr_scale, "lr_scale"),
            }
            for group, patterns in zip(self.groups, self._patterns, strict=True)
        ]
        self.pointer: CData = ffi.new("hr_param_group[]", self._fields)
        self.count = len(self._fields)


def optional_real(value: object, what: str) -> CData:
    """A `double*`, which is null for None."""
    return NULL if value is None else ffi.new("double*", arguments.real(value, what))
