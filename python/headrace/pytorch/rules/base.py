"""The registry of rules, and the graph that they add to.

A rule takes the graph and then the op's arguments, by the names in its schema, but with `x` for
`self` or `input`. It applies if all the arguments that it does not take have their defaults.
Otherwise the op is replaced with PyTorch's own decomposition of it. So an op needs a rule only if
it has none, or is fused here.

A size is an int, or a value without axes. `result_shape` has those of the op's result. What the
rule gives is then cast to the op's dtype.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ...graph import Graph, Value
from ...graph.value import Operand

Rule: TypeAlias = Callable[..., Any]
Extent: TypeAlias = "int | Value"
_Rule = TypeVar("_Rule", bound=Rule)

_RULES: dict[str, list[Rule]] = {}
_PASSING_ON: set[Rule] = set()

_RENAMED = {"self": "x", "input": "x", "from": "from_"}

# These say where and how a result is stored, or choose among equal algorithms.
_IRRELEVANT = {"dtype", "layout", "device", "pin_memory", "memory_format", "non_blocking", "copy"}
_IRRELEVANT |= {"cudnn_enable", "cudnn_enabled", "half_to_float", "implicit", "sparse_grad"}
_IRRELEVANT |= {"generator", "sorted", "stable"}


class UnsupportedError(Exception):
    """Its text names the argument that the rule cannot take."""


def rule(*ops: str, passes_on: bool = False) -> Callable[[_Rule], _Rule]:
    """An op is a name, or a name and an overload. `passes_on` says that it computes nothing."""

    def register(function: _Rule) -> _Rule:
        for op in ops:
            _RULES.setdefault(op, []).append(function)
        if passes_on:
            _PASSING_ON.add(function)
        return function

    return register


def only_passes_on(function: Rule) -> bool:
    return function in _PASSING_ON


def own(op: str) -> Rule | None:
    """The rule of a step that the converter makes itself."""
    return _RULES[op][0] if op in _RULES else None


@functools.cache
def _parameters(function: Rule) -> Mapping[str, inspect.Parameter]:
    return dict(list(inspect.signature(function).parameters.items())[1:])


def takes(function: Rule, name: str) -> bool:
    return name in _parameters(function)


def find(op: Any, name: str, arguments: Mapping[str, Any]) -> tuple[Rule, dict[str, Any]] | None:
    """The first rule that applies, and what it takes. One with `**_` ignores all else."""
    if op.namespace not in ("aten", "headrace"):
        return None
    given = {_RENAMED.get(key, key): value for key, value in arguments.items()}
    changed = {
        key
        for (key, value), declared in zip(given.items(), op._schema.arguments, strict=True)
        if not declared.has_default_value() or repr(value) != repr(declared.default_value)
    }
    for function in _RULES.get(f"{name}.{op._overloadname}", _RULES.get(name, [])):
        taken = _parameters(function)
        needed = {key for key, p in taken.items() if p.default is p.empty}
        lacking = needed - given.keys() - {"_", "result_shape", "in_evaluation"}
        if not lacking and ("_" in taken or changed - _IRRELEVANT <= taken.keys()):
            return function, {key: value for key, value in given.items() if key in taken}
    return None


def is_float(operand: object) -> bool:
    return operand.dtype == np.float32 if isinstance(operand, Value) else isinstance(operand, float)


def fixed(sizes: Sequence[object], what: str) -> list[int]:
    if not all(isinstance(size, int) for size in sizes):
        raise UnsupportedError(f"{what} that varies from call to call")
    return [size for size in sizes if isinstance(size, int)]


class LayerGraph(Graph):
    """A rule gives its main op the name `layer`. Its other ops become "<layer>/<op>"."""

    def __init__(self) -> None:
        super().__init__()
        self.layer = ""
        self.dtype = ""  # Of the result that is being built.
        self.inputs: dict[str, Value] = {}
        self.tensors: dict[Any, Value] = {}  # The module's parameters, buffers and literals.
        self.weights: set[Value] = set()  # Those of them that are the graph's parameters.
        self._extents: dict[tuple[Value, int], Value] = {}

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
        name = name or f"{self.layer}/{op}"
        return super()._apply_many(count, op, inputs, name, True, parameters, **attributes)

    def with_parameters(
        self,
        op: str,
        inputs: Sequence[Value | None],
        parameters: Sequence[Value],
        **attributes: Any,
    ) -> list[Value]:
        """The results of a layer that would otherwise create its own parameters."""
        return self._apply_many(None, op, inputs, self.layer, True, parameters, **attributes)

    def to(self, x: Any, dtype: str) -> Value:
        """A value or a number, as a value of that dtype."""
        if isinstance(x, Value):
            return x if x.dtype == dtype else self.cast(x, dtype)
        with np.errstate(over="ignore"):
            return self.constant(np.asarray(x).astype(dtype))

    def alike(self, *operands: Any) -> list[Value]:
        """All as float32 if one is that, and otherwise as int64."""
        dtype = "float32" if any(map(is_float, operands)) else "int64"
        return [self.to(x, dtype) for x in operands]

    def extent(self, x: Value, axis: int) -> Any:
        if isinstance(known := x.shape[axis], int):
            return known
        if (x, axis) not in self._extents:
            self._extents[x, axis] = self.take(self.shape(x), axis)
        return self._extents[x, axis]

    def vector(self, sizes: Sequence[Extent]) -> Value:
        if all(isinstance(size, int) for size in sizes):
            return self.constant(np.array(sizes, np.int64))
        return self.concat(
            [self.vector([n]) if isinstance(n, int) else self.unsqueeze(n, 0) for n in sizes]
        )

    def reshaped(self, x: Value, shape: Sequence[Extent], name: str | None = None) -> Value:
        """`reshape` infers one extent, and so does not need the input that it comes from."""
        known = [size if isinstance(size, int) else -1 for size in shape]
        if known.count(-1) <= 1 and 0 not in known:
            return self.reshape(x, known, name=name)
        return self.dynamic_reshape(x, self.vector(shape), name=name)

    def filled(self, x: Any, shape: Sequence[Extent], name: str | None = None) -> Value:
        x = self.to(x, self.dtype)
        return self.broadcast_to(x, self.vector(shape), name=name) if shape else x
