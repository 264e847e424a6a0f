"""Turns Python arguments into C ones. Whatever C could not represent is refused here, by name."""

import functools
import operator
import os
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy import dtype as DType

from ._library import NULL, CData, ffi, lib
from .errors import (
    ArgumentTypeError,
    DTypeError,
    InvalidArgumentError,
    ShapeError,
    SizeOverflowError,
)

DTypeLike: TypeAlias = "str | type[Any] | DType[Any]"
ShapeLike: TypeAlias = int | Iterable[int]
PathLike: TypeAlias = "str | os.PathLike[str]"

T = TypeVar("T")

DTYPES: "dict[int, DType[Any]]" = {
    lib.HR_FLOAT32: DType("float32"),
    lib.HR_FLOAT64: DType("float64"),
    lib.HR_INT64: DType("int64"),
    lib.HR_INT32: DType("int32"),
    lib.HR_UINT8: DType("uint8"),
    lib.HR_BOOL: DType("bool"),
}
_DTYPE_CODES = {(dtype.kind, dtype.itemsize): code for code, dtype in DTYPES.items()}


def wrong_type(what: str, wanted: str, value: object) -> ArgumentTypeError:
    found = f"the class {value.__name__}" if isinstance(value, type) else type(value).__name__
    return ArgumentTypeError(f"{what} must be {wanted}, not {found}")


def instance(value: object, kind: type[T], what: str) -> T:
    if not isinstance(value, kind):
        raise wrong_type(what, f"a {kind.__name__}", value)
    return value


def mapping(value: object, what: str) -> Mapping[Any, Any]:
    if type(value) is not dict and not isinstance(value, Mapping):
        raise wrong_type(what, "a mapping from names, such as a dict", value)
    return value


def items(value: Any, what: str) -> list[Any]:
    try:
        iterator = iter(value)
    except TypeError:
        raise wrong_type(what, "a sequence", value) from None
    return list(iterator)


def _integer(value: Any, what: str, lowest: int, end: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise wrong_type(what, "an integer", value) from None
    if number < lowest == 0:
        raise InvalidArgumentError(f"{what} must not be negative")
    if not lowest <= number < end:
        raise SizeOverflowError(f"{what} overflows: it must lie within {lowest} and {end - 1}")
    return number


def int32(value: object, what: str) -> int:
    return _integer(value, what, -(2**31), 2**31)


def int64(value: object, what: str) -> int:
    return _integer(value, what, -(2**63), 2**63)


def uint64(value: object, what: str) -> int:
    return _integer(value, what, 0, 2**64)


def int64s(value: object, what: str) -> list[int]:
    """A shape or a list of axes, for which a lone integer may stand."""
    if isinstance(value, int | np.integer):
        return [int64(value, what)]
    return [int64(item, f"an entry of {what}") for item in items(value, what)]


def flag(value: object, what: str) -> bool:
    if not isinstance(value, int | np.bool_ | np.integer):
        raise wrong_type(what, "True or False", value)
    return bool(value)


def real(value: Any, what: str) -> float:
    try:
        if not isinstance(value, str | bytes | np.complexfloating):
            return float(value)
    except OverflowError:
        raise SizeOverflowError(f"{what} overflows a float64") from None
    except TypeError:
        pass
    raise wrong_type(what, "a number", value)


def _c_string(encoded: bytes, what: str) -> CData:
    if b"\0" in encoded:
        raise InvalidArgumentError(f"{what} contains a NUL character: {encoded!r}")
    return ffi.new("char[]", encoded)


def text(value: object, what: str) -> CData:
    """A `char[]`. Storing it in a struct or an array does not keep it alive."""
    try:
        return _c_string(instance(value, str, what).encode(), what)
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"{what} is not valid Unicode: {value!r}") from None


@functools.lru_cache(maxsize=1024)
def _encoded(name: str) -> CData:
    return text(name, "a name")


def recurring_text(value: object, what: str) -> CData:
    """The same for a name that comes back at every step, and so is encoded once."""
    if type(value) is str and value.isprintable():
        return _encoded(value)
    return text(value, what)


def optional_text(value: object, what: str) -> CData:
    return NULL if value is None else text(value, what)


def path(value: Any, what: str = "path") -> CData:
    try:
        return _c_string(os.fsencode(value), what)
    except TypeError:
        raise wrong_type(what, "a str or a Path", value) from None
    except UnicodeEncodeError:
        raise InvalidArgumentError(f"{what} cannot name a file: {value!r}") from None


def dtype_code(value: Any, what: str = "dtype") -> int:
    """The hr_dtype of anything that numpy takes for a dtype, in either byte order."""
    try:
        dtype = DType(value) if value is not None else None
    except (TypeError, ValueError, SyntaxError):
        dtype = None
    if dtype is not None and (code := _DTYPE_CODES.get((dtype.kind, dtype.itemsize))):
        return code
    supported = ", ".join(map(str, DTYPES.values()))
    raise DTypeError(f"{what} is {value if dtype is None else dtype}; Headrace has {supported}")


class Names:
    """A `const char* const*` and its count. None gives null, and a lone name a list of one."""

    def __init__(self, names: Iterable[str] | None, what: str) -> None:
        listed = [] if names is None else [names] if isinstance(names, str) else items(names, what)
        self.names: list[str] = listed
        self._texts = [recurring_text(name, f"a name in {what}") for name in listed]
        self.pointer: CData = NULL if names is None else ffi.new("char*[]", self._texts)
        self.count = len(listed)


class Carry:
    """An array of hr_carry and its count, from {input: output}. None gives null."""

    def __init__(self, carry: object) -> None:
        self._fields = [
            {
                "struct_size": ffi.sizeof("hr_carry"),
                "input": text(to, "a carried input"),
                "output": text(of, "a carried output"),
            }
            for to, of in ({} if carry is None else mapping(carry, "carry")).items()
        ]
        self.pointer: CData = NULL if carry is None else ffi.new("hr_carry[]", self._fields)
        self.count = len(self._fields)


class Specs:
    """An array of hr_tensor_spec, from {name: (shape, dtype)}."""

    def __init__(self, specs: object, what: str) -> None:
        self._fields = [self._read(name, spec) for name, spec in mapping(specs, what).items()]
        self.pointer: CData = ffi.new("hr_tensor_spec[]", self._fields)
        self.count = len(self._fields)

    @staticmethod
    def _read(name: object, spec: object) -> dict[str, object]:
        if not isinstance(spec, tuple | list) or len(spec) != 2:
            raise ArgumentTypeError(f"{name!r} must be given as (shape, dtype), not as {spec!r}")
        shape = int64s(spec[0], f"the shape of {name!r}")
        if len(shape) > lib.HR_MAX_RANK:
            raise ShapeError(f"{name!r} has {len(shape)} axes; the most is {lib.HR_MAX_RANK}")
        return {
            "struct_size": ffi.sizeof("hr_tensor_spec"),
            "name": text(name, "a name"),
            "dtype": dtype_code(spec[1], f"the dtype of {name!r}"),
            "rank": len(shape),
            "shape": shape,
        }
