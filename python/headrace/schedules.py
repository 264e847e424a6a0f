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
    """The base of all schedules. They are settings, and a Trainer has the state."""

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
    """A warm-up, and then the optimizer's rate."""

    _KIND = lib.HR_SCHEDULE_CONSTANT

    warmup_steps: int


@dataclass(frozen=True)
class CosineSchedule(Schedule):
    """A warm-up, and then half a cosine down to `min_lr`, which lasts from `total_steps` on."""

    _KIND = lib.HR_SCHEDULE_COSINE

    total_steps: int
    warmup_steps: int = 0
    min_lr: float = 0.0


@dataclass(frozen=True)
class LinearSchedule(Schedule):
    """A warm-up, and then a line down to `min_lr`, which lasts from `total_steps` on."""

    _KIND = lib.HR_SCHEDULE_LINEAR

    total_steps: int
    warmup_steps: int = 0
    min_lr: float = 0.0


@dataclass(frozen=True)
class StepSchedule(Schedule):
    """Multiplies the rate by `gamma` after every `step_size` updates that follow the warm-up."""

    _KIND = lib.HR_SCHEDULE_STEP

    step_size: int
    gamma: float = 0.1
    warmup_steps: int = 0


@dataclass(frozen=True)
class MultiStepSchedule(Schedule):
    """Multiplies the rate by `gamma` from each of up to 16 `milestones` on."""

    _KIND = lib.HR_SCHEDULE_MULTI_STEP

    milestones: Sequence[int]
    gamma: float = 0.1
    warmup_steps: int = 0


@dataclass(frozen=True)
class OneCycleSchedule(Schedule):
    """PyTorch's `OneCycleLR`, with the optimizer's rate as the peak.

    With `cycle_momentum`, the momentum or Adam's first beta is the schedule's and not the
    optimizer's: it falls from `max_momentum` to `base_momentum` while the rate rises, and returns.
    """

    _KIND = lib.HR_SCHEDULE_ONE_CYCLE

    total_steps: int
    pct_start: float = 0.3
    div_factor: float = 25.0
    final_div_factor: float = 1e4
    cycle_momentum: bool = True
    base_momentum: float = 0.85
    max_momentum: float = 0.95


@dataclass(frozen=True)
class PlateauSchedule(Schedule):
    """PyTorch's `ReduceLROnPlateau`: multiplies the rate by `factor` when a metric stalls.

    After each epoch, `fit` reports the metric that it monitors, or without validation the training
    loss. A loop of your own calls `Trainer.report_metric`. `patience` and `cooldown` count reports.
    """

    _KIND = lib.HR_SCHEDULE_PLATEAU

    factor: float = 0.1
    patience: int = 10
    threshold: float = 1e-4
    cooldown: int = 0
    min_lr: float = 0.0
    warmup_steps: int = 0
