"""Turns what stands between the brackets of `x[...]` into the fields of hr_subscripts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._arguments import int64, wrong_type
from .._library import ffi, lib
from ..tensor import Tensor
from .convert import integers
from .value import Value

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
_ARRAYS = (Value, np.ndarray, Tensor, list, tuple, bool, np.bool_)


def subscripts(key: object, identify: Callable[[Any], int]) -> list[dict[str, int]]:
    """`identify` gives the hr_value for a value or an array."""
    size = ffi.sizeof("hr_subscript")
    entries = key if isinstance(key, tuple) else (key,)
    return [{"struct_size": size, **_subscript(entry, identify)} for entry in entries]


def _subscript(entry: Any, identify: Callable[[Any], int]) -> dict[str, int]:
    if entry is None:
        return {"kind": lib.HR_SUBSCRIPT_NEW_AXIS}
    if entry is Ellipsis:
        return {"kind": lib.HR_SUBSCRIPT_ELLIPSIS}
    if isinstance(entry, slice):
        return _slice(entry, identify)
    if isinstance(entry, _ARRAYS):
        array = np.array(entry) if isinstance(entry, bool | np.bool_) else integers(entry)
        return {"kind": lib.HR_SUBSCRIPT_VALUE, "value": identify(array)}
    if not hasattr(entry, "__index__"):
        raise wrong_type("an index", "an integer, a slice, None, ..., an array or a Value", entry)
    return {"kind": lib.HR_SUBSCRIPT_INDEX, "index": int64(entry, "an index")}


def _slice(entry: slice, identify: Callable[[Any], int]) -> dict[str, int]:
    step = 1 if entry.step is None else int64(entry.step, "a slice's step")
    start, stop = (_LOWEST, _HIGHEST) if step > 0 else (_HIGHEST, _LOWEST)
    fields = {"kind": lib.HR_SUBSCRIPT_SLICE, "start": start, "stop": stop, "step": step}
    for number, value, bound in (
        ("start", "start_value", entry.start),
        ("stop", "stop_value", entry.stop),
    ):
        if isinstance(bound, Value):
            fields[value] = identify(bound)
        elif bound is not None:
            fields[number] = int64(bound, f"a slice's {number}")
    return fields
