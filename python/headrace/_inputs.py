"""The inputs of one call to a model."""

from collections.abc import Callable, Collection
from contextlib import suppress
from typing import TypeVar

from . import _arguments as arguments
from ._calls import Function, create
from ._library import CData, lib
from .batch import Batch, add_to_map, new_tensors
from .errors import Error, UnknownNameError
from .tensor import Tensor, tensor_handle, zeros

T = TypeVar("T")


def call_with_inputs(
    function: Function, owner: CData, inputs: object, declared: Collection[str], *rest: object
) -> dict[str, Tensor]:
    """Calls `function(owner, inputs, *rest, out)`, and returns the tensors that it gives."""
    if type(inputs) is Batch:
        return new_tensors(function, owner, inputs._handle, *rest)
    return with_inputs(inputs, declared, lambda given: new_tensors(function, owner, given, *rest))


def with_inputs(inputs: object, declared: Collection[str], call: Callable[[CData], T]) -> T:
    """Makes a call with `inputs` as a tensor map.

    Only the core knows which of the `declared` inputs a call uses. So one that cannot be converted
    is left out, and its error is raised only if the core then asks for it. Of any other value
    the core gets only the name, which it refuses if it is that of an ONNX input with a default.
    """
    values = arguments.mapping(inputs, "the inputs")
    handle = create("hr_tensor_map", lib.hr_tensor_map_create)
    unconvertible: dict[str, Exception] = {}
    others = len(values)
    try:
        for name in declared:
            if name in values:
                others -= 1
                try:
                    add_to_map(handle, name, tensor_handle(values[name], f"input {name!r}"))
                except Exception as error:
                    unconvertible[name] = error
        if others:
            _add_names(handle, [name for name in values if name not in declared])
        return call(handle)
    except UnknownNameError as missing:
        raise _explain(missing, unconvertible, [k for k in values if k not in declared]) from None
    finally:
        unconvertible.clear()  # Their tracebacks lead back to this frame, and so to the inputs.


def _add_names(handle: CData, names: list[str]) -> None:
    nothing = zeros(0)
    for name in names:
        with suppress(Error):  # No input has a name that is no text.
            add_to_map(handle, name, nothing._handle)


def _explain(missing: Error, unconvertible: dict[str, Exception], ignored: list[str]) -> Exception:
    message = str(missing)
    for name, error in unconvertible.items():
        if f"input '{name}'" in message:
            return error
    if ignored and "input '" in message:
        return UnknownNameError(f"{message} (also given, but not inputs of the model: {ignored})")
    return missing
