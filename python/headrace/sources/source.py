"""What a feeder needs of a source."""

from abc import ABC, abstractmethod

from .._calls import Native, get_int
from .._library import CData, lib


class Reader:
    """The Python side of one feeder's use of a source."""

    error: BaseException | None = None
    """What a callback raised, until it is raised again on the consumer's thread."""


class Source(ABC):
    """The base of all sources. Any number of feeders may read one."""

    @abstractmethod
    def _open(self) -> tuple[CData, Reader]:
        """An hr_source for one feeder, and what that feeder must keep alive."""


class StoredSource(Native, Source):
    """A source that the core reads on its own, without Python or the GIL."""

    def _open(self) -> tuple[CData, Reader]:
        return self._handle, Reader()

    def __len__(self) -> int:
        """The number of rows."""
        return get_int(lib.hr_source_row_count, self._handle)
