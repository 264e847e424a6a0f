"""What `fit` and `evaluate` tell a callback."""

from dataclasses import dataclass

from ._calls import to_record
from ._library import CData


@dataclass(frozen=True)
class TrainingProgress:
    """What a `progress` callback gets, about every 100 ms and after each epoch."""

    epoch: int
    """The present epoch, counted from 0 in this call of `fit` or `evaluate`."""
    batch: int
    """The number of batches finished in this epoch."""
    batch_count: int | None
    """The number of batches in this epoch, or None if the source cannot tell."""
    samples: int
    """The number of samples finished in this call."""
    seconds: float
    """The time since the call began."""
    loss: float
    """The mean of the loss, or of the first output, in this epoch so far. NaN at first."""
    epoch_finished: bool
    """Whether this is the epoch's last report."""


def from_struct(progress: CData) -> TrainingProgress:
    """Copies an hr_progress."""
    count = progress.batch_count if progress.batch_count >= 0 else None
    ended = bool(progress.epoch_finished)
    return to_record(TrainingProgress, progress, batch_count=count, epoch_finished=ended)
