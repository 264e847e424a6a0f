"""Turns what stands between the brackets of `x[...]` into hr_subscripts."""

import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

from ._arguments import wrong_type
from ._library import CData, ffi, lib

Identify: TypeAlias = Callable[[Any, str], int]
"""Gives the hr_value of what is no integer, or raises an error that calls it by the text."""

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1


def subscripts(key: object, identify: Identify) -> tuple[CData, int]:
    """The array and its length."""
    size = ffi.sizeof("hr_subscript")
    entries = key if isinstance(key, tuple) else (key,)
    fields = [{"struct_size": size, **_subscript(entry, identify)} for entry in entries]
    return ffi.new("hr_subscript[]", fields), len(fields)


def _subscript(entry: Any, identify: Identify) -> dict[str, int]:
    def either(given: Any, number: str, value: str, what: str) -> dict[str, int]:
        position = _position(given)
        return {value: identify(given, what)} if position is None else {number: position}

    if entry is None:
        return {"kind": lib.HR_SUBSCRIPT_NEW_AXIS}
    if entry is Ellipsis:
        return {"kind": lib.HR_SUBSCRIPT_ELLIPSIS}
    if not isinstance(entry, slice):
        fields = either(entry, "index", "value", "an index")
        kind = lib.HR_SUBSCRIPT_INDEX if "index" in fields else lib.HR_SUBSCRIPT_VALUE
        return {"kind": kind, **fields}
    step = 1 if entry.step is None else _position(entry.step)
    if step is None:
        raise wrong_type("a slice's step", "an integer", entry.step)
    start, stop = (_LOWEST, _HIGHEST) if step > 0 else (_HIGHEST, _LOWEST)
    fields = {"kind": lib.HR_SUBSCRIPT_SLICE, "start": start, "stop": stop, "step": step}
    if entry.start is not None:
        fields |= either(entry.start, "start", "start_value", "a slice's start")
    if entry.stop is not None:
        fields |= either(entry.stop, "stop", "stop_value", "a slice's stop")
    return fields


def _position(entry: Any) -> int | None:
    if not isinstance(entry, bool):  # numpy would take it as a mask.
        with suppress(TypeError):
            return max(_LOWEST, min(operator.index(entry), _HIGHEST))
    return None
