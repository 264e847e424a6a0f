"""From an export to steps that change nothing in place, and that have a rule if they can."""

from __future__ import annotations

import operator
import re
from typing import Any, NamedTuple

import torch
from torch._decomp import decomposition_table
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_map_only, tree_unflatten

from . import rules
from .aliases import Aliases
from .signature import Signature
from .steps import Place, Problem, Program, Step, dtype_of, is_users
from .symbols import SYMBOLIC, Symbols, is_degenerate
from .tracing import Trace

_FRAME = re.compile(r'File "(.*)", line (\d+)')
_HIGHER_ORDER = torch.ops.higher_order


class _Site(NamedTuple):
    """What is known of a node, apart from its op and its arguments."""

    place: Place
    result: Any
    """A fake tensor, a list of them or a symbolic number."""
    shares_memory: bool = False
    """With its first argument. A reshape may or may not."""


def _without_root(path: str) -> str:
    return path.removeprefix("module").removeprefix(".")


def _place_of(node: torch.fx.Node) -> Place:
    call, (path, _) = list(node.meta.get("nn_module_stack", {"": ("", "")}).items())[-1]
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    file, line = next((frame for frame in reversed(frames) if is_users(frame[0])), ("", 0))
    return Place(_without_root(path), call, file, int(line))


def _storages(node: Any) -> set[Any]:
    results = tree_leaves(node.meta.get("val") if isinstance(node, torch.fx.Node) else None)
    tensors = (x for x in results if isinstance(x, torch.Tensor) and x.layout == torch.strided)
    return {tensor.untyped_storage() for tensor in tensors}


def _steps_in(arguments: Any) -> list[Step]:
    return [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, Step)]


def _functional_name(op: Any) -> str:
    """Gives "add" for `add_`, and "__and__" for `__iand__`."""
    name: str = op._opname
    if not op._schema.is_mutable:
        return name
    return name.replace("__i", "__") if name.endswith("__") else name.removesuffix("_")


class Recorder:
    def __init__(self, trace: Trace, signature: Signature) -> None:
        self.problems: list[Problem] = list(trace.problems)
        self._steps: list[Step] = []
        self._aliases = Aliases(self._steps)
        self._symbols = Symbols()
        self._results: dict[Step, Any] = {}
        self._state: dict[Step, str] = {}  # The module's own tensors, by name.
        self._outside: set[Step] = set()  # Within no_grad, the tensors from before it.

        leaves = self._add_leaves(trace.exported, signature)
        self.conditions = self._symbols.conditions(self._results[leaves[-1]].fake_mode.shape_env)
        outputs = map(self._aliases.read, self._run(trace.exported.graph_module, leaves))
        named = dict(zip(trace.output_names, outputs, strict=True))
        self.program = Program(self._steps, named).pruned()
        needed = (step for step in self.program.steps if step in self._results)
        if small := next((step for step in needed if is_degenerate(self._results[step])), None):
            what = "an example so small that an extent which varies becomes 0 or 1"
            self.problems.append((what, small.place))

    def _add_leaves(self, exported: Any, signature: Signature) -> list[Step]:
        leaves, inputs = [], iter(signature.shapes.items())
        tensors = {**exported.state_dict, **exported.constants}
        nodes = exported.graph.find_nodes(op="placeholder")
        for node, spec in zip(nodes, exported.graph_signature.input_specs, strict=True):
            site = _Site(Place(), node.meta["val"])
            if spec.target is not None:
                # The place tells apart buffers that begin with equal values.
                name = _without_root(spec.target) if spec.target.startswith("module.") else ""
                site = site._replace(place=Place(name))
                leaves.append(self._add("tensor", {"tensor": tensors[spec.target]}, site))
                if name:
                    self._state[leaves[-1]] = name
                continue
            name, axes = next(inputs)
            for label, extent in zip(axes, site.result.shape, strict=True):
                if isinstance(label, str) and not self._symbols.name_axis(extent, label):
                    what = f"the axis {label!r} of {name!r}, which is fixed at {int(extent)}"
                    self.problems.append((what, Place()))
            leaves.append(self._add("input", {"name": name}, site))
        return leaves

    def _run(self, graph: Any, given: list[Any], place: Place | None = None) -> list[Any]:
        """Records a graph's nodes, at their own places or all at `place`, and gives its outputs."""
        found = dict(zip(graph.graph.find_nodes(op="placeholder"), given, strict=True))

        def argument(node: torch.fx.Node) -> Any:
            return found[node] if node in found else node.meta.get("val")

        *nodes, output = graph.graph.nodes
        for node in nodes:
            result = node.meta.get("val")
            if node.op == "get_attr":
                found[node] = part = getattr(graph, node.target)
                if isinstance(part, torch.Tensor):
                    found[node] = self._add("tensor", {"tensor": part}, _Site(Place(), result))
            elif node.op == "call_function" and not self._symbols.gives(result):
                args, kwargs = torch.fx.map_arg((node.args, node.kwargs), argument)
                shares = bool(node.args and _storages(node) & _storages(node.args[0]))
                site = _Site(place or _place_of(node), result, shares)
                found[node] = self._call(node.target, args, kwargs, site)
        return list(tree_leaves(torch.fx.map_arg(output.args, argument)))

    def _call(self, op: Any, args: Any, kwargs: Any, site: _Site) -> Any:
        if isinstance(op, torch._ops.OpOverload):
            return self._call_op(op, args, kwargs, site)
        if op is operator.getitem:
            x, index = args
            if isinstance(x, list):
                return x[index]
            return self._add("getitem", {"x": x, "index": index}, site)
        if op is _HIGHER_ORDER.wrap_with_autocast:
            return self._run(args[4], args[5:])
        if op is _HIGHER_ORDER.wrap_with_set_grad_enabled:
            return self._run(args[1], args[2:]) if args[0] else self._run_detached(args, site.place)
        name = f"torch.{op.__name__}"
        if op in (_HIGHER_ORDER.cond, _HIGHER_ORDER.while_loop):
            name = f"control flow that depends on data ({name})"
        return self._add(name, {"operands": _steps_in(args)}, site)

    def _run_detached(self, args: Any, place: Place) -> list[Any]:
        outside, self._outside = self._outside, set(self._results)
        results = self._run(args[1], args[2:])
        self._outside = outside

        def detach(x: Step) -> Step:
            return self._add("detach", {"x": x}, _Site(place, self._results[x], True))

        return list(tree_map_only(Step, detach, results))

    def _call_op(self, op: Any, args: Any, kwargs: Any, site: _Site) -> Any:
        named, written = {}, []
        for index, declared in enumerate(op._schema.arguments):
            given = kwargs.get(declared.name, declared.default_value)
            named[declared.name] = args[index] if index < len(args) else given
            if declared.is_write and torch.Tag.inplace_view not in op.tags:
                written += _steps_in(named[declared.name])

        name = _functional_name(op)
        if written:
            site = site._replace(shares_memory=False)  # A new tensor, which `_write` puts in place.
        elif name in ("dropout", "feature_dropout") and not (named["p"] and named["train"]):
            site = site._replace(shares_memory=True)  # It gives its input, but not in a trace.
        if found := rules.find(op, name, named):
            result = self._add(name, found[1], site, found[0])
        elif (result := self._decompose(op, name, (tuple(args), dict(kwargs)), site)) is None:
            operands = _steps_in(named)
            arguments = {"x": operands[0]} if site.shares_memory else {"operands": operands}
            result = self._add(f"{op.namespace}.{op._opname}", arguments, site)
        for tensor in written:
            self._write(tensor, result, site.place)
        return written[0] if written and not isinstance(site.result, list | tuple) else result

    def _decompose(self, op: Any, name: str, arguments: Any, site: _Site) -> Any:
        """Records PyTorch's own definition of the op, if it has one."""
        twin = getattr(getattr(getattr(torch.ops, op.namespace), name, None), op._overloadname, op)
        # Tracing a composite op gives its parts.
        function = twin if twin._can_decompose() else decomposition_table.get(twin)
        if function is None or twin._schema.is_mutable or site.result is None:
            return None
        leaves, layout = tree_flatten(arguments)
        slots = [i for i, leaf in enumerate(leaves) if isinstance(leaf, (Step, *SYMBOLIC))]

        def definition(_: Any, *operands: Any) -> Any:
            given = dict(zip(slots, operands, strict=True))
            args, kwargs = tree_unflatten([given.get(i, x) for i, x in enumerate(leaves)], layout)
            return tree_leaves(function(*args, **kwargs))

        # The first tells the tracer whose symbols these are, in case no other is a tensor.
        operands = [self._steps[0], *(leaves[slot] for slot in slots)]
        fakes = tree_map_only(Step, self._results.__getitem__, operands)
        try:
            with torch._dispatch.python.enable_python_dispatcher():
                graph = make_fx(definition, tracing_mode="symbolic")(*fakes)
        except Exception:  # As where it needs a size that data decides. The op is then reported.
            return None
        if any(node.target is twin for node in graph.graph.nodes):
            return None
        first = len(self._steps)
        parts = self._run(graph, operands, site.place)
        for step in self._steps[first:]:
            if step.rule is None:
                step.op = f"{op.namespace}.{op._opname}"
        return parts if isinstance(site.result, list | tuple) else parts[0]

    def _add(self, op: str, arguments: Any, site: _Site, rule: Any = None) -> Step:
        step = Step(op, {}, site.place, rule or rules.own(op))
        view_of = arguments.get("x") if site.shares_memory else None
        self._symbols.bind(step, site.result)
        if step.rule is not None and rules.takes(step.rule, "result_shape"):
            shapes = tree_map_only(torch.Tensor, lambda tensor: list(tensor.shape), site.result)
            arguments = {**arguments, "result_shape": shapes}
        step.arguments = tree_map(self._argument, arguments)
        if isinstance(site.result, torch.Tensor):
            step.dtype, step.shape = dtype_of(site.result), self._symbols.shape(site.result)
        elif isinstance(site.result, list | tuple):
            step.shape = [
                self._symbols.shape(x) for x in site.result if isinstance(x, torch.Tensor)
            ]
        self._results[step] = site.result
        self._aliases.add(step, view_of)
        return step

    def _argument(self, value: Any) -> Any:
        if isinstance(value, Step):
            return self._aliases.read(value)
        return self._symbols.size(value) if isinstance(value, SYMBOLIC) else value

    def _write(self, tensor: Step, value: Step, place: Place) -> None:
        root = self._aliases.root(tensor)
        if root in self._state:
            if not self._state[root].endswith("num_batches_tracked"):
                self.problems.append((f"a change to {self._state[root]!r} in forward", place))
        elif root in self._outside and root.dtype == "float32":
            self.problems.append(("a change in place that no_grad hides from the gradient", place))
        self._aliases.write(tensor, self._aliases.read(value), place)
