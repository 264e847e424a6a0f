"""Drives `fit` and `evaluate` in slices, between which Python can draw a bar or take Ctrl-C."""

import math
from collections.abc import Callable, Iterable
from typing import TypeAlias

from . import _arguments as arguments
from ._arguments import PathLike
from ._calls import check
from ._library import CData, ffi, lib, new_struct
from .errors import InvalidArgumentError
from .feeder import Feeder
from .progress import TrainingProgress, from_struct

Report: TypeAlias = Callable[[TrainingProgress], object]


def read_progress(progress: bool | Report) -> tuple[bool, Report | None]:
    """Whether to draw bars, and the callback if there is one."""
    return (False, progress) if callable(progress) else (arguments.flag(progress, "progress"), None)


def set_log(
    job: CData, log_dir: PathLike, metrics: Iterable[str] | None = None, log_every: int = 100
) -> None:
    names = arguments.Names(metrics, "metrics")
    every = arguments.int64(log_every, "log_every")
    if every == 0:  # C takes it for the default.
        raise InvalidArgumentError("log_every must be positive, not 0")
    options = new_struct(
        "hr_log_options", metrics=names.pointer, metric_count=names.count, log_every=every
    )
    check(lib.hr_job_set_log(job, arguments.path(log_dir, "log_dir"), options))


def _draw_epoch(job: CData, feeder: Feeder, progress: CData, title: str, measure: str) -> None:
    from tqdm.auto import tqdm  # Slow to import, and often not needed.

    with tqdm(desc=title, total=feeder._batch_count(), unit="batch") as bar:
        while True:
            feeder._check(lib.hr_job_advance(job, progress))
            if not math.isnan(progress.loss):
                bar.set_postfix_str(f"{measure}={progress.loss:.4f}", refresh=False)
            bar.update(progress.batch - bar.n)
            if progress.epoch_finished or progress.finished:
                return


def finish(
    job: CData,
    feeder: Feeder,
    result_count: int,
    bar_titles: Iterable[str],
    measure: str,
    report: Report | None,
) -> list[float]:
    """Runs a job to its end and gives its results. Each title shows one epoch as a bar."""
    progress = new_struct("hr_progress")
    with job:  # Releases it at once, which after an exception cancels it.
        for title in bar_titles:
            _draw_epoch(job, feeder, progress, title, measure)
        while not progress.finished:
            feeder._check(lib.hr_job_advance(job, progress))
            if report is not None:
                report(from_struct(progress))
        results = ffi.new("double[]", result_count)
        check(lib.hr_job_results(job, results, result_count))
    return list(results)
