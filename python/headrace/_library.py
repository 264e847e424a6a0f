"""Finds and loads the native library."""

import functools
import os
import sys
from typing import Any, TypeAlias

from . import _ffi

CData: TypeAlias = Any
"""A pointer, array or struct of cffi's."""

_FILE_NAMES = {"darwin": "libheadrace.dylib", "win32": "libheadrace.dll"}
_ELF_MACHINES = {3: "x86", 40: "32-bit Arm", 62: "x86-64", 183: "arm64"}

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


def _built_for(file: str) -> str | None:
    """The platform that a program or a library is for, if its first bytes tell."""
    try:
        with open(file, "rb") as stream:
            start = stream.read(20)
    except OSError:
        return None
    if start.startswith(b"\x7fELF"):
        machine = _ELF_MACHINES.get(int.from_bytes(start[18:], "little"), "another processor")
        return f"Linux on {machine}"
    return "Windows" if start.startswith(b"MZ") else None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def _load(file: str) -> Any:
    try:
        library = ffi.dlopen(file)
        version = ffi.string(library.hr_version()).decode()
    except (OSError, ffi.error) as error:
        # The system's own words for a library of another processor are "No such file".
        theirs, ours = _built_for(file), _built_for(sys.executable)
        foreign = theirs and ours and theirs != ours
        cause = f"it is built for {theirs}, and this Python for {ours}" if foreign else error
        raise ImportError(f"{file} cannot be loaded as Headrace's library: {cause}") from None
    found, needed = _numbers(version), _numbers(_ffi.VERSION)
    if found < needed or found[0] != needed[0]:
        raise ImportError(
            f"{file} is version {version} of Headrace's library, but this package needs "
            f"{_ffi.VERSION} or a later {needed[0]}.x"
        )
    return library


path = _find()
lib = _load(path)
_ADDRESS = ffi.typeof("uintptr_t")


def to_str(text: CData) -> str:
    """Copies a `const char*`. Messages may quote paths and files that are not UTF-8."""
    raw: bytes = ffi.string(text)
    return raw.decode(errors="replace")


def address_of(pointer: CData) -> int:
    return int(ffi.cast(_ADDRESS, pointer))


@functools.cache
def _struct_type(name: str) -> tuple[Any, int]:
    return ffi.typeof(f"{name}*"), ffi.sizeof(name)


def new_struct(name: str, /, **fields: object) -> CData:
    """A pointer to a struct with its `struct_size` set. It keeps none of its fields alive."""
    pointer, size = _struct_type(name)
    return ffi.new(pointer, {"struct_size": size, **fields})
