"""Finds and loads the native library."""

import os
import sys
from typing import Any, TypeAlias

from . import _ffi

CData: TypeAlias = Any
"""A pointer, array or struct of cffi's."""

_FILE_NAMES = {"darwin": "libheadrace.dylib", "win32": "headrace.dll"}

ffi: Any = _ffi.ffi
NULL: CData = ffi.NULL


def _find() -> str:
    if chosen := os.environ.get("HEADRACE_LIBRARY"):
        if not os.path.isfile(chosen):
            raise ImportError(f"HEADRACE_LIBRARY names {chosen}, and there is no such file")
        return os.path.abspath(chosen)
    # An editable install keeps the sources and the library in different folders of the package.
    name = _FILE_NAMES.get(sys.platform, "libheadrace.so")
    places = [os.path.join(folder, "lib", name) for folder in sys.modules[__package__].__path__]
    for place in places:
        if os.path.isfile(place):
            return place
    raise ImportError(
        f"Headrace's native library is not at {' or '.join(places)}. Install the package with "
        "`pip install .`, or set HEADRACE_LIBRARY to a library that you have built."
    )


def _load(file: str) -> Any:
    try:
        library = ffi.dlopen(file)
        library.hr_version()
    except (OSError, AttributeError) as error:
        raise ImportError(f"{file} cannot be loaded as Headrace's library: {error}") from None
    return library


path = _find()
lib = _load(path)


def to_str(text: CData) -> str:
    """Copies a `const char*`. Messages may quote paths and files that are not UTF-8."""
    raw: bytes = ffi.string(text)
    return raw.decode(errors="replace")


def address_of(pointer: CData) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def new_struct(name: str, /, **fields: object) -> CData:
    """A pointer to a struct with its `struct_size` set. It keeps none of its fields alive."""
    return ffi.new(f"{name}*", {"struct_size": ffi.sizeof(name), **fields})
