"""An op of the user's own, which the core calls back for on the thread that runs the model."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias, overload

import numpy as np

from .. import _arguments as arguments
from .._arguments import DTypeLike
from .._arrays import Array, host_array
from .._calls import check, raised_by_custom_op
from .._interpreter import DELETER, context_of, immortal, lending, owner_of
from .._library import NULL, CData, ffi, lib, new_struct
from ..errors import DTypeError, InvalidArgumentError, ShapeError
from ..tensor import new_tensor
from .builder import Builder
from .value import Operand, Value

ResultSpec: TypeAlias = "Value | tuple[Iterable[int | str], DTypeLike]"
ArrayFunction: TypeAlias = Callable[..., object]


def _arrays(handles: CData, count: int) -> list[Array]:
    return [new_tensor(lib.hr_tensor_retain, handles[index]).numpy() for index in range(count)]


def _store(returned: object, targets: list[Array], noun: str, source: str) -> None:
    """Copies what a function has returned. None leaves a gradient zero, and so do integers."""
    values = returned if isinstance(returned, tuple | list) else [returned]
    if len(values) != len(targets):
        raise InvalidArgumentError(f"{source} must give {len(targets)} {noun}s, not {len(values)}")
    for index, (value, target) in enumerate(zip(values, targets, strict=True)):
        if noun == "gradient" and (value is None or target.dtype.kind != "f"):
            continue
        what = f"{noun} {index} of {source}"
        array = host_array(value, what)
        if array.shape != target.shape:
            raise ShapeError(f"{what} has shape {array.shape}, but must have shape {target.shape}")
        if not np.can_cast(array.dtype, target.dtype, "same_kind"):
            raise DTypeError(f"{what} is {array.dtype}, but must be {target.dtype}")
        target[...] = array


@dataclass
class _Functions:
    function: ArrayFunction
    gradient: Any
    name: str = ""

    def forward(self, call: CData) -> None:
        returned = self.function(*_arrays(call.inputs, call.input_count))
        results = _arrays(call.results, call.result_count)
        _store(returned, results, "result", f"the custom op {self.name!r}")

    def backward(self, call: CData) -> None:
        returned = self.gradient(
            *_arrays(call.inputs, call.input_count),
            *_arrays(call.results, call.result_count),
            *_arrays(call.result_gradients, call.result_count),
        )
        gradients = _arrays(call.input_gradients, call.input_count)
        _store(returned, gradients, "gradient", f"the custom op {self.name!r}")


@functools.cache
def _callback(method: Callable[[_Functions, CData], None]) -> CData:
    """A C function that calls a method of its context on an hr_custom_call, and keeps any error."""

    def call(context: CData, passed: CData) -> int:
        method(owner_of(context), passed)
        return int(lib.HR_OK)

    def keep(_kind: object, error: BaseException, traceback: Any) -> None:
        raised_by_custom_op.error = error.with_traceback(traceback)

    failed = lib.HR_ERROR_CALLBACK
    return immortal(ffi.callback("hr_custom_callback", call, error=failed, onerror=keep))


def _spec(graph: Builder, result: object, texts: list[CData]) -> dict[str, object]:
    """The fields of an hr_result_spec."""
    size = {"struct_size": ffi.sizeof("hr_result_spec")}
    if isinstance(result, Value):
        return {**size, "like": graph._own(result)._id}
    if not isinstance(result, tuple) or len(result) != 2 or isinstance(result[0], str | Value):
        raise arguments.wrong_type("a result", "a value, or a pair (shape, dtype)", result)
    axes = arguments.items(result[0], "a result's shape")
    if len(axes) > lib.HR_MAX_RANK:
        raise ShapeError(f"a result has {len(axes)} axes; the most is {lib.HR_MAX_RANK}")
    names = [arguments.text(a, "an axis") if isinstance(a, str) else NULL for a in axes]
    texts += names
    extents = (0 if isinstance(a, str) else a for a in axes)
    return {
        **size,
        "dtype": arguments.dtype_code(result[1], "a result's dtype"),
        "rank": len(axes),
        "shape": arguments.int64s(extents, "a result's shape"),
        "axis_names": names,
    }


class CustomOps(Builder):
    __slots__ = ()

    @overload
    def custom_op(
        self,
        function: ArrayFunction,
        inputs: Iterable[Operand],
        results: ResultSpec,
        gradient: ArrayFunction | None = None,
        *,
        name: str | None = None,
    ) -> Value: ...

    @overload
    def custom_op(
        self,
        function: ArrayFunction,
        inputs: Iterable[Operand],
        results: list[ResultSpec],
        gradient: ArrayFunction | None = None,
        *,
        name: str | None = None,
    ) -> list[Value]: ...

    def custom_op(
        self,
        function: ArrayFunction,
        inputs: Iterable[Operand],
        results: ResultSpec | list[ResultSpec],
        gradient: ArrayFunction | None = None,
        *,
        name: str | None = None,
    ) -> Value | list[Value]:
        """Adds an op that calls `function` on the host. A model with one cannot be saved.

        Args:
            function: Takes a numpy array for each input, and returns one for each result.
            inputs: One or more.
            results: A value whose shape and dtype the result has, or `(shape, dtype)`, where the
                shape may name the inputs' axes. A list of those gives a list of values.
            gradient: Takes the inputs, the results and the results' gradients, and returns each
                input's gradient, or None for zeros.
        """
        if not callable(function):
            raise arguments.wrong_type("function", "a function", function)
        if gradient is not None and not callable(gradient):
            raise arguments.wrong_type("gradient", "a function", gradient)
        if isinstance(inputs, Value):
            raise arguments.wrong_type("inputs", "a list of values", inputs)
        values = [self._operand("custom_op", x, None) for x in arguments.items(inputs, "inputs")]
        texts: list[CData] = []  # The specs point into these.
        specs = [
            _spec(self, x, texts) for x in (results if isinstance(results, list) else [results])
        ]
        functions = _Functions(function, gradient)
        pointers = {
            "name": arguments.optional_text(name, "name"),
            "inputs": ffi.new("hr_value[]", [value._id for value in values]),
            "results": ffi.new("hr_result_spec[]", specs),
        }
        op = new_struct(
            "hr_custom_op",
            function=_callback(_Functions.forward),
            gradient=NULL if gradient is None else _callback(_Functions.backward),
            context=context_of(functions),
            deleter=DELETER,
            input_count=len(values),
            result_count=len(specs),
            **pointers,
        )
        out = ffi.new("hr_value[]", len(specs))
        check(lending(functions, lib.hr_graph_custom_op)(self._handle, op, out))
        added = [Value(self, identifier) for identifier in out]
        functions.name = added[0].name
        return added if isinstance(results, list) else added[0]
