"""Tensors, and the ways to get one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from . import _arguments as arguments
from . import _dlpack
from ._arguments import DTYPES, DTypeLike, PathLike, ShapeLike
from ._arrays import Array, ExternalBuffer, host_array, view_of
from ._calls import Function, check, create, get_struct, get_text, wait
from ._library import CData, address_of, ffi, lib, to_str
from ._subscripts import subscripts
from .errors import ArgumentTypeError, DLPackError, InvalidArgumentError, ShapeError


class Tensor:
    """A C-contiguous array on one device.

    Get one from `asarray`, `from_dlpack` or `zeros`, a batch or a model. Compute with it in a
    `Graph`, or hand it to numpy or PyTorch, which share its memory and keep it alive. Printing it
    waits for the device, and shows its values.
    """

    __slots__ = ("__weakref__", "_described", "_handle")
    _handle: CData
    _described: CData | None

    def __init__(self, *_: object) -> None:
        raise ArgumentTypeError("a Tensor is made by headrace.asarray, from_dlpack or zeros")

    @property
    def _info(self) -> CData:
        """Fetched at first use: a tensor that is only passed on never needs it."""
        if self._described is None:
            self._described = get_struct("hr_tensor_info", lib.hr_tensor_get_info, self._handle)
        return self._described

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return tuple(self._info.shape[0 : self._info.rank])

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return int(self._info.rank)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of the elements in bytes."""
        return int(self._info.bytes)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type, which compares equal to its name."""
        return DTYPES[self._info.dtype]

    @property
    def device(self) -> str:
        """Where the elements are: "cpu" or "cuda:N"."""
        return to_str(self._info.device)

    @property
    def data_ptr(self) -> int:
        """The address of the first element on its device. Call `wait` before you use it."""
        return address_of(self._info.data)

    @property
    def read_only(self) -> bool:
        """Whether the memory must not be written."""
        return bool(self._info.flags & lib.HR_READ_ONLY)

    @property
    def pinned(self) -> bool:
        """Whether this is host memory that a device copies from directly."""
        return bool(self._info.flags & lib.HR_PINNED)

    def ready(self) -> bool:
        """Whether the queued work that fills the tensor has finished."""
        return self.wait(0)

    def wait(self, timeout: float | None = None) -> bool:
        """Waits for the work that fills the tensor. Returns False after `timeout` seconds."""
        return wait(lib.hr_tensor_wait, self._handle, timeout)

    def to(self, device: str) -> Tensor:
        """Returns the tensor on `device`: a view if it is already there, and otherwise a copy."""
        return new_tensor(lib.hr_tensor_to, self._handle, arguments.text(device, "device"))

    def clone(self) -> Tensor:
        """A copy on the same device."""
        return new_tensor(lib.hr_tensor_clone, self._handle)

    def reshape(self, shape: ShapeLike, *more: int) -> Tensor:
        """Returns a view of the same memory with another shape. One size may be -1."""
        extents = arguments.int64s((shape, *more) if more else shape, "shape")
        return new_tensor(lib.hr_tensor_reshape, self._handle, len(extents), extents)

    def numpy(self) -> Array:
        """Waits for the device, and returns a numpy array: a view on the CPU, or else a copy."""
        wait(lib.hr_tensor_wait, self._handle, None)
        info = self._info
        if ffi.string(info.device) == b"cpu":
            shape, read_only = tuple(info.shape[0 : info.rank]), bool(info.flags & lib.HR_READ_ONLY)
            return view_of(self, address_of(info.data), shape, DTYPES[info.dtype], read_only)
        array = np.empty(self.shape, self.dtype)
        check(lib.hr_tensor_read(self._handle, ffi.cast("void*", array.ctypes.data), self.nbytes))
        return array

    def item(self) -> Any:
        """Waits for the device, then gives the only element as a Python number."""
        if self.size != 1:
            raise ShapeError(f"only a tensor of one element is a number; this one is {self.shape}")
        return self.numpy().item()

    def tolist(self) -> Any:
        """Waits for the device, then gives the elements as nested lists."""
        return self.numpy().tolist()

    def __len__(self) -> int:
        if self.ndim == 0:
            raise ArgumentTypeError("a tensor with no axes has no len()")
        return self.shape[0]

    def __getitem__(self, key: object) -> Tensor:
        """Indexes as numpy does with integers, slices, `...` and None.

        The result is on the same device: a view if its elements are contiguous, and else a copy.
        """

        def refuse(entry: object, what: str) -> int:
            wanted = "an integer, a slice, ... or None (for any other, index its numpy())"
            raise arguments.wrong_type(what, wanted, entry)

        return new_tensor(lib.hr_tensor_index, self._handle, *subscripts(key, refuse))

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __eq__(self, other: object) -> Any:
        """Compares each element with a number, as numpy does. Other objects compare by identity."""
        return self.numpy() == other if isinstance(other, int | float) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self.numpy() != other if isinstance(other, int | float) else NotImplemented

    __hash__ = object.__hash__

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __format__(self, spec: str) -> str:
        """With a spec, as in f"{loss:.3f}", it formats the only element."""
        return format(self.item(), spec) if spec else repr(self)

    def __repr__(self) -> str:
        self.wait()
        return get_text(lib.hr_tensor_to_text, self._handle)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.device == "cpu":
            return np.asarray(self.numpy(), dtype, copy=copy)
        if _copy_mode(copy) == lib.HR_COPY_NEVER:
            raise InvalidArgumentError(f"a tensor on {self.device} reaches numpy only as a copy")
        return np.asarray(self.numpy(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.device_pair(self.device)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        device = self.device if dl_device is None else _dlpack.device_name(dl_device)
        moves = device != self.device
        if moves and _copy_mode(copy) == lib.HR_COPY_NEVER:
            raise DLPackError(f"a tensor on {self.device} reaches {device} only as a copy")
        if device == "cpu":
            self.wait()
        return _dlpack.export(self._handle, device, moves or bool(copy), stream, max_version)

    def __copy__(self) -> Tensor:
        return new_tensor(lib.hr_tensor_retain, self._handle)

    def __reduce__(self) -> tuple[Callable[[Array, str], Tensor], tuple[Array, str]]:
        return _unpickle, (self.numpy(), self.device)


def _unpickle(array: Array, device: str) -> Tensor:
    return asarray(array).to(device)


def _wrap(handle: CData) -> Tensor:
    tensor = object.__new__(Tensor)
    tensor._handle = handle
    tensor._described = None
    return tensor


def new_tensor(function: Function, *passed: object) -> Tensor:
    """Calls a function whose last parameter is `hr_tensor** out`."""
    return _wrap(create("hr_tensor", function, *passed))


def _copy_mode(copy: bool | None) -> int:
    if copy is None:
        return int(lib.HR_COPY_IF_NEEDED)
    return int(lib.HR_COPY_ALWAYS if arguments.flag(copy, "copy") else lib.HR_COPY_NEVER)


def tensor_handle(value: object, what: str, copy: bool | None = None) -> CData:
    """An hr_tensor for anything array-like. `what` names it in errors."""
    mode = _copy_mode(copy)
    if isinstance(value, Tensor):
        return (value.clone() if copy else value)._handle
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        return _dlpack.consume(value, mode, what)
    buffer = ExternalBuffer(
        host_array(value, what, False if mode == lib.HR_COPY_NEVER else None), what
    )
    return create("hr_tensor", buffer.through(lib.hr_tensor_from_array), buffer.pointer, mode)


def asarray(array: object, copy: bool | None = None) -> Tensor:
    """Makes a tensor from a numpy array, or from anything with `__dlpack__` or `__array__`.

    With `copy=None`, the tensor shares memory that is contiguous, aligned and in native byte order,
    and copies any other. `copy=False` raises an error where a copy would be needed, and `copy=True`
    always copies. A tensor that shares an array's memory keeps the array alive and sees changes to
    it.
    """
    return _wrap(tensor_handle(array, "the array", copy))


def from_dlpack(producer: object, copy: bool | None = None) -> Tensor:
    """A tensor over another framework's memory, on its device. `copy` is as in `asarray`.

    With `copy=False`, a producer that can only export a copy is refused. Work that the producer has
    queued on its current stream is ordered before Headrace's.
    """
    return _wrap(_dlpack.consume(producer, _copy_mode(copy), "the producer"))


def zeros(shape: ShapeLike, dtype: DTypeLike = "float32", device: str = "cpu") -> Tensor:
    """A new tensor of zeros."""
    extents = arguments.int64s(shape, "shape")
    code = arguments.dtype_code(dtype)
    where = arguments.text(device, "device")
    return new_tensor(lib.hr_tensor_zeros, code, len(extents), extents, where)


def read_idx(path: PathLike) -> Tensor:
    """Reads an IDX file, gzipped or not. If possible, the tensor is a read-only memory map."""
    return new_tensor(lib.hr_tensor_read_idx, arguments.path(path))


def read_npy(path: PathLike) -> Tensor:
    """Reads a .npy file, gzipped or not. If possible, the tensor is a read-only memory map."""
    return new_tensor(lib.hr_tensor_read_npy, arguments.path(path))
