"""Arithmetic on sizes that differ from call to call. PyTorch gives them as sympy's expressions."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from ..graph import Value
from .rules.base import LayerGraph, UnsupportedError
from .rules.elementwise import floor_divide, remainder


def _folding(op: str) -> Callable[..., Value]:
    def fold(g: LayerGraph, *terms: Any) -> Any:
        return functools.reduce(lambda a, b: getattr(g, op)(*g.alike(a, b)), terms)

    return fold


def _in_floats(op: str, dtype: str = "float32") -> Callable[..., Value]:
    return lambda g, *terms: g.to(getattr(g, op)(*(g.to(x, "float32") for x in terms)), dtype)


# By the names of sympy's classes, and of those that PyTorch adds.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Add": _folding("add"),
    "Mul": _folding("mul"),
    "Max": _folding("maximum"),
    "Min": _folding("minimum"),
    "And": _folding("bitwise_and"),
    "Or": _folding("bitwise_or"),
    "Abs": lambda g, x: g.maximum(x, 0 - x),
    "Not": lambda g, x: ~x,
    "Equality": _folding("equal"),
    "Unequality": lambda g, a, b: ~g.equal(*g.alike(a, b)),
    "StrictLessThan": _folding("less"),
    "LessThan": _folding("less_equal"),
    "StrictGreaterThan": _folding("greater"),
    "GreaterThan": _folding("greater_equal"),
    **dict.fromkeys(["Pow", "PowByNatural"], _folding("pow")),
    **dict.fromkeys(["FloorDiv", "CleanDiv"], floor_divide),
    **dict.fromkeys(["Mod", "PythonMod"], remainder),
    **dict.fromkeys(["IntTrueDiv", "FloatTrueDiv"], _in_floats("div")),
    "FloatPow": _in_floats("pow"),
    **{f"OpaqueUnaryFn_{op}": _in_floats(op) for op in ("sqrt", "log", "exp")},
    "FloorToInt": _in_floats("floor", "int64"),
    "CeilToInt": _in_floats("ceil", "int64"),
    "RoundToInt": _in_floats("round", "int64"),
    "TruncToInt": lambda g, x: g.to(x, "int64"),
    "ToFloat": lambda g, x: g.to(x, "float32"),
}


def evaluate(g: LayerGraph, expression: Any, symbol: Callable[[str], Value]) -> Any:
    """A number, or a value without axes."""
    if expression.is_Symbol:
        return symbol(str(expression))
    if expression.is_number:
        return int(expression) if expression.is_Integer else float(expression)
    if (function := _FUNCTIONS.get(type(expression).__name__)) is None:
        raise UnsupportedError(f"the size {expression}")
    return function(g, *(evaluate(g, term, symbol) for term in expression.args))
