"""Rows from a file in CNTK's text format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .. import _arguments as arguments
from .._arguments import PathLike
from .._calls import create
from .._ctrl_c import cancellable
from .._library import ffi, lib
from .source import NumberedSource


@dataclass(frozen=True)
class Stream:
    """The declaration of one stream of a CTF file, for `CtfSource`."""

    dimension: int
    """The number of values in a sample."""
    sparse: bool = False
    """Whether samples are written as index:value pairs."""
    alias: str | None = None
    """The stream's name in the file, if that differs from its name in a batch."""
    indices: bool = False
    """Whether to deliver each one-hot sparse sample as its int64 index."""


class CtfSource(NumberedSource):
    """A source over a file in CNTK's text format (CTF). Undeclared streams are skipped.

    The file is parsed in pieces of `chunk_bytes`. At most `window_bytes` of it are in memory at a
    time, and shuffling stays within that window.
    """

    def __init__(
        self,
        path: PathLike,
        streams: Mapping[str, Stream],
        chunk_bytes: int | None = None,
        window_bytes: int | None = None,
    ) -> None:
        fields = [_fields(*stream) for stream in arguments.mapping(streams, "streams").items()]
        options = ffi.new("hr_ctf_options*")
        lib.hr_ctf_options_init(options, ffi.sizeof("hr_ctf_options"))
        if chunk_bytes is not None:
            options.chunk_bytes = arguments.int64(chunk_bytes, "chunk_bytes")
        if window_bytes is not None:
            options.window_bytes = arguments.int64(window_bytes, "window_bytes")
        file = arguments.path(path)
        table = ffi.new("hr_ctf_stream[]", fields)
        self._handle = create(
            "hr_source", cancellable(lib.hr_source_create_ctf), file, table, len(table), options
        )


def _fields(name: object, declared: object) -> dict[str, object]:
    stream = arguments.instance(declared, Stream, f"stream {name!r}")
    return {
        "struct_size": ffi.sizeof("hr_ctf_stream"),
        "name": arguments.text(name, "a stream's name"),
        "alias": arguments.optional_text(stream.alias, "alias"),
        "dimension": arguments.int64(stream.dimension, "dimension"),
        "sparse": arguments.flag(stream.sparse, "sparse"),
        "indices": arguments.flag(stream.indices, "indices"),
    }
