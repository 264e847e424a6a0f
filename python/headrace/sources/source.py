"""What all sources have, and the parts that one is split into."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque

import numpy as np

from .. import _arguments as arguments
from .._arrays import Array
from .._calls import Native, check, get_int
from .._library import CData, ffi, lib
from ..errors import ArgumentTypeError
from ..value_info import ValueInfo, read_value_infos


class Reader:
    """The Python side of a feeder's use of a source."""

    def __init__(self, feeders: int = 1) -> None:
        self.errors: deque[BaseException] = deque(maxlen=feeders)
        """What callbacks raised, until it is raised again on a consumer's thread."""


class Source(ABC):
    """The base of all sources of data for a `Feeder`. Any number of feeders may read one source.

    A source has rows (samples), and each row has an entry in each named stream, such as "image" and
    "label".
    """

    @abstractmethod
    def _open(self) -> tuple[CData, Reader]:
        """An hr_source for one feeder, and what that feeder must keep alive."""

    def streams(self) -> list[ValueInfo]:
        """Each stream's name, and its shape and dtype in a batch, before any conversion."""
        handle, _ = self._open()
        return read_value_infos(lib.hr_source_stream_count, lib.hr_source_stream_info, handle)

    def split(
        self, validation: float, shuffle: bool = True, seed: int = 0
    ) -> tuple[Subset, Subset]:
        """Splits the rows into a training part and a validation part, without copying data.

        For a `WindowSource`, `shuffle=True` holds out whole series. `shuffle=False` holds out the
        last windows of each series, and drops the earlier windows that overlap their targets.

        Args:
            validation: The fraction of the rows to hold out. Their number is rounded down.
            shuffle: Whether to hold out random rows. Otherwise the last rows are held out.
            seed: The seed of the random choice, from 0 to `2**64 - 1`.
        """
        handle, reader = self._open()
        parts = ffi.new("hr_source*[2]")
        fraction = arguments.real(validation, "validation")
        choice = (arguments.flag(shuffle, "shuffle"), arguments.uint64(seed, "seed"))
        check(lib.hr_source_split(handle, fraction, *choice, parts, parts + 1))
        return _subset(parts[0], reader), _subset(parts[1], reader)

    def _details(self) -> list[str]:
        return []

    def __repr__(self) -> str:
        streams = [
            f"{name!r}: {dtype} ({', '.join(map(str, shape))})"
            for name, shape, dtype in self.streams()
        ]
        return f"{type(self).__name__}({', '.join(self._details() + streams)})"


class NumberedSource(Native, Source):
    """A source whose rows the core can ask for by number. All its feeders share one hr_source."""

    _reader = Reader()

    def _open(self) -> tuple[CData, Reader]:
        return self._handle, self._reader

    def __len__(self) -> int:
        """The number of rows."""
        return get_int(lib.hr_source_row_count, self._handle)

    def _details(self) -> list[str]:
        return [f"{len(self)} rows"]


class Subset(NumberedSource):
    """Some of a source's rows, in the source's order. `Source.split` returns two subsets."""

    def __init__(self, *_: object) -> None:
        raise ArgumentTypeError("a Subset comes from Source.split")

    @property
    def indices(self) -> Array:
        """The index of each row in the original source, before any split, as int64."""
        rows = np.empty(len(self), np.int64)
        table = ffi.from_buffer("int64_t[]", rows)
        check(lib.hr_source_row_indices(self._handle, table, len(rows)))
        return rows


def _subset(handle: CData, reader: Reader) -> Subset:
    subset = object.__new__(Subset)
    subset._handle, subset._reader = ffi.gc(handle, lib.hr_source_release), reader
    return subset
