"""Batches from the caller's own code, which runs on the feeder's thread."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeAlias

import numpy as np

from .. import _arguments as arguments
from .._arguments import DTypeLike, ShapeLike
from .._arrays import Array, plain_source
from .._calls import Function, create
from .._interpreter import DELETER, context_of, immortal, lending, owner_of
from .._library import NULL, CData, ffi, lib
from ..batch import batch_over
from ..errors import ArgumentTypeError
from .arrays import array_source_handle
from .source import NumberedSource, Reader, Source

Batches: TypeAlias = Iterable[Mapping[str, object]]
BeginEpoch: TypeAlias = Callable[[int], object]


def _ignore(_epoch: int) -> None:
    """Not a lambda, which would keep a source from being pickled."""


def _epoch_callback(begin_epoch: BeginEpoch | None) -> BeginEpoch:
    if begin_epoch is None:
        return _ignore
    if not callable(begin_epoch):
        raise arguments.wrong_type("begin_epoch", "a function", begin_epoch)
    return begin_epoch


class IterableSource(Source):
    """A source of whole batches from your own iterator, which the feeder prefetches.

    Each batch is copied before the next is asked for, so the iterator may refill one buffer. An
    exception from the iterator reaches the consumer unchanged, after the batches made before it.

    Args:
        make_iterator: A function that is called once for each epoch, and returns an iterator of
            `{name: array}` batches. A list, or anything else that can be iterated again, works too.
        begin_epoch: A function that gets the number of each epoch, before its iterator is made.
    """

    def __init__(
        self, make_iterator: Callable[[], Batches] | Batches, begin_epoch: BeginEpoch | None = None
    ) -> None:
        self._begin_epoch = _epoch_callback(begin_epoch)
        if isinstance(make_iterator, Iterator):
            raise ArgumentTypeError(
                "an iterator would last for only one epoch: pass the function that makes it"
            )
        if callable(make_iterator):
            self._make_iterator = make_iterator
        elif isinstance(make_iterator, Iterable):
            self._make_iterator = make_iterator.__iter__
        else:
            raise arguments.wrong_type("make_iterator", "a function or an iterable", make_iterator)

    def _open(self) -> tuple[CData, Reader]:
        reader = _IterableReader(self)
        produce = _callback("hr_next_batch_callback", "next_batch")
        return _connect(reader, lib.hr_source_create_iterable, _begin_callback(), produce), reader


class FillSource(Source):
    """A source whose function writes each batch straight into the feeder's buffers.

    The buffers are pinned memory if the feeder delivers to a GPU.

    Args:
        streams: The `(shape, dtype)` of one row of each stream.
        fill: A function that gets `{name: array}`, with room for a whole batch, and returns how
            many rows it wrote. Returning 0 ends the epoch. It must not use the arrays after it
            returns.
        begin_epoch: A function that gets the number of each epoch as it starts.
    """

    def __init__(
        self,
        streams: Mapping[str, tuple[ShapeLike, DTypeLike]],
        fill: Callable[[dict[str, Array]], int],
        begin_epoch: BeginEpoch | None = None,
    ) -> None:
        if not callable(fill):
            raise arguments.wrong_type("fill", "a function", fill)
        self._specs = arguments.Specs(streams, "streams")
        self._fill = fill
        self._begin_epoch = _epoch_callback(begin_epoch)

    def _open(self) -> tuple[CData, Reader]:
        reader = _FillReader(self)
        specs = (self._specs.pointer, self._specs.count)
        produce = _callback("hr_fill_batch_callback", "fill_batch")
        return _connect(
            reader, lib.hr_source_create_fill, *specs, _begin_callback(), produce
        ), reader


class IndexedSource(NumberedSource):
    """A source whose function makes rows on demand by index, like a map-style PyTorch Dataset.

    The feeder chooses the rows, so they can be shuffled, sharded, weighted and split.

    Args:
        streams: The `(shape, dtype)` of one row of each stream.
        row_count: The number of rows.
        fill: A function that gets the indices of a batch's rows, and `{name: array}` to write
            exactly those rows into. It must not use the arrays after it returns.
    """

    def __init__(
        self,
        streams: Mapping[str, tuple[ShapeLike, DTypeLike]],
        row_count: int,
        fill: Callable[[Array, dict[str, Array]], object],
    ) -> None:
        if not callable(fill):
            raise arguments.wrong_type("fill", "a function", fill)
        specs = arguments.Specs(streams, "streams")
        self._reader = _IndexedReader(fill)
        first = (specs.pointer, specs.count, arguments.int64(row_count, "row_count"))
        produce = _callback("hr_fill_rows_callback", "fill_rows")
        self._handle = _connect(self._reader, lib.hr_source_create_indexed, *first, produce)


class _IterableReader(Reader):
    def __init__(self, source: IterableSource) -> None:
        super().__init__()
        self._source = source
        self._batches: Iterator[object] = iter(())

    def begin_epoch(self, epoch: int) -> None:
        self._batches = iter(())  # Closes an abandoned generator before its successor starts.
        self._source._begin_epoch(epoch)
        batches = self._source._make_iterator()
        try:
            self._batches = iter(batches)
        except TypeError as error:
            raise arguments.wrong_type("make_iterator's result", "iterable", batches) from error

    def next_batch(self, out: CData) -> None:
        try:
            batch = next(self._batches)
        except StopIteration:
            out[0] = NULL
            return
        source = plain_source(batch) if type(batch) is dict else None
        if source is None:
            source = array_source_handle(batch, "a batch")
            ffi.gc(source, None)
        out[0] = source  # The feeder releases it.


class _FillReader(Reader):
    def __init__(self, source: FillSource) -> None:
        super().__init__()
        self._source = source

    def begin_epoch(self, epoch: int) -> None:
        self._source._begin_epoch(epoch)

    def fill_batch(self, slot: CData, rows: CData) -> None:
        filled = self._source._fill(_arrays_of(slot))
        rows[0] = arguments.int64(filled, "the row count that fill returns")


class _IndexedReader(Reader):
    def __init__(self, fill: Callable[[Array, dict[str, Array]], object]) -> None:
        super().__init__(feeders=8)  # Those over the source and its parts share this reader.
        self._fill = fill

    def fill_rows(self, rows: CData, count: int, slot: CData) -> None:
        self._fill(np.array(ffi.unpack(rows, count), np.int64), _arrays_of(slot))


def _arrays_of(slot: CData) -> dict[str, Array]:
    return {name: tensor.numpy() for name, tensor in batch_over(slot).items()}


@functools.cache
def _callback(ctype: str, method: str) -> CData:
    """A C function that calls a method of its context's reader, and keeps what that raises."""

    def call(context: CData, *passed: object) -> int:
        reader = owner_of(context)()
        if reader is not None:
            try:
                getattr(reader, method)(*passed)
            except BaseException as error:
                reader.errors.append(error)
            else:
                return int(lib.HR_OK)
        return int(lib.HR_ERROR_CALLBACK)

    return immortal(ffi.callback(ctype, call, error=lib.HR_ERROR_CALLBACK))


def _begin_callback() -> CData:
    return _callback("hr_begin_epoch_callback", "begin_epoch")


def _connect(reader: Reader, function: Function, *first: object) -> CData:
    # The core's reference is weak, and the Feeder's strong. Otherwise an object that holds a feeder
    # over one of its own methods would form a cycle that the collector cannot see.
    context = weakref.ref(reader)
    return create("hr_source", lending(context, function), *first, context_of(context), DELETER)
