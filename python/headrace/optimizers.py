"""Optimizers' settings. The arithmetic and the defaults are PyTorch's; a Trainer has the state."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from . import _arguments as arguments
from ._library import CData, ffi, lib
from .errors import InvalidArgumentError


class Optimizer(ABC):
    """The base of `SGD`, `Adam` and `AdamW`."""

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
