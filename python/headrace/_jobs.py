"""Drives `fit` and `evaluate` in slices, between which Python can draw a bar or take Ctrl-C."""

import math
from collections.abc import Iterable

from ._calls import check
from ._library import CData, ffi, lib, new_struct
from .feeder import Feeder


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
    job: CData, feeder: Feeder, result_count: int, bar_titles: Iterable[str], measure: str
) -> list[float]:
    """Runs a job to its end and gives its results. Each title shows one epoch as a bar."""
    progress = new_struct("hr_progress")
    with job:  # Releases it at once, which after an exception cancels it.
        for title in bar_titles:
            _draw_epoch(job, feeder, progress, title, measure)
        while not progress.finished:
            feeder._check(lib.hr_job_advance(job, progress))
        results = ffi.new("double[]", result_count)
        check(lib.hr_job_results(job, results, result_count))
    return list(results)
