"""Named tensors, on their way into the core and out of it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from . import _arguments as arguments
from ._arrays import widened
from ._calls import Function, check, create, get, get_int, get_str, get_text, wait
from ._library import CData, lib, to_str
from .errors import ArgumentTypeError, InvalidArgumentError, UnknownNameError
from .tensor import Tensor, new_tensor, tensor_handle


class Batch(Mapping[str, Tensor]):
    """A read-only mapping from names to tensors, as a `Feeder` or a `Transferer` delivers it.

    A batch stays valid while you hold it, and so does each of its tensors. Pass it to a model or a
    trainer as it is: no `Tensor` object is created until you ask for one.
    """

    __slots__ = ("_handle",)
    _handle: CData

    def __init__(self, *_: object) -> None:
        raise ArgumentTypeError("a Batch comes from a Feeder or a Transferer; use a dict instead")

    def ready(self) -> bool:
        """Whether the copies that fill the batch have finished."""
        return self.wait(0)

    def wait(self, timeout: float | None = None) -> bool:
        """Waits for the copies that fill the batch. Returns False after `timeout` seconds."""
        return wait(lib.hr_tensor_map_wait, self._handle, timeout)

    def __getitem__(self, name: str) -> Tensor:
        try:
            key = arguments.recurring_text(name, "a stream's name")
        except InvalidArgumentError as error:
            raise UnknownNameError(*error.args) from None  # `in` and `get` need a KeyError.
        return new_tensor(lib.hr_tensor_map_get, self._handle, key)

    def __iter__(self) -> Iterator[str]:
        return (get_str(lib.hr_tensor_map_name, self._handle, i) for i in range(len(self)))

    def __len__(self) -> int:
        return get_int(lib.hr_tensor_map_size, self._handle)

    def __repr__(self) -> str:
        return get_text(lib.hr_tensor_map_describe, self._handle, b"line")

    def _repr_html_(self) -> str:
        return get_text(lib.hr_tensor_map_describe, self._handle, b"html")

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (dict(self),)


def _unpickle(tensors: Mapping[str, Tensor]) -> Batch:
    return batch_over(map_handle(tensors, "the batch"))


def batch_over(handle: CData) -> Batch:
    batch = object.__new__(Batch)
    batch._handle = handle
    return batch


def new_batch(function: Function, *passed: object) -> Batch:
    """Calls a function whose last parameter is `hr_tensor_map** out`."""
    return batch_over(create("hr_tensor_map", function, *passed))


def new_tensors(function: Function, *passed: object) -> dict[str, Tensor]:
    """The same, for the tensors alone."""
    handle = create("hr_tensor_map", function, *passed)
    tensors = {}
    for index in range(get("int64_t", lib.hr_tensor_map_size, handle)):
        name = get("char*", lib.hr_tensor_map_name, handle, index)
        tensors[to_str(name)] = new_tensor(lib.hr_tensor_map_get, handle, name)
    return tensors


def add_to_map(handle: CData, name: object, tensor: CData) -> None:
    check(lib.hr_tensor_map_set(handle, arguments.recurring_text(name, "a tensor's name"), tensor))


def map_handle(values: object, what: str, copy: bool | None = None, widen: bool = True) -> CData:
    """An hr_tensor_map for a mapping of anything array-like.

    With `widen`, narrow dtypes are taken as they are from a file, unless `copy` forbids a copy.
    """
    if type(values) is Batch:
        return values._handle
    handle = create("hr_tensor_map", lib.hr_tensor_map_create)
    for name, value in arguments.mapping(values, what).items():
        label = f"{name!r} in {what}"
        given = widened(value, label) if widen and copy is not False else value
        add_to_map(handle, name, tensor_handle(given, label, copy))
    return handle
