"""Describes numpy's memory to the core, and the core's memory to numpy."""

import sys
from typing import Any, TypeAlias

import numpy as np

from ._arguments import DTYPES, dtype_code, recurring_text, wrong_type
from ._calls import Function, check
from ._interpreter import DELETER, context_of, lending
from ._library import NULL, CData, ffi, lib, new_struct
from .errors import Error, InvalidArgumentError

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"

_ARRAY, _ARRAY_SIZE = ffi.typeof("hr_array*"), ffi.sizeof("hr_array")
_INTEGERS, _SOURCE = ffi.typeof("int64_t[]"), ffi.typeof("hr_source**")
_CODES = {dtype: code for code, dtype in DTYPES.items()}

# The same as the core's readers of files make of these dtypes. Every value stays exact.
_WIDER = {
    "float16": "float32",
    "bfloat16": "float32",
    "int8": "int32",
    "int16": "int32",
    "uint16": "int32",
    "uint32": "int64",
}


def host_array(value: Any, what: str, copy: bool | None = None) -> Array:
    """`value` as an array, with its own strides where it has memory to share."""
    if isinstance(value, np.ndarray):
        return value
    try:
        if hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
            return np.from_dlpack(value)
        array: Array = np.asarray(value, copy=copy)
    except Error:
        raise
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        verb = "borrowed" if copy is False else "read"
        raise InvalidArgumentError(
            f"{what}, a {type(value).__name__}, cannot be {verb} as an array: {error}"
        ) from error
    if array.dtype == object and array.ndim == 0:
        raise wrong_type(what, "an array", value)
    return array


def widened(value: Any, what: str) -> object:
    """Weights of a narrow dtype that the core lacks, as a wider copy. Any others, as they are."""
    dtype = getattr(value, "dtype", None)
    wider = _WIDER.get(str(getattr(dtype, "name", dtype)).removeprefix("torch."))
    if wider is None:
        return value
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):  # numpy has no bfloat16, and no GPU.
        return value.to(getattr(torch, wider))
    return host_array(value, what).astype(wider)


class ExternalBuffer:
    """An hr_array over `array`. The core holds on to `owner` for as long as it uses the memory."""

    __slots__ = ("_owner", "_shape", "_strides", "pointer")

    def __init__(self, array: Array, what: str, owner: object = None) -> None:
        self._owner = array if owner is None else owner
        self._shape = ffi.new("int64_t[]", array.shape)
        self._strides = ffi.new("int64_t[]", array.strides)
        self.pointer: CData = new_struct(
            "hr_array",
            data=ffi.cast("void*", array.ctypes.data),
            dtype=dtype_code(array.dtype, f"the dtype of {what}"),
            rank=array.ndim,
            shape=self._shape,
            strides=self._strides,
            flags=(0 if array.flags.writeable else lib.HR_READ_ONLY)
            | (0 if array.dtype.isnative else lib.HR_BYTE_SWAPPED),
            deleter=DELETER,
            deleter_context=context_of(self._owner),
        )

    def through(self, function: Function) -> Function:
        """`function`, ready to be passed this buffer's pointer."""
        return lending(self._owner, function)


def plain_source(streams: dict[str, Any]) -> CData | None:
    """A bare hr_source over contiguous numpy arrays, or None if the streams are anything else.

    A callback runs this for every batch, with cold caches, so it makes as few calls as it can.
    """
    arrays = list(streams.values())
    for array in arrays:
        if (
            type(array) is not np.ndarray
            or not array.flags.c_contiguous
            or array.dtype not in _CODES
        ):
            return None
    if not arrays or len({array.shape[:1] for array in arrays}) > 1:
        return None
    out = ffi.new(_SOURCE)
    check(lib.hr_source_create_arrays(out))
    try:
        for name, array in zip(streams, arrays, strict=True):
            shape = ffi.new(_INTEGERS, array.shape)
            layout = (_CODES[array.dtype], array.ndim, shape, NULL, lib.HR_READ_ONLY)
            fields = (_ARRAY_SIZE, ffi.from_buffer(array), *layout, DELETER, context_of(array))
            add = lending(array, lib.hr_source_add_array)
            check(add(out[0], recurring_text(name, "a stream's name"), ffi.new(_ARRAY, fields)))
    except BaseException:
        lib.hr_source_release(out[0])
        raise
    return out[0]


class _Memory:
    """The base of a view, through which the view keeps its owner alive."""

    def __init__(self, owner: object, interface: dict[str, object]) -> None:
        self.owner = owner
        self.__array_interface__ = interface


def view_of(
    owner: object, address: int, shape: tuple[int, ...], dtype: "np.dtype[Any]", read_only: bool
) -> Array:
    if 0 in shape:
        return np.empty(shape, dtype)  # The address may be null, which numpy refuses.
    interface = {"version": 3, "data": (address, read_only), "shape": shape, "typestr": dtype.str}
    return np.asarray(_Memory(owner, interface))
