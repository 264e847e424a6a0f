"""Rows from the caller's memory."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from .. import _arguments as arguments
from .._arrays import Array, ExternalBuffer, host_array
from .._calls import check, create, get_int
from .._library import CData, ffi, lib
from ..errors import DTypeError, ShapeError
from ..tensor import Tensor
from .source import NumberedSource


class Sequences(NamedTuple):
    """Sequences of different lengths packed into one array, as a stream of an `ArraySource`."""

    steps: object
    """An array with the steps of all the sequences, end to end along its first axis."""
    lengths: object
    """The number of steps in each sequence."""


class ArraySource(NumberedSource):
    """A source over arrays in your memory, which it reads in place and never copies as a whole.

    `streams` maps each stream's name to one of:

    - An array in any layout, a memory map or a `Tensor`, whose first axis holds the rows.
    - The path of an IDX or .npy file.
    - A list of arrays, or `Sequences`. Batches are zero-padded, and get `"<name>_lengths"` (int64).
    """

    def __init__(self, streams: Mapping[str, object]) -> None:
        self._handle = array_source_handle(streams, "streams")


def array_source_handle(streams: object, what: str) -> CData:
    source = create("hr_source", lib.hr_source_create_arrays)
    for name, stream in arguments.mapping(streams, what).items():
        _add_stream(source, arguments.text(name, "a stream's name"), stream, f"stream {name!r}")
    get_int(lib.hr_source_row_count, source)  # Fails if the streams disagree.
    return source


def _add_stream(source: CData, name: CData, stream: object, what: str) -> None:
    if isinstance(stream, np.ndarray) and stream.dtype == object and stream.ndim == 1:
        stream = stream.tolist()
    if isinstance(stream, Tensor):
        check(lib.hr_source_add_tensor(source, name, stream._handle))
    elif isinstance(stream, str | os.PathLike):
        check(lib.hr_source_add_file(source, name, arguments.path(stream, what)))
    elif isinstance(stream, Sequences):
        _add_packed(source, name, stream, what)
    elif isinstance(stream, list | tuple) and stream and host_array(stream[0], what).ndim > 0:
        _add_jagged(source, name, stream, what)
    else:
        buffer = ExternalBuffer(host_array(stream, what), what)
        check(buffer.through(lib.hr_source_add_array)(source, name, buffer.pointer))


def _add_packed(source: CData, name: CData, sequences: Sequences, what: str) -> None:
    lengths = host_array(sequences.lengths, f"the lengths of {what}")
    if lengths.ndim != 1:
        raise ShapeError(f"the lengths of {what} must have one axis, not shape {lengths.shape}")
    if lengths.size and lengths.dtype.kind not in "iu":
        raise DTypeError(f"the lengths of {what} must be integers, not {lengths.dtype}")
    table = ffi.from_buffer("int64_t[]", np.require(lengths, np.int64, ["C", "A"]))
    buffer = ExternalBuffer(host_array(sequences.steps, what), what)
    check(
        buffer.through(lib.hr_source_add_sequences)(source, name, buffer.pointer, table, len(table))
    )


def _add_jagged(source: CData, name: CData, sequences: Sequence[object], what: str) -> None:
    rows = [host_array(row, f"sequence {index} of {what}") for index, row in enumerate(sequences)]
    # An empty sequence, such as [], has no dtype or step shape worth trusting.
    first = next((row for row in rows if row.shape[:1] != (0,)), rows[0])
    dtype, step_shape = first.dtype.newbyteorder("="), first.shape[1:]
    for index, row in enumerate(rows):
        if row.shape[:1] != (0,):
            _check_alike(row, first, f"sequence {index} of {what}")
            if not (row.flags.c_contiguous and row.flags.aligned and row.dtype.isnative):
                rows[index] = np.array(row, dtype, order="C")
    addresses = np.array([row.ctypes.data for row in rows], np.uintp)
    lengths = [len(row) for row in rows]
    step = ExternalBuffer(np.empty(step_shape, dtype), what, owner=rows)
    add = step.through(lib.hr_source_add_jagged)
    check(
        add(source, name, step.pointer, ffi.from_buffer("void*[]", addresses), lengths, len(rows))
    )


def _check_alike(row: Array, first: Array, what: str) -> None:
    if row.ndim == 0 or row.shape[1:] != first.shape[1:]:
        raise ShapeError(
            f"{what} has shape {row.shape} and an earlier one {first.shape}: "
            "sequences may differ only in their first axis"
        )
    if row.dtype != first.dtype and row.dtype.newbyteorder() != first.dtype:
        raise DTypeError(f"{what} is {row.dtype}, but an earlier one is {first.dtype}")
