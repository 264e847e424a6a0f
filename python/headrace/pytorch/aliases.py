"""Writes in place, as steps that give new tensors.

A tensor is known by the step that first gave it. A write changes what it holds, and also what every
other view of the same memory holds.
"""

from __future__ import annotations

from dataclasses import replace

from . import rules
from .steps import Place, Step


class Aliases:
    def __init__(self, steps: list[Step]) -> None:
        self._steps = steps  # It appends to them.
        self._contents: dict[Step, Step] = {}  # Without the views that a write has outdated.
        self._parents: dict[Step, Step] = {}  # Of views.
        self._views: dict[Step, list[Step]] = {}  # By their root.

    def add(self, tensor: Step, view_of: Step | None) -> None:
        self._steps.append(tensor)
        self._contents[tensor] = tensor
        if view_of is not None:
            self._parents[tensor] = view_of
            self._views.setdefault(self.root(tensor), []).append(tensor)

    def root(self, tensor: Step) -> Step:
        while tensor in self._parents:
            tensor = self._parents[tensor]
        return tensor

    def read(self, tensor: Step) -> Step:
        if tensor not in self._contents:
            self._contents[tensor] = self._view(tensor, self.read(self._parents[tensor]))
        return self._contents[tensor]

    def write(self, tensor: Step, value: Step, place: Place) -> None:
        """If nothing reads the root or another view afterwards, the steps for that are pruned."""
        root, base, whole = self.root(tensor), tensor, value
        while base is not root and base.op != "detach":  # A detached tensor has its own gradient.
            base = self._parents[base]
        if tensor is not base:
            positions = self._positions(tensor, base, place)
            whole = self._on("overwrite", base, place, positions=positions, values=value)
        if base is not root:
            what = "a change in place that detach hides from the gradient"  # No rule has this name.
            self._contents[root] = self._on(what, root, place)
        for view in self._views.get(root, []):
            self._contents.pop(view, None)
        self._contents |= {base: whole, tensor: value}

    def _positions(self, tensor: Step, base: Step, place: Place) -> Step:
        """Where each of a view's elements lies in `base`: the same view of 0, 1, 2, ..."""
        if tensor is base:
            step = self._on("positions", base, place)
        else:
            step = self._view(tensor, self._positions(self._parents[tensor], base, place))
        step.dtype = step.dtype and "int64"
        return step

    def _view(self, like: Step, x: Step) -> Step:
        self._steps.append(replace(like, arguments={**like.arguments, "x": x}))
        return self._steps[-1]

    def _on(self, op: str, x: Step, place: Place, **others: Step) -> Step:
        arguments = {"x": self.read(x), **others}
        self._steps.append(Step(op, arguments, place, rules.own(op), x.dtype, x.shape))
        return self._steps[-1]
