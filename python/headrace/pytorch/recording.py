"""From an export to steps that all have a rule, if they can, and that change nothing in place."""

from __future__ import annotations

import functools
import operator
import re
from dataclasses import replace
from typing import Any

import sympy
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_map_only, tree_unflatten

from . import rules
from .signature import Signature
from .steps import Place, Problem, Program, Size, Step, dtype_of, is_users
from .tracing import Trace

_SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool
_FRAME = re.compile(r'File "(.*)", line (\d+)')


@functools.cache
def _decompositions() -> dict[Any, Any]:
    """PyTorch's own definitions of its ops in simpler ones."""
    return dict(torch.export.default_decompositions().materialize())


def _without_root(path: str) -> str:
    return path.removeprefix("module").removeprefix(".")


def _place_of(node: torch.fx.Node) -> Place:
    call, (path, _) = list(node.meta.get("nn_module_stack", {"": ("", "")}).items())[-1]
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    file, line = next((frame for frame in reversed(frames) if is_users(frame[0])), ("", 0))
    return Place(_without_root(path), call, file, int(line))


def _functional(op: Any) -> Any:
    """`add` for `add_`. Any other op is its own."""
    name = re.sub(r"^__i(and|or|xor)__$", r"__\1__", op._opname)
    packet = getattr(torch.ops.aten, name if name.endswith("__") else name.removesuffix("_"), None)
    return op if name == op._opname and name[-1] != "_" else getattr(packet, op._overloadname, op)


class Recorder:
    def __init__(self, trace: Trace, signature: Signature) -> None:
        self.problems: list[Problem] = list(trace.problems)
        # What the module's `if` statements found of the sizes, and where.
        self.conditions: dict[Any, Place] = {}
        self._steps: list[Step] = []
        self._names: dict[Any, Any] = {}  # Each export names its symbols in its own way.
        self._symbols: dict[str, tuple[Step, int | None]] = {}
        # A tensor is known by the step that first gave it. That of a view has a parent.
        self._contents: dict[Step, Step] = {}
        self._parents: dict[Step, Step] = {}
        self._views: dict[Step, list[Step]] = {}  # By their root.
        self._results: dict[Step, Any] = {}  # Fake tensors, or lists of them.
        self._state: dict[Step, str] = {}  # The module's own tensors, by name.
        self._tracked: set[Step] = set()  # Under no_grad, those from outside it.

        graph = trace.exported.graph_module
        given = self._leaves(trace.exported, signature)
        outputs = map(self._read, self._run(graph, given))
        self.program = Program(self._steps, dict(zip(trace.output_names, outputs, strict=True)))

    def _leaves(self, exported: Any, signature: Signature) -> list[Step]:
        leaves, inputs = [], iter(signature.shapes.items())
        nodes = exported.graph.find_nodes(op="placeholder")
        for node, spec in zip(nodes, exported.graph_signature.input_specs, strict=True):
            fake = node.meta["val"]
            if spec.target is None:
                name, axes = next(inputs)
                self._name_axes(name, axes, fake)
                leaves.append(self._add("input", {"name": name}, Place(), fake))
                continue
            tensor = exported.state_dict.get(spec.target, exported.constants.get(spec.target))
            leaves.append(self._add("tensor", {"tensor": tensor}, Place(), fake))
            if spec.target.startswith("module."):
                self._state[leaves[-1]] = _without_root(spec.target)
        self._note_conditions(nodes[-1].meta["val"].fake_mode.shape_env)
        return leaves

    def _name_axes(self, name: str, axes: list[int | str], fake: torch.Tensor) -> None:
        for label, extent in zip(axes, fake.shape, strict=True):
            if not isinstance(label, str):
                continue
            if isinstance(extent, int) or extent.node.expr.is_number:
                what = f"the axis {label!r} of {name!r}, which the module fixes at {int(extent)}"
                self.problems.append((what, Place()))
            elif extent.node.expr.is_Symbol:
                symbol = sympy.Symbol(label, integer=True, positive=True)
                self._names.setdefault(extent.node.expr, symbol)

    def _note_conditions(self, shapes: Any) -> None:
        """Those that PyTorch's own code asked about only chose how to lay out memory."""
        for guard in shapes.guards:
            frame = guard.sloc.framework_loc
            if is_users(getattr(frame, "filename", __file__)):
                condition = shapes.replace(guard.expr).xreplace(self._names)
                self.conditions[condition] = Place(file=frame.filename, line=frame.lineno)

    # ---- Graphs

    def _run(self, graph: Any, given: list[Any], place: Place | None = None) -> list[Any]:
        found = dict(zip(graph.graph.find_nodes(op="placeholder"), given, strict=True))

        def argument(node: torch.fx.Node) -> Any:
            return found[node] if node in found else node.meta.get("val")

        for node in graph.graph.nodes:
            args, kwargs = torch.fx.map_arg((node.args, node.kwargs), argument)
            result = node.meta.get("val")
            if node.op == "output":
                return list(tree_leaves(args))
            if node.op == "get_attr":
                found[node] = part = getattr(graph, node.target)
                if isinstance(part, torch.Tensor):
                    found[node] = self._add("tensor", {"tensor": part}, place or Place(), part)
            elif node.op == "call_function" and not self._is_known(result):
                found[node] = self._call(node.target, args, kwargs, place or _place_of(node), result)
        raise AssertionError("a graph ends in its output")

    def _is_known(self, result: Any) -> bool:
        """Whether it is a number that follows from the sizes so far."""
        if isinstance(result, _SYMBOLIC):
            return bool(result.node.expr.free_symbols <= self._names.keys())
        return isinstance(result, int | float)

    def _call(self, op: Any, args: Any, kwargs: Any, place: Place, result: Any) -> Any:
        if op is operator.getitem:
            if isinstance(args[0], list):
                return args[0][args[1]]
            return self._add("getitem", {"x": args[0], "index": args[1]}, place, result, True)
        if op is torch.ops.higher_order.wrap_with_autocast:
            return self._run(args[4], args[5:])
        if op is torch.ops.higher_order.wrap_with_set_grad_enabled:
            return self._run(args[1], args[2:]) if args[0] else self._run_detached(args, place)
        if not isinstance(op, torch._ops.OpOverload):
            name = f"torch.{op.__name__}"
            if op in (torch.ops.higher_order.cond, torch.ops.higher_order.while_loop):
                name = f"control flow that depends on data ({name})"
            return self._add(name, {"operands": self._tensors_in(args)}, place, result)

        named, written = {}, []
        for index, declared in enumerate(op._schema.arguments):
            given = kwargs.get(declared.name, declared.default_value)
            named[declared.name] = args[index] if index < len(args) else given
            if declared.alias_info is not None and declared.alias_info.is_write:
                written += self._tensors_in(named[declared.name])
        step = self._translate(op, named, args, kwargs, place, result)
        if torch.Tag.inplace_view in op.tags or not written:
            return step
        for target in written:
            self._write(target, self._read(step), place)
        return written[0]

    def _translate(
        self, op: Any, named: dict[str, Any], args: Any, kwargs: Any, place: Place, result: Any
    ) -> Any:
        name = op._opname if op._opname.endswith("__") else op._opname.removesuffix("_")
        functional = _functional(op)
        name = functional._opname if functional is not op else name
        if found := rules.find(op, name, named):
            aliases = op._schema.returns and op._schema.returns[0].alias_info is not None
            is_view = torch.Tag.inplace_view in op.tags or (aliases and not op._schema.is_mutable)
            return self._add(name, found[1], place, result, bool(is_view), found[0])
        if result is not None and not functional._schema.is_mutable:
            parts = self._decompose(functional, args, kwargs, place)
            if parts is not None:
                return parts if isinstance(result, list | tuple) else parts[0]
        operands = {"operands": self._tensors_in(named)}
        return self._add(f"{op.namespace}.{op._opname}", operands, place, result)

    def _decompose(self, op: Any, args: Any, kwargs: Any, place: Place) -> list[Any] | None:
        if op not in _decompositions():
            return None
        leaves, layout = tree_flatten((tuple(args), dict(kwargs)))
        slots = [i for i, leaf in enumerate(leaves) if isinstance(leaf, (Step, *_SYMBOLIC))]

        def definition(*operands: Any) -> Any:
            given = dict(zip(slots, operands, strict=True))
            filled = [given.get(index, leaf) for index, leaf in enumerate(leaves)]
            args, kwargs = tree_unflatten(filled, layout)
            return _decompositions()[op](*args, **kwargs)

        operands = [leaves[slot] for slot in slots]
        fakes = tree_map_only(Step, self._results.__getitem__, operands)
        try:
            with torch._dispatch.python.enable_python_dispatcher():
                graph = make_fx(definition, tracing_mode="symbolic", pre_dispatch=True)(*fakes)
        except Exception:  # Such as for sizes that depend on data. The op is then reported.
            return None
        if any(node.target is op for node in graph.graph.nodes):
            return None
        first = len(self._steps)
        parts = self._run(graph, operands, place)
        for step in self._steps[first:]:
            if step.rule is None:
                step.op = f"{op.namespace}.{op._opname}"
        return parts

    def _run_detached(self, args: Any, place: Place) -> list[Any]:
        outer, self._tracked = self._tracked, set(self._results)
        results = self._run(args[1], args[2:])
        self._tracked = outer

        def detach(step: Step) -> Step:
            return self._add("detach", {"x": step}, place, self._results[step], True)

        return list(tree_map_only(Step, detach, results))

    # ---- Steps

    def _add(
        self,
        op: str,
        arguments: dict[str, Any],
        place: Place,
        result: Any,
        may_alias: bool = False,
        rule: Any = None,
    ) -> Step:
        step = Step(op, {}, place, rule or rules.own(op))
        self._bind_symbols(step, result)
        if step.rule is not None and rules.takes(step.rule, "result_shape"):
            shapes = tree_map_only(torch.Tensor, lambda tensor: list(tensor.shape), result)
            arguments = {**arguments, "result_shape": shapes}
        step.arguments = tree_map(self._argument, arguments)
        step.shape = tree_map_only(torch.Tensor, self._describe, result)
        if isinstance(result, torch.Tensor):
            step.dtype = dtype_of(result)
        elif not isinstance(result, list | tuple):
            step.shape = ()
        self._steps.append(step)
        self._results[step] = result
        self._contents[step] = step
        if may_alias and self._shares_memory(result, self._results[arguments["x"]]):
            self._parents[step] = arguments["x"]
            self._views.setdefault(self._root(step), []).append(step)
        return step

    def _argument(self, value: Any) -> Any:
        if isinstance(value, Step):
            return self._read(value)
        if not isinstance(value, _SYMBOLIC):
            return value
        expression = value.node.expr.xreplace(self._names)
        if not expression.free_symbols:
            return value.node.pytype(expression)
        names = sorted(map(str, expression.free_symbols))
        return Size(expression, {name: self._symbols[name] for name in names})

    def _describe(self, tensor: torch.Tensor) -> tuple[int | str, ...]:
        extents = (n if isinstance(n, int) else n.node.expr for n in tensor.shape)
        named = [sympy.sympify(extent).xreplace(self._names) for extent in extents]
        return tuple(int(extent) if extent.is_number else str(extent) for extent in named)

    def _bind_symbols(self, step: Step, result: Any) -> None:
        """A size is read from the first tensor that has it."""
        sizes = enumerate(result.shape) if isinstance(result, torch.Tensor) else [(None, result)]
        for axis, size in sizes:
            if isinstance(size, _SYMBOLIC):
                for symbol in size.node.expr.free_symbols:
                    own = sympy.Symbol(f"#{len(self._names)}", **symbol.assumptions0)
                    self._symbols.setdefault(str(self._names.setdefault(symbol, own)), (step, axis))

    @staticmethod
    def _tensors_in(arguments: Any) -> list[Step]:
        return [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, Step)]

    # ---- Writes in place

    @staticmethod
    def _shares_memory(*results: Any) -> bool:
        own, source = ({t.untyped_storage() for t in tree_leaves(r) if t is not None} for r in results)
        return bool(own & source)

    def _root(self, tensor: Step) -> Step:
        while tensor in self._parents:
            tensor = self._parents[tensor]
        return tensor

    def _read(self, tensor: Step) -> Step:
        """A view is taken anew after a write to its memory."""
        if tensor not in self._contents:
            self._contents[tensor] = self._view(tensor, self._read(self._parents[tensor]))
        return self._contents[tensor]

    def _view(self, like: Step, x: Step, dtype: str | None = None) -> Step:
        dtype = like.dtype and (dtype or like.dtype)
        self._steps.append(replace(like, arguments={**like.arguments, "x": x}, dtype=dtype))
        return self._steps[-1]

    def _positions(self, tensor: Step, place: Place) -> Step:
        """Where each of a view's elements lies in its root: the same view of 0, 1, 2, ..."""
        if tensor in self._parents:
            return self._view(tensor, self._positions(self._parents[tensor], place), "int64")
        step = self._add("positions", {"x": tensor}, place, self._results[tensor])
        step.dtype = "int64"
        return step

    def _write(self, tensor: Step, value: Step, place: Place) -> None:
        root = self._root(tensor)
        if root in self._state:
            if not self._state[root].endswith("num_batches_tracked"):
                self.problems.append((f"a change to {self._state[root]!r} in forward", place))
        elif root in self._tracked and root.dtype == "float32":
            self.problems.append(("a change in place that no_grad hides from the gradient", place))
        whole = value
        if tensor is not root:
            positions = self._positions(tensor, place)
            whole = self._add("overwrite", {"x": root}, place, self._results[root])
            whole.arguments |= {"positions": positions, "values": value}
        for view in self._views.get(root, []):
            self._contents.pop(view, None)
        self._contents |= {root: whole, tensor: value}
