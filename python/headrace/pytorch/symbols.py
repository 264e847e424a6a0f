"""The symbols in which an export gives sizes, under names that are the same in every export."""

from __future__ import annotations

from typing import Any

import sympy
import torch

from .steps import Place, Size, Step, is_users

SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool


class Symbols:
    def __init__(self) -> None:
        self._names: dict[Any, Any] = {}
        self._sources: dict[str, tuple[Step, int | None]] = {}

    def name_axis(self, extent: Any, label: str) -> bool:
        """Whether the export has let that axis of an input vary."""
        expression = _expression(extent)
        if expression.is_Symbol:
            self._names.setdefault(expression, sympy.Symbol(label, integer=True, positive=True))
        return not expression.is_number

    def bind(self, step: Step, result: Any) -> None:
        """A size is read from the first tensor that has it. One that data decides is numbered."""
        sizes = enumerate(result.shape) if isinstance(result, torch.Tensor) else [(None, result)]
        for axis, size in sizes:
            if isinstance(size, SYMBOLIC) and (symbol := size.node.expr).is_Symbol:
                own = sympy.Symbol(f"#{len(self._names)}", **symbol.assumptions0)
                self._sources.setdefault(str(self._names.setdefault(symbol, own)), (step, axis))

    def gives(self, result: Any) -> bool:
        """Whether it is a number that follows from the sizes so far."""
        if isinstance(result, SYMBOLIC):
            return bool(result.node.expr.free_symbols <= self._names.keys())
        return isinstance(result, int | float)

    def size(self, number: Any) -> Any:
        """A Size, unless it turns out to be fixed."""
        expression = number.node.expr.xreplace(self._names)
        names = sorted(map(str, expression.free_symbols))
        if not names:
            return number.node.pytype(expression)
        return Size(expression, {name: self._sources.get(name) for name in names})

    def shape(self, tensor: torch.Tensor) -> tuple[int | str, ...]:
        extents = (_expression(extent).xreplace(self._names) for extent in tensor.shape)
        return tuple(int(extent) if extent.is_number else str(extent) for extent in extents)

    def conditions(self, shape_env: Any) -> dict[Any, Place]:
        """What the module's `if` statements found of the sizes. PyTorch's only choose strides."""
        found = {}
        for guard in shape_env.guards:
            frame = guard.sloc.framework_loc
            if is_users(getattr(frame, "filename", __file__)):
                found[guard.expr.xreplace(self._names)] = Place(
                    file=frame.filename, line=frame.lineno
                )
        return found


def is_degenerate(result: Any) -> bool:
    """Whether an extent that varies is 0 or 1 here. The tracer takes that to hold in every call."""
    extents = result.shape if isinstance(result, torch.Tensor) else ()
    varying = (n.node for n in extents if isinstance(n, torch.SymInt))
    return any(n.hint in (0, 1) and not n.expr.is_number for n in varying)


def _expression(extent: Any) -> Any:
    return sympy.Integer(extent) if isinstance(extent, int) else extent.node.expr
