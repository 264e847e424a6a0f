"""The shapes that calls into the C API take: statuses, results, new handles and waits."""

import dataclasses
import functools
import math
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from . import errors
from ._arguments import real
from ._library import CData, ffi, lib, new_struct, to_str

Function = Callable[..., int]
T = TypeVar("T")

WAIT_SLICE_MS = 100
"""Python handles signals only between native calls, so no wait is longer than this."""

_ERRORS: dict[int, type[errors.Error]] = {
    lib.HR_ERROR_VALUE: errors.InvalidArgumentError,
    lib.HR_ERROR_SHAPE: errors.ShapeError,
    lib.HR_ERROR_DTYPE: errors.DTypeError,
    lib.HR_ERROR_NAME: errors.UnknownNameError,
    lib.HR_ERROR_INDEX: errors.OutOfRangeError,
    lib.HR_ERROR_OVERFLOW: errors.SizeOverflowError,
    lib.HR_ERROR_MEMORY: errors.OutOfMemoryError,
    lib.HR_ERROR_IO: errors.FileError,
    lib.HR_ERROR_NOT_FOUND: errors.FileMissingError,
    lib.HR_ERROR_FORMAT: errors.FormatError,
    lib.HR_ERROR_DEVICE: errors.DeviceError,
    lib.HR_ERROR_STATE: errors.StateError,
    lib.HR_ERROR_HANDLE: errors.InvalidArgumentError,
    lib.HR_ERROR_CALLBACK: errors.StateError,
    lib.HR_ERROR_NON_FINITE: errors.NonFiniteError,
    lib.HR_ERROR_INTERRUPTED: errors.StateError,
}


raised_by_signals: list[BaseException] = []
"""What a signal handler has raised amid a model's loop, until that call has returned."""

raised_by_custom_op = threading.local()
"""Its `error` is what a custom op's function has raised on this thread, for as long."""


def error_for(status: int) -> BaseException:
    """The exception for the call that has just failed on this thread."""
    if hasattr(raised_by_custom_op, "error"):
        return cast(BaseException, vars(raised_by_custom_op).pop("error"))
    if status == lib.HR_ERROR_INTERRUPTED and raised_by_signals:
        return raised_by_signals.pop()
    return _ERRORS.get(status, errors.InternalError)(to_str(lib.hr_last_error()))


def check(status: int) -> None:
    if status:
        raise error_for(status)


@functools.cache
def _pointer_to(ctype: str) -> Any:
    return ffi.typeof(f"{ctype}*")


@functools.cache
def _handle_type(kind: str) -> tuple[Any, Any]:
    """Where a new handle is written, and what releases it."""
    return ffi.typeof(f"{kind}**"), getattr(lib, f"{kind}_release")


def get(ctype: str, function: Function, *arguments: object) -> Any:
    """Calls a function whose last parameter is `ctype* out`."""
    out = ffi.new(_pointer_to(ctype))
    if status := function(*arguments, out):
        raise error_for(status)
    return out[0]


def get_int(function: Function, *arguments: object, ctype: str = "int64_t") -> int:
    return int(get(ctype, function, *arguments))


def get_str(function: Function, *arguments: object) -> str:
    return to_str(get("char*", function, *arguments))


def get_struct(name: str, function: Function, *arguments: object) -> CData:
    out = new_struct(name)
    check(function(*arguments, out))
    return out


def get_structs(name: str, count: Function, item: Function, handle: CData) -> list[CData]:
    """Each item of a list that the core gives by its count, and by index."""
    return [get_struct(name, item, handle, index) for index in range(get_int(count, handle))]


def to_record(kind: type[T], struct: CData, /, **converted: object) -> T:
    """A dataclass from a struct's fields of the same names, but for those that are given."""
    names = [field.name for field in dataclasses.fields(kind)]  # type: ignore[arg-type]
    return kind(**{n: getattr(struct, n) for n in names if n not in converted}, **converted)


def create(kind: str, function: Function, *arguments: object) -> CData:
    """Calls a function that makes a handle, which is released with the pointer's last reference.

    A call in progress holds such a reference, so no thread can free a handle under another.
    """
    pointer, release = _handle_type(kind)
    out = ffi.new(pointer)
    if status := function(*arguments, out):
        raise error_for(status)
    return ffi.gc(out[0], release)


def get_text(function: Function, *arguments: object) -> str:
    """Calls a function whose last parameter is `hr_text** out`."""
    with create("hr_text", function, *arguments) as text:
        return get_str(lib.hr_text_get, text)


def get_name_lists(function: Function, *arguments: object) -> list[list[str]]:
    """Calls a function whose last two parameters are `hr_names**`."""
    out = ffi.new("hr_names*[2]")
    check(function(*arguments, out, out + 1))
    lists = [ffi.gc(names, lib.hr_names_release) for names in out]
    return [
        [get_str(lib.hr_names_get, names, i) for i in range(get_int(lib.hr_names_size, names))]
        for names in lists
    ]


def wait(function: Function, handle: CData, timeout: float | None) -> bool:
    """Repeats a timed wait for `timeout` seconds, and tells whether it succeeded."""
    if timeout is None:
        while (status := function(handle, WAIT_SLICE_MS)) == lib.HR_TIMEOUT:
            pass
        check(status)
        return True
    seconds = real(timeout, "timeout")
    if not seconds >= 0:
        raise errors.InvalidArgumentError(f"timeout must be None or at least 0, not {timeout}")
    deadline = time.monotonic() + seconds
    while True:
        status = function(handle, math.ceil(min(seconds * 1000, WAIT_SLICE_MS)))
        if status != lib.HR_TIMEOUT:
            check(status)
            return True
        seconds = deadline - time.monotonic()
        if seconds <= 0:
            return False


class Native:
    """An object whose state lives in the core, out of the reach of `pickle` and `copy`."""

    __slots__ = ("__weakref__", "_handle")
    _handle: CData

    def __reduce__(self) -> tuple[Any, ...]:
        raise errors.ArgumentTypeError(f"a {type(self).__name__} cannot be pickled or copied")
