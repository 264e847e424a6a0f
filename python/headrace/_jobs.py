"""Drives `fit` and `evaluate` in slices, between which Python can draw a bar or take Ctrl-C."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from . import _arguments as arguments
from ._arguments import PathLike
from ._calls import check, create, get_int
from ._ctrl_c import cancellable
from ._library import NULL, CData, ffi, lib, new_struct
from .errors import InvalidArgumentError
from .feeder import Feeder
from .group import Group, Transport
from .progress import TrainingProgress, from_struct

Report: TypeAlias = Callable[[TrainingProgress], object]


def read_progress(progress: bool | Report) -> tuple[bool, Report | None]:
    """Whether to draw bars, and the callback if there is one."""
    return (False, progress) if callable(progress) else (arguments.flag(progress, "progress"), None)


def positive(value: object, what: str) -> int:
    """For a count of which C takes 0 for the default."""
    if (count := arguments.int64(value, what)) == 0:
        raise InvalidArgumentError(f"{what} must be positive, not 0")
    return count


def set_log(
    job: CData, log_dir: PathLike, metrics: Iterable[str] | None = None, log_every: int = 100
) -> None:
    names = arguments.Names(metrics, "metrics")
    every = positive(log_every, "log_every")
    options = new_struct(
        "hr_log_options", metrics=names.pointer, metric_count=names.count, log_every=every
    )
    check(lib.hr_job_set_log(job, arguments.path(log_dir, "log_dir"), options))


def _advance(job: CData, feeders: Sequence[Feeder], progress: CData) -> None:
    if status := cancellable(lib.hr_job_advance)(job, progress):
        failed = (feeder for feeder in feeders if feeder._reader.errors)
        next(failed, feeders[0])._check(status)


def _draw_epoch(
    job: CData,
    feeders: Sequence[Feeder],
    progress: CData,
    title: str,
    measure: str,
    summarize: Callable[[], str] | None,
) -> None:
    from tqdm.auto import tqdm  # Slow to import, and often not needed.

    with tqdm(desc=title, total=feeders[0]._batch_count(), unit="batch") as bar:
        while True:
            _advance(job, feeders, progress)
            if not math.isnan(progress.loss):
                more = summarize() if summarize and progress.epoch_finished else ""
                bar.set_postfix_str(f"{measure}={progress.loss:.4f}{more}", refresh=False)
            bar.update(progress.batch - bar.n)
            if progress.epoch_finished or progress.finished:
                return


def finish(
    job: CData,
    feeders: Sequence[Feeder],
    bar_titles: Iterable[str],
    measure: str,
    report: Report | None,
    summarize: Callable[[], str] | None = None,
) -> list[float]:
    """Runs a job to its end and gives its results.

    Each title shows one epoch of the first feeder as a bar, which ends with what `summarize` says.
    """
    progress = new_struct("hr_progress")
    with job:  # Releases it at once, which after an exception cancels it.
        for title in bar_titles:
            _draw_epoch(job, feeders, progress, title, measure, summarize)
            if progress.finished:
                break
        while not progress.finished:
            _advance(job, feeders, progress)
            if report is not None:
                report(from_struct(progress))
        count = get_int(lib.hr_job_result_count, job)
        results = ffi.new("double[]", count)
        check(lib.hr_job_results(job, results, count))
    return list(results)


def evaluate(
    begin: Callable[[CData, CData, int], CData],
    feeder: Feeder,
    outputs: Iterable[str],
    progress: bool | Report,
    group: Group | None,
) -> dict[str, float]:
    """The means of the job that `begin(feeder, outputs, output_count)` makes."""
    source = arguments.instance(feeder, Feeder, "feeder")._handle
    wanted = arguments.Names(outputs, "outputs")
    if not wanted.count:
        raise InvalidArgumentError("evaluate needs at least one output")
    bars, report = read_progress(progress)
    titles = ["evaluating"] if bars and (group is None or group.rank == 0) else []
    with Transport() if group is None else group._transport:
        job = begin(source, wanted.pointer, wanted.count)
        means = finish(job, [feeder], titles, wanted.names[0], report)
    return dict(zip(wanted.names, means, strict=True))


def evaluate_model(
    model: CData,
    feeder: Feeder,
    outputs: Iterable[str],
    progress: bool | Report,
    carry: Mapping[str, str] | None,
    group: Group | None,
) -> dict[str, float]:
    carried = arguments.Carry(carry)
    options = new_struct(
        "hr_evaluation_options",
        carry=carried.pointer,
        carry_count=carried.count,
        group=NULL if group is None else arguments.instance(group, Group, "group")._handle,
    )

    def begin(*passed: object) -> CData:
        return create("hr_job", lib.hr_model_begin_evaluate, model, *passed, options)

    return evaluate(begin, feeder, outputs, progress, group)
