"""How the learning rate changes. A schedule's steps are updates, counted from 0.

Update `t` of a warm-up takes `lr * (t + 1) / warmup_steps`, where `lr` is the optimizer's.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from . import _arguments as arguments
from ._library import CData, ffi, lib

_READERS = {int: arguments.int64, float: arguments.real, bool: arguments.flag}


class Schedule:
    """The base of all learning-rate schedules, for a `Trainer`'s `schedule`.

    A schedule holds only settings, and the trainer has the state. Its steps are updates, counted
    from 0. Update `t` of a warm-up uses the rate `lr * (t + 1) / warmup_steps`, where `lr` is the
    optimizer's.
    """

    _KIND: ClassVar[int] = 0  # The kind of its hr_schedule.

    def _describe(self) -> tuple[CData, CData]:
        """An hr_schedule, and the milestones that it points to."""
        schedule = ffi.new("hr_schedule*")
        lib.hr_schedule_init(schedule, ffi.sizeof("hr_schedule"), self._KIND)
        for field in dataclasses.fields(self):  # type: ignore[arg-type]
            if isinstance(field.type, type) and field.type in _READERS:
                value = _READERS[field.type](getattr(self, field.name), field.name)
                setattr(schedule, field.name, value)
        steps = arguments.int64s(getattr(self, "milestones", ()), "milestones")
        schedule.milestones = milestones = ffi.new("int64_t[]", steps)
        schedule.milestone_count = len(steps)
        return schedule, milestones


@dataclass(frozen=True)
class ConstantSchedule(Schedule):
    """Warms up, and then keeps the optimizer's learning rate."""

    _KIND = lib.HR_SCHEDULE_CONSTANT

    warmup_steps: int
    """The number of updates over which the rate rises to the optimizer's."""


@dataclass(frozen=True)
class CosineSchedule(Schedule):
    """Warms up, and then lowers the learning rate along half a cosine."""

    _KIND = lib.HR_SCHEDULE_COSINE

    total_steps: int
    """The update at which the rate reaches `min_lr`, counting the warm-up."""
    warmup_steps: int = 0
    """The number of updates over which the rate rises to the optimizer's."""
    min_lr: float = 0.0
    """The rate from `total_steps` on."""


@dataclass(frozen=True)
class LinearSchedule(Schedule):
    """Warms up, and then lowers the learning rate along a straight line."""

    _KIND = lib.HR_SCHEDULE_LINEAR

    total_steps: int
    """The update at which the rate reaches `min_lr`, counting the warm-up."""
    warmup_steps: int = 0
    """The number of updates over which the rate rises to the optimizer's."""
    min_lr: float = 0.0
    """The rate from `total_steps` on."""


@dataclass(frozen=True)
class StepSchedule(Schedule):
    """Multiplies the rate by `gamma` after every `step_size` updates that follow the warm-up."""

    _KIND = lib.HR_SCHEDULE_STEP

    step_size: int
    """The number of updates between two changes of the rate."""
    gamma: float = 0.1
    """The factor by which each change multiplies the rate."""
    warmup_steps: int = 0
    """The number of updates over which the rate rises to the optimizer's."""


@dataclass(frozen=True)
class MultiStepSchedule(Schedule):
    """Multiplies the learning rate by `gamma` at each of the `milestones`."""

    _KIND = lib.HR_SCHEDULE_MULTI_STEP

    milestones: Sequence[int]
    """The updates at which the rate changes: at most 16, in rising order."""
    gamma: float = 0.1
    """The factor by which each change multiplies the rate."""
    warmup_steps: int = 0
    """The number of updates over which the rate rises to the optimizer's."""


@dataclass(frozen=True)
class OneCycleSchedule(Schedule):
    """PyTorch's `OneCycleLR`: the learning rate rises to the optimizer's, and then falls."""

    _KIND = lib.HR_SCHEDULE_ONE_CYCLE

    total_steps: int
    """The number of updates in the cycle."""
    pct_start: float = 0.3
    """The fraction of the cycle in which the rate rises."""
    div_factor: float = 25.0
    """The first rate is the optimizer's divided by this."""
    final_div_factor: float = 1e4
    """The last rate is the first rate divided by this."""
    cycle_momentum: bool = True
    """Whether the schedule also sets the momentum, or Adam's first beta."""
    base_momentum: float = 0.85
    """The momentum when the rate is at its peak."""
    max_momentum: float = 0.95
    """The momentum at the start and at the end of the cycle."""


@dataclass(frozen=True)
class PlateauSchedule(Schedule):
    """PyTorch's `ReduceLROnPlateau`: lowers the learning rate when a metric stops improving.

    After each epoch, `fit` reports the metric that it monitors, or without validation the training
    loss. In a loop of your own, call `Trainer.report_metric`.
    """

    _KIND = lib.HR_SCHEDULE_PLATEAU

    factor: float = 0.1
    """The factor by which each reduction multiplies the rate."""
    patience: int = 10
    """The number of reports without improvement that are allowed before a reduction."""
    threshold: float = 1e-4
    """The relative change that counts as an improvement."""
    cooldown: int = 0
    """The number of reports to wait after a reduction before counting again."""
    min_lr: float = 0.0
    """The lowest rate."""
    warmup_steps: int = 0
    """The number of updates over which the rate rises to the optimizer's."""
