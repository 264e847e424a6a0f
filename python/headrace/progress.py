"""What `fit` and `evaluate` tell a callback."""

from dataclasses import dataclass

from ._calls import to_record
from ._library import CData


@dataclass(frozen=True)
class TrainingProgress:
    """How far a fit or an evaluation has come: told about every 100 ms and after each epoch."""

    epoch: int
    """Counted from 0 in this call."""
    batch: int
    """The batches finished in this epoch."""
    batch_count: int | None
    """The batches in this epoch, or None if the source cannot tell."""
    samples: int
    """The samples finished in this call."""
    seconds: float
    """Since the call began."""
    loss: float
    """This epoch's mean so far of the loss, or of the first output. NaN until there is one."""
    epoch_finished: bool
    """Whether this is the epoch's last report."""


def from_struct(progress: CData) -> TrainingProgress:
    """Copies an hr_progress."""
    count = progress.batch_count if progress.batch_count >= 0 else None
    ended = bool(progress.epoch_finished)
    return to_record(TrainingProgress, progress, batch_count=count, epoch_finished=ended)
