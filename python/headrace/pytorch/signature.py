"""The names of a module's inputs and outputs, and how the examples reach `forward`."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from .. import _arguments as arguments
from ..errors import InvalidArgumentError, ShapeError, UnknownNameError
from ..tensor import Tensor


def _map_tensors(name: str, value: Any, function: Callable[[str, Any], Any]) -> Any:
    """`value`, with what `function` makes of each tensor in it. Parts are "<name>_0" and so on."""
    if isinstance(value, torch.Tensor | np.ndarray | Tensor):
        return function(name, value)
    if isinstance(value, Mapping):
        prefix = f"{name}_" if name else ""
        return {key: _map_tensors(f"{prefix}{key}", value[key], function) for key in value}
    if isinstance(value, list | tuple):
        parts = [_map_tensors(f"{name}_{i}", part, function) for i, part in enumerate(value)]
        return getattr(value, "_make", type(value))(parts)
    return value


def _named_tensors(name: str, value: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}

    def note(name: str, tensor: Any) -> None:
        if name in found:
            raise UnknownNameError(f"two tensors would both be called {name!r}")
        found[name] = tensor

    _map_tensors(name, value, note)
    return found


def named_outputs(result: Any) -> dict[str, torch.Tensor]:
    """Whatever else `forward` returns, such as None or a cache, is left out."""
    if dataclasses.is_dataclass(result) and not isinstance(result, Mapping):
        result = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    outputs = _named_tensors("" if isinstance(result, Mapping) else "output", result)
    if not outputs:
        raise InvalidArgumentError(f"forward returns no tensor, but a {type(result).__name__}")
    return outputs


class Signature:
    def __init__(self, examples: object, dynamic: object) -> None:
        self._examples = dict(arguments.mapping(examples, "examples"))
        for key in self._examples:
            arguments.instance(key, str, "a key of examples")
        given = _named_tensors("", self._examples)
        if not given:
            raise InvalidArgumentError("the examples have no tensor or array")
        # For each axis of each input, its extent or its name.
        self.shapes: dict[str, list[int | str]] = {n: list(x.shape) for n, x in given.items()}
        self._extents: dict[str, int] = {}
        for name, axes in arguments.mapping(dynamic, "dynamic").items():
            if name not in given:
                raise UnknownNameError(f"dynamic names {name!r}, but the inputs are {list(given)}")
            for axis, label in arguments.mapping(axes, f"dynamic[{name!r}]").items():
                self._name_axis(name, given[name].shape, arguments.int64(axis, "an axis"), label)
        self.inputs = {name: self._stand_in(name, x) for name, x in given.items()}

    def _name_axis(self, name: str, shape: tuple[int, ...], axis: int, label: object) -> None:
        if not -len(shape) <= axis < len(shape):
            raise ShapeError(f"{name!r} has no axis {axis}: its shape is {tuple(shape)}")
        label = arguments.instance(label, str, "the name of an axis")
        if (extent := self._extents.setdefault(label, shape[axis])) != shape[axis]:
            extents = f"{extent} in one example, but {shape[axis]} in {name!r}"
            raise ShapeError(f"the axis {label!r} has the extent {extents}")
        self.shapes[name][axis] = label

    def _stand_in(self, name: str, example: Any) -> torch.Tensor:
        """Tracing reads no elements, and would take an extent of 0 or 1 as fixed."""
        shape = [max(self._extents[n], 2) if isinstance(n, str) else n for n in self.shapes[name]]
        if not isinstance(example, torch.Tensor):
            example = torch.from_numpy(np.empty(0, example.dtype))
        dtype = torch.float32 if example.is_floating_point() else example.dtype
        return torch.empty(shape, dtype=dtype)

    def call(self, module: torch.nn.Module, inputs: list[torch.Tensor]) -> Any:
        """A key that names a later argument of `forward` skips the optional ones before that."""
        named = dict(zip(self.inputs, inputs, strict=True))
        declared = inspect.signature(module.forward).parameters
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for key, value in _map_tensors("", self._examples, lambda name, _: named[name]).items():
            if kwargs or (key in declared and self._skips(declared, len(args), key)):
                kwargs[key] = value
            else:
                args.append(value)
        return module(*args, **kwargs)

    def _skips(self, declared: Mapping[str, inspect.Parameter], position: int, key: str) -> bool:
        skipped = list(declared.values())[position : list(declared).index(key)]
        are_spare = all(p.default is not p.empty and p.name not in self._examples for p in skipped)
        return declared[key].kind == inspect.Parameter.KEYWORD_ONLY or (bool(skipped) and are_spare)
