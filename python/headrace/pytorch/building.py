"""Adds a module's weights and steps to a graph, under the module's own names."""

from __future__ import annotations

import glob
from pathlib import Path
from typing import Any

import torch
from torch.utils._pytree import tree_map

from ..errors import Error
from ..graph import Graph, Value
from . import rules, sizes
from .copying import lost_in_a_copy, working_copy
from .modes import merge
from .recording import Recorder
from .rules.base import LayerGraph, UnsupportedError
from .signature import Signature
from .steps import Place, Problem, Program, Size, Step, dtype_of, refusal
from .tracing import trace


def convert(module: torch.nn.Module, examples: object, dynamic: object) -> Graph:
    with torch.inference_mode(False), torch.enable_grad():
        signature = Signature(examples, dynamic)
        twin = working_copy(module)
        recorders = []
        for training in False, True:
            twin.train(training)
            recorders.append(Recorder(trace(twin, module, signature), signature))
    evaluation, training_ = recorders
    problems = [*lost_in_a_copy(module), *training_.problems, *evaluation.problems]
    names = [list(recorder.program.outputs) for recorder in (training_, evaluation)]
    if set(names[0]) != set(names[1]):
        what = f"outputs that are {names[0]} in training, but {names[1]} in evaluation"
        raise refusal(module, [*problems, (what, Place())])
    program = merge(training_.program, evaluation.program)
    builder = _Builder(twin, signature, program)
    problems += builder.require(training_.conditions | evaluation.conditions)
    problems += builder.add_steps()
    if problems:
        raise refusal(module, problems)
    return builder.g


def _layer_names(module: torch.nn.Module, steps: list[Step]) -> dict[Step, str]:
    """Each is "<path>.<op>", but a module without children gives its path alone to its result."""
    leaves = {
        path
        for path, layer in module.named_modules(remove_duplicate=False)
        if path and dict(layer.named_children()).keys() <= {"parametrizations"}
    }
    last: dict[str, Step] = {}
    for step in steps:
        is_result = step.place.call not in last or not rules.only_passes_on(step.rule)
        if step.place.module in leaves and is_result:
            last[step.place.call] = step
    ops = {step: step.op.strip("_").removeprefix("scaled_dot_product_") for step in steps}
    names = {step: f"{step.place.module}.{op}".lstrip(".") for step, op in ops.items()}
    return names | {step: step.place.module for step in last.values()}


class _Builder:
    def __init__(self, module: torch.nn.Module, signature: Signature, program: Program) -> None:
        self.g = g = LayerGraph()
        self._program = program
        self._names = _layer_names(module, program.steps)
        self._values: dict[Step, Any] = {}
        self._sizes: dict[object, Any] = {}
        self._axes: dict[str, tuple[Value, int]] = {}
        for name, shape in signature.shapes.items():
            g.inputs[name] = g.input(name, shape, dtype_of(signature.inputs[name]))
            self._axes |= {
                n: (g.inputs[name], i) for i, n in enumerate(shape) if isinstance(n, str)
            }
        read = {step.arguments["tensor"] for step in program.steps if step.op == "tensor"}
        for name, tensor in module.state_dict(keep_vars=True).items():
            is_weight = isinstance(tensor, torch.Tensor) and tensor.is_floating_point()
            if is_weight and tensor.layout == torch.strided and tensor not in g.tensors:
                g.tensors[tensor] = g.parameter(name, value=tensor.detach().numpy())
                g.weights.add(g.tensors[tensor])
                if not (tensor.requires_grad and tensor in read):
                    g.freeze_parameters(glob.escape(name))

    def require(self, conditions: dict[Any, Place]) -> list[Problem]:
        """Makes a call fail if its sizes would take the module along another path."""
        g, problems = self.g, []
        for condition, place in conditions.items():
            symbols = set(map(str, condition.free_symbols))
            if not symbols or not symbols <= self._axes.keys():
                continue
            g.layer = f"converted only for {condition}, by {Path(place.file).name}:{place.line}"
            try:
                holds = sizes.evaluate(g, condition, lambda name: g.extent(*self._axes[name]))
                g.inputs = {name: g.cond(holds, x, name=g.layer) for name, x in g.inputs.items()}
            except UnsupportedError as error:
                problems.append((f"a condition on {error}", place))
        return problems

    def add_steps(self) -> list[Problem]:
        """It goes on after a step that fails, to find all the others."""
        problems = []
        for step in self._program.steps:
            try:
                self._values[step] = self._apply(step)
            except (Error, UnsupportedError) as error:
                problems.append((f"{step.op} with {error}" if step.rule else step.op, step.place))
                self._values[step] = self._placeholder(step)
        for name, step in self._program.outputs.items():
            if not problems:
                self.g.output(name, self._values[step])
        return problems

    def _apply(self, step: Step) -> Any:
        if step.rule is None:
            raise UnsupportedError
        if any(self._values[source] is None for source in step.sources()):
            return self._placeholder(step)
        g = self.g
        g.layer, g.dtype = self._names[step], step.dtype
        is_size = Size.__instancecheck__
        result = step.rule(g, **tree_map(self._argument, step.arguments, is_leaf=is_size))
        return g.to(result, step.dtype) if step.dtype else result

    def _argument(self, value: Any) -> Any:
        if isinstance(value, Step):
            return self._values[value]
        if not isinstance(value, Size):
            return value

        def symbol(name: str) -> Value:
            step, axis = value.symbols[name] or (None, None)
            if step not in self._values:
                raise UnsupportedError("a size that depends on data")
            source: Value = self._values[step]
            return source if axis is None else self.g.extent(source, axis)

        key = value.expression, *value.symbols.values()
        if key not in self._sizes:
            self._sizes[key] = sizes.evaluate(self.g, value.expression, symbol)
        return self._sizes[key]

    def _placeholder(self, step: Step) -> Any:
        """None for a list, a number or a dtype that Headrace lacks. Its readers get one too."""
        if not step.dtype or step.dtype.startswith(("complex", "uint16", "uint32", "uint64")):
            return None
        return self.g.input(f"#{len(self._values)}", step.shape, step.dtype)
