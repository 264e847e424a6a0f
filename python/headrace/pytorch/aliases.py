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
        root, whole = self.root(tensor), value
        if tensor is not root:
            positions = self._positions(tensor, place)
            whole = self._on_root("overwrite", root, place, positions=positions, values=value)
        for view in self._views.get(root, []):
            self._contents.pop(view, None)
        self._contents |= {root: whole, tensor: value}

    def _positions(self, tensor: Step, place: Place) -> Step:
        """Where each of a view's elements lies in its root: the same view of 0, 1, 2, ..."""
        if tensor in self._parents:
            step = self._view(tensor, self._positions(self._parents[tensor], place))
        else:
            step = self._on_root("positions", tensor, place)
        step.dtype = step.dtype and "int64"
        return step

    def _view(self, like: Step, x: Step) -> Step:
        self._steps.append(replace(like, arguments={**like.arguments, "x": x}))
        return self._steps[-1]

    def _on_root(self, op: str, root: Step, place: Place, **others: Step) -> Step:
        arguments = {"x": self.read(root), **others}
        self._steps.append(Step(op, arguments, place, rules.own(op), root.dtype, root.shape))
        return self._steps[-1]
