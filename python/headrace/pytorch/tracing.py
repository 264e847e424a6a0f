"""Runs `torch.export` on a copy of a module, and notices what an export would silently lose."""

from __future__ import annotations

import inspect
import random
import traceback
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.fx.experimental.symbolic_shapes import GuardOnDataDependentSymNode

from ..errors import Error
from .intercepting import Interceptor
from .rules.base import UnsupportedError
from .signature import Signature, named_outputs
from .steps import Place, Problem, is_users, refusal


def _custom_gradients(outputs: dict[str, torch.Tensor]) -> Iterator[Problem]:
    """An export keeps only the forward pass of a `torch.autograd.Function`."""
    pending = [tensor.grad_fn for tensor in outputs.values()]
    seen = {None}
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        pending += [source for source, _ in node.next_functions]
        if isinstance(node, torch.autograd.function.BackwardCFunction):
            code = inspect.unwrap(node._forward_cls.backward).__code__
            place = Place(file=code.co_filename, line=code.co_firstlineno)
            yield f"{node._forward_cls.__name__}, which has a backward pass of its own", place


def _random_state() -> tuple[object, ...]:
    _, words, position, *_ = np.random.get_state()  # noqa: NPY002
    return random.getstate(), np.asarray(words).tobytes(), position


@dataclass
class Trace:
    exported: Any = None
    output_names: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def _tensors(module: nn.Module) -> dict[str, torch.Tensor]:
    return dict([*module.named_parameters(), *module.named_buffers()])


def trace(module: nn.Module, original: nn.Module, signature: Signature) -> Trace:
    """In the mode that the copy, `module`, is in. All paths in the export begin with "module"."""
    result = Trace()

    class Flat(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.module = module

        def forward(self, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
            state, before = _random_state(), _tensors(self.module)
            with Interceptor(original):
                outputs = named_outputs(signature.call(self.module, inputs))
            after = _tensors(self.module)
            for name in (name for name in before if after.get(name) is not before[name]):
                what = f"a change to {name!r} in forward"
                result.problems.append((what, Place(name.rpartition(".")[0])))
            if _random_state() != state:
                what = "random numbers from Python or numpy, which would never be drawn again"
                result.problems.append((what, Place()))
            result.problems += _custom_gradients(outputs)
            result.output_names = list(outputs)
            return list(outputs.values())

    varying = [
        {axis: torch.export.Dim.AUTO for axis, name in enumerate(shape) if isinstance(name, str)}
        for shape in signature.shapes.values()
    ]
    inputs = list(signature.inputs.values())
    try:
        result.exported = torch.export.export(
            Flat(), (inputs,), dynamic_shapes=(varying,), strict=False
        )
    except Error:
        raise
    except Exception as error:
        what = f"torch.export failed with {type(error).__name__}: {error}".splitlines()[0]
        if isinstance(error, GuardOnDataDependentSymNode):
            what = "control flow that depends on data"
        elif isinstance(error, UnsupportedError):
            what = str(error)
        raise refusal(module, [(what, _place_of(error, module))]) from error
    return result


def _place_of(error: Exception, module: nn.Module) -> Place:
    """The innermost submodule that was running, and the innermost line of the user's in it."""
    paths = {id(layer): path for path, layer in module.named_modules()}
    path, file, line, inside = "", "", 0, False
    for frame, number in traceback.walk_tb(error.__traceback__):
        if id(frame.f_locals.get("self")) in paths:
            path, inside = paths[id(frame.f_locals["self"])], True
        if inside and is_users(frame.f_code.co_filename):
            file, line = frame.f_code.co_filename, number
    return Place(path, "", file, line)
