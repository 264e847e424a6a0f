"""What the methods of the ops stand on: inputs, parameters, constants and the one generic call."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from .. import _arguments as arguments
from .._arguments import DTypeLike, ShapeLike
from .._arrays import widened
from .._calls import Function, Native, check, create, get_int, get_text
from .._library import NULL, ffi, lib, new_struct
from .._subscripts import subscripts
from ..errors import InvalidArgumentError
from ..init import Initializer
from ..tensor import Tensor, asarray, tensor_handle
from ..value_info import ModelBase
from .convert import integers
from .value import Operand, Value

_LARGEST_EXACT_DOUBLE = 2**53
_Given = TypeVar("_Given", bound="Operand | None")


def _attribute(op: str, name: str, value: object) -> dict[str, object]:
    """The fields of an hr_attribute. The core checks its kind against the op's signature."""
    what = f"{op}'s {name}"
    fields: dict[str, object]
    if isinstance(value, str):
        fields = {"kind": lib.HR_ATTRIBUTE_STRING, "string": arguments.text(value, what)}
    elif isinstance(value, list):
        integers = ffi.new("int64_t[]", arguments.int64s(value, what))
        fields = {"kind": lib.HR_ATTRIBUTE_INTS, "integers": integers, "integer_count": len(value)}
    elif isinstance(value, int | np.integer | np.bool_):
        fields = {"kind": lib.HR_ATTRIBUTE_INT, "integer": arguments.int64(int(value), what)}
    elif isinstance(value, float | np.floating):
        fields = {"kind": lib.HR_ATTRIBUTE_FLOAT, "number": float(value)}
    else:
        raise arguments.wrong_type(what, "a number or a string", value)
    return {"name": arguments.text(name, what), **fields}


class Builder(Native):
    __slots__ = ()

    def __init__(self) -> None:
        self._handle = create("hr_graph", lib.hr_graph_create)

    def input(self, name: str, shape: Iterable[int | str], dtype: DTypeLike = "float32") -> Value:
        """Declares an input.

        An axis given as a name, such as "batch", may differ from call to call. Axes of one name
        must agree within a call.
        """
        if isinstance(shape, str):
            raise arguments.wrong_type("shape", f"a sequence, such as ({shape!r},)", shape)
        axes = arguments.items(shape, "shape")
        if any(axis is None for axis in axes):
            wanted = "an integer, or a name such as 'batch'"
            raise arguments.wrong_type("an entry of shape", wanted, None)
        names = [arguments.text(a, "an axis") if isinstance(a, str) else NULL for a in axes]
        extents = arguments.int64s((0 if isinstance(a, str) else a for a in axes), "shape")
        code = arguments.dtype_code(dtype)
        key = arguments.text(name, "name")
        return self._add(lib.hr_graph_input, key, code, len(axes), extents, names)

    def output(self, name: str, value: Value) -> None:
        """Makes a value an output of the graph, which a model returns under `name`."""
        identifier = self._own(arguments.instance(value, Value, "an output"))._id
        check(lib.hr_graph_output(self._handle, arguments.text(name, "name"), identifier))

    def parameter(
        self,
        name: str,
        shape: ShapeLike | None = None,
        value: object = None,
        init: str | None = None,
    ) -> Value:
        """Creates a float32 parameter if given `shape` or `value`, and otherwise looks one up.

        Args:
            name: The parameter's name. A look-up tries the innermost scope first, and then each
                scope around it.
            shape: The shape of a new parameter whose values `init` chooses.
            value: An array that a new parameter starts as a copy of.
            init: "uniform", "normal", "zeros" or "ones". The default, "uniform", draws within `1 /
                sqrt(shape[-1])` of 0.
        """
        key = arguments.text(name, "name")
        if shape is not None and value is not None:
            raise InvalidArgumentError(f"parameter {name!r} takes shape= or value=, not both")
        if shape is not None:
            extents = arguments.int64s(shape, "shape")
            method = arguments.optional_text(init, "init")
            return self._add(lib.hr_graph_parameter, key, len(extents), extents, method)
        if init is not None:
            raise InvalidArgumentError(f"parameter {name!r} takes init= only with shape=")
        if value is not None:
            what = f"the value of {name!r}"
            first = tensor_handle(widened(value, what), what)
            return self._add(lib.hr_graph_parameter_from, key, first)
        return self._add(lib.hr_graph_find_parameter, key)

    def constant(self, value: object) -> Value:
        """Adds a copy of an array as a constant, which keeps its dtype and is never trained."""
        return self._add(lib.hr_graph_constant, tensor_handle(value, "a constant"))

    def include(
        self,
        model: ModelBase,
        inputs: Mapping[str, Value],
        outputs: Iterable[str] | None = None,
        *,
        prefix: str = "",
        reuse: bool = False,
    ) -> dict[str, Value]:
        """Copies a part of `model` into this graph, with its weights, and returns its results.

        Args:
            model: The `Model` to copy from.
            inputs: Where the part begins. Maps names of the model's inputs, outputs or layers to
                the values of this graph that replace them.
            outputs: Where the part ends, by names of the same kinds. The default is all of the
                model's outputs.
            prefix: Text to put before the names of the copied layers and parameters.
            reuse: Whether to share a parameter that this graph already has under the same name.
                Otherwise such a name raises an error.
        """
        if not isinstance(model, ModelBase):
            raise arguments.wrong_type("model", "a Model", model)
        starts = arguments.Names(list(arguments.mapping(inputs, "inputs")), "inputs")
        values = [arguments.instance(inputs[name], Value, f"{name!r} in inputs") for name in inputs]
        if outputs is None:
            outputs = [info.name for info in model.outputs()]
        ends = arguments.Names(outputs, "outputs")
        pointers = {
            "input_names": starts.pointer,
            "inputs": ffi.new("hr_value[]", [self._own(value)._id for value in values]),
            "outputs": ends.pointer,
            "prefix": arguments.text(prefix, "prefix"),
        }
        inclusion = new_struct(
            "hr_inclusion",
            input_count=starts.count,
            output_count=ends.count,
            reuse=arguments.flag(reuse, "reuse"),
            **pointers,
        )
        out = ffi.new("hr_value[]", ends.count)
        check(lib.hr_graph_include(self._handle, model._handle, inclusion, out))
        return {name: Value(self, out[index]) for index, name in enumerate(ends.names)}

    @contextmanager
    def scope(self, name: str) -> Iterator[None]:
        """Within a `with` block, puts `"<name>."` before the names of new layers and parameters.

        Scopes nest. The names of inputs and outputs stay as they are given.
        """
        check(lib.hr_graph_begin_scope(self._handle, arguments.text(name, "name")))
        try:
            yield
        finally:
            check(lib.hr_graph_end_scope(self._handle))

    def initialize(self, patterns: str | Iterable[str], initializer: Initializer) -> None:
        """Sets the initializer of the parameters added so far whose names match `patterns`.

        Patterns are globs such as `"*.weight"`, and each must match a parameter. Inside a scope,
        they match only that scope's parameters, without its prefix. The latest initializer for a
        parameter wins, and also replaces values that the parameter was given or included with.
        """
        names = arguments.Names(patterns, "patterns")
        if not isinstance(initializer, Initializer):
            raise arguments.wrong_type("initializer", "one such as hr.init.normal()", initializer)
        method = initializer._name
        fields = [_attribute(method, *setting) for setting in initializer._settings.items()]
        chosen = arguments.text(method, "initializer"), ffi.new("hr_attribute[]", fields)
        check(
            lib.hr_graph_initialize(self._handle, names.pointer, names.count, *chosen, len(fields))
        )

    def freeze_batch_norm(self, patterns: str | Iterable[str] = "*") -> None:
        """Freezes the batch norm layers added so far whose names match `patterns`.

        A frozen layer uses its running statistics in training too, and does not update them. Use
        this for layers that came from `include` or `network`. `patterns` are as in `initialize`.
        """
        names = arguments.Names(patterns, "patterns")
        check(lib.hr_graph_freeze_batch_norm(self._handle, names.pointer, names.count))

    def freeze_parameters(self, patterns: str | Iterable[str] = "*") -> None:
        """Freezes the parameters added so far that match, like `requires_grad = False`.

        A `Trainer` and `Model.gradients` skip a frozen parameter unless you name it to them.
        Parameters stay frozen in a safetensors file and through `include`. `patterns` are as in
        `initialize`.
        """
        names = arguments.Names(patterns, "patterns")
        check(lib.hr_graph_freeze_parameters(self._handle, names.pointer, names.count))

    def summary(self, format: str = "table") -> str:
        """Describes the graph so far as "table", "html" or "line", like `Model.summary`."""
        return get_text(lib.hr_graph_describe, self._handle, arguments.text(format, "format"))

    def __repr__(self) -> str:
        return self.summary("line")

    def _repr_html_(self) -> str:
        return self.summary("html")

    def _index(self, x: Value, key: object) -> Value:
        def identify(entry: Any, what: str) -> int:
            if isinstance(entry, bool | np.bool_):
                entry = np.array(entry)
            if not isinstance(entry, Value | np.ndarray | Tensor | list | tuple):
                wanted = "an integer, a slice, None, ..., an array or a Value"
                raise arguments.wrong_type(what, wanted, entry)
            return self._operand(what, integers(entry), None)._id

        return self._add(lib.hr_graph_index, x._id, *subscripts(key, identify))

    def _add(self, function: Function, *passed: object) -> Value:
        return Value(self, get_int(function, self._handle, *passed))

    def _own(self, value: Value) -> Value:
        if value._graph is not self:
            raise InvalidArgumentError(f"{value!r} belongs to another graph")
        return value

    def _operand(self, op: str, operand: object, like: Value | None) -> Value:
        if isinstance(operand, Value):
            return self._own(operand)
        if like is not None and isinstance(operand, int | float | np.number | np.bool_):
            number = arguments.real(operand, f"an operand of {op}")
            whole = isinstance(operand, int | np.integer)
            if whole and abs(number) >= _LARGEST_EXACT_DOUBLE and like.dtype == np.int64:
                return self.constant(np.int64(arguments.int64(operand, f"an operand of {op}")))
            return self._add(lib.hr_graph_scalar, number, like._id)
        if isinstance(operand, tuple) and any(isinstance(part, Value) for part in operand):
            raise arguments.wrong_type(
                f"an operand of {op}", "one value, as y is in `y, state = g.lstm(...)`", operand
            )
        tensor = asarray(operand)
        # numpy makes float64 unless told otherwise, and networks compute in float32.
        return self.constant(np.asarray(tensor, np.float32) if tensor.dtype == "f8" else tensor)

    def _alike(self, op: str, *operands: _Given) -> list[_Given | Value]:
        """Numbers among `operands` take the dtype of a value among them, not of other inputs."""
        like = next((self._own(x) for x in operands if isinstance(x, Value)), None)
        return [self._operand(op, x, like) if isinstance(x, Real) else x for x in operands]

    def _apply(
        self,
        op: str,
        inputs: Sequence[Operand | None],
        name: str | None = None,
        reuse: bool = False,
        /,
        **attributes: object,
    ) -> Value:
        """Adds an op that gives one value. None stands for an optional input that is left out."""
        return self._apply_many(1, op, inputs, name, reuse, **attributes)[0]

    def _apply_many(
        self,
        count: int | None,
        op: str,
        inputs: Sequence[Operand | None],
        name: str | None,
        reuse: bool = False,
        parameters: Sequence[Value] = (),
        /,
        **attributes: object,
    ) -> list[Value]:
        """The same, for an op that gives `count` values, or with None a list of any length.

        A layer that is given `parameters` takes those in place of creating its own.
        """
        fields = [_attribute(op, *attribute) for attribute in attributes.items()]
        like = next((self._own(value) for value in inputs if isinstance(value, Value)), None)
        identifiers = [0 if x is None else self._operand(op, x, like)._id for x in inputs]
        pointers = {
            "op": arguments.text(op, "op"),
            "name": arguments.optional_text(name, "name"),
            "inputs": ffi.new("hr_value[]", identifiers),
            "attributes": ffi.new("hr_attribute[]", fields),
        }
        call = new_struct(
            "hr_op_call",
            input_count=len(identifiers),
            attribute_count=len(fields),
            reuse=arguments.flag(reuse, "reuse"),
            **pointers,
        )
        if count is None:
            counted = ffi.new("int64_t*")
            check(lib.hr_graph_count_results(self._handle, call, counted))
            count = counted[0]
        out = ffi.new("hr_value[]", count)
        if parameters:
            own = [self._own(value)._id for value in parameters]
            check(lib.hr_graph_apply_with_parameters(self._handle, call, own, len(own), out, count))
        else:
            check(lib.hr_graph_apply(self._handle, call, out, count))
        return [Value(self, identifier) for identifier in out]
