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
    momentum: float = 0.0
    weight_decay: float = 0.0
    nesterov: bool = False

    def _describe(self) -> CData:
        optimizer = _new_optimizer(
            lib.HR_SGD, lr=self.lr, momentum=self.momentum, weight_decay=self.weight_decay
        )
        optimizer.nesterov = arguments.flag(self.nesterov, "nesterov")
        return optimizer


@dataclass(frozen=True)
class Adam(Optimizer):
    """Adam. Weight decay is added to the gradient."""

    _KIND = lib.HR_ADAM

    lr: float = 1e-3
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    weight_decay: float = 0.0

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
    """Adam with weight decay applied to the parameters directly."""

    _KIND = lib.HR_ADAMW

    weight_decay: float = 1e-2


@dataclass(frozen=True)
class RMSprop(Optimizer):
    """Divides by the root of the gradient's running mean square, or if `centered` its variance."""

    lr: float = 1e-2
    alpha: float = 0.99
    eps: float = 1e-8
    weight_decay: float = 0.0
    momentum: float = 0.0
    centered: bool = False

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
    """Divides by the root of the sum of all the gradient's squares so far."""

    lr: float = 1e-2
    lr_decay: float = 0.0
    weight_decay: float = 0.0
    initial_accumulator_value: float = 0.0
    eps: float = 1e-10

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
    """Other settings for the parameters whose names match one of `patterns`, such as "*.bias".

    Patterns have a shell's `*`, `?` and `[0-9]`, and each must match a parameter. A `weight_decay`
    of None is the optimizer's, and `lr_scale` multiplies the learning rate.
    """

    patterns: str | Sequence[str]
    weight_decay: float | None = None
    lr_scale: float = 1.0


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
