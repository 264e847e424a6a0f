"""Turns what stands between the brackets of `x[...]` into hr_subscripts."""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ._arguments import int64
from ._library import CData, ffi, lib

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1


def subscripts(key: object, identify: Callable[[Any], int]) -> tuple[CData, int]:
    """The array and its length. `identify` gives the hr_value of what is no integer, or raises."""
    size = ffi.sizeof("hr_subscript")
    entries = key if isinstance(key, tuple) else (key,)
    fields = [{"struct_size": size, **_subscript(entry, identify)} for entry in entries]
    return ffi.new("hr_subscript[]", fields), len(fields)


def _subscript(entry: Any, identify: Callable[[Any], int]) -> dict[str, int]:
    def either(given: Any, number: str, value: str) -> dict[str, int]:
        position = _position(given)
        return {value: identify(given)} if position is None else {number: position}

    if entry is None:
        return {"kind": lib.HR_SUBSCRIPT_NEW_AXIS}
    if entry is Ellipsis:
        return {"kind": lib.HR_SUBSCRIPT_ELLIPSIS}
    if not isinstance(entry, slice):
        fields = either(entry, "index", "value")
        kind = lib.HR_SUBSCRIPT_INDEX if "index" in fields else lib.HR_SUBSCRIPT_VALUE
        return {"kind": kind, **fields}
    step = 1 if entry.step is None else int64(entry.step, "a slice's step")
    start, stop = (_LOWEST, _HIGHEST) if step > 0 else (_HIGHEST, _LOWEST)
    fields = {"kind": lib.HR_SUBSCRIPT_SLICE, "start": start, "stop": stop, "step": step}
    for name, bound in ("start", entry.start), ("stop", entry.stop):
        if bound is not None:
            fields |= either(bound, name, f"{name}_value")
    return fields


def _position(entry: Any) -> int | None:
    if not isinstance(entry, bool):  # numpy would take it as a mask.
        with suppress(TypeError):
            return max(_LOWEST, min(operator.index(entry), _HIGHEST))
    return None
