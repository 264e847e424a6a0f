"""Sliding windows over series."""

from collections.abc import Iterable

from .. import _arguments as arguments
from .._calls import create
from .._library import lib
from .source import NumberedSource, Source


class WindowSource(NumberedSource):
    """A source of sliding windows over one time series or many, without copying the series.

    If `source` has streams of sequences, each of its rows is a series, and its other streams give
    each window the value of its series. Otherwise its rows are the steps of one series. No window
    crosses from one series into the next.

    Args:
        source: An `ArraySource` or a `FrameSource`, or a part of one from `split`.
        length: The number of steps in a window. Each stream arrives as (batch, length, ...).
        horizon: The number of steps to forecast, which follow the window.
        stride: The number of steps from the start of one window to the start of the next.
        targets: The streams to forecast. These arrive as (batch, horizon, ...) instead.
    """

    def __init__(
        self,
        source: Source,
        length: int,
        horizon: int = 0,
        stride: int = 1,
        targets: Iterable[str] | None = None,
    ) -> None:
        series, _ = arguments.instance(source, Source, "source")._open()  # type: ignore[type-abstract]
        names = arguments.Names(targets, "targets")
        self._handle = create(
            "hr_source",
            lib.hr_source_create_windows,
            series,
            arguments.int64(length, "length"),
            arguments.int64(horizon, "horizon"),
            arguments.int64(stride, "stride"),
            names.pointer,
            names.count,
        )
