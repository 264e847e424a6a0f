"""Values: the edges of a graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, cast

import numpy as np

from .._arguments import DTYPES
from .._arrays import Array
from .._calls import get_struct
from .._library import CData, lib, to_str
from ..tensor import Tensor

if TYPE_CHECKING:
    from . import Graph
    from .builder import Builder

Operand: TypeAlias = "Value | float | np.generic | Array | Tensor"
Extent: TypeAlias = int | str | None


class ValueInfo(NamedTuple):
    """What is known of a value before it is computed."""

    name: str
    shape: tuple[Extent, ...]
    """For each axis its extent, else its name, else None."""
    dtype: np.dtype[Any]


def read_value_info(info: CData) -> ValueInfo:
    def extent(axis: int) -> Extent:
        if info.shape[axis] >= 0:
            return int(info.shape[axis])
        return to_str(info.axis_names[axis]) if info.axis_names[axis] else None

    name = to_str(info.name) if info.name else ""
    return ValueInfo(name, tuple(map(extent, range(info.rank))), DTYPES[info.dtype])


class Value:
    """An input, parameter, constant or result in one graph. Its operators add ops to that graph."""

    __slots__ = ("_graph", "_id")
    __array_ufunc__ = None  # Makes `array * value` call __rmul__ once, and not for each element.

    def __init__(self, graph: Builder, identifier: int) -> None:
        self._graph = graph
        self._id = identifier

    def _info(self) -> ValueInfo:
        handle = self._graph._handle
        return read_value_info(
            get_struct("hr_value_info", lib.hr_graph_value_info, handle, self._id)
        )

    @property
    def graph(self) -> Graph:
        """The graph that it belongs to."""
        return cast("Graph", self._graph)

    @property
    def name(self) -> str:
        """The name of the input, parameter or op that gives this value."""
        return self._info().name

    @property
    def shape(self) -> tuple[Extent, ...]:
        """For each axis its extent, else its name, else None."""
        return self._info().shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The element type."""
        return self._info().dtype

    def __repr__(self) -> str:
        name, shape, dtype = self._info()
        return f"Value({name!r}, shape={shape}, dtype={dtype})"

    def __neg__(self) -> Value:
        return self._graph._apply("neg", [self])

    def __abs__(self) -> Value:
        return self._graph._apply("abs", [self])

    def __add__(self, other: Operand) -> Value:
        return self._graph._apply("add", [self, other])

    def __radd__(self, other: Operand) -> Value:
        return self._graph._apply("add", [other, self])

    def __sub__(self, other: Operand) -> Value:
        return self._graph._apply("sub", [self, other])

    def __rsub__(self, other: Operand) -> Value:
        return self._graph._apply("sub", [other, self])

    def __mul__(self, other: Operand) -> Value:
        return self._graph._apply("mul", [self, other])

    def __rmul__(self, other: Operand) -> Value:
        return self._graph._apply("mul", [other, self])

    def __truediv__(self, other: Operand) -> Value:
        return self._graph._apply("div", [self, other])

    def __rtruediv__(self, other: Operand) -> Value:
        return self._graph._apply("div", [other, self])

    def __pow__(self, other: Operand) -> Value:
        return self._graph._apply("pow", [self, other])

    def __rpow__(self, other: Operand) -> Value:
        return self._graph._apply("pow", [other, self])

    def __matmul__(self, other: Operand) -> Value:
        return self._graph._apply("matmul", [self, other])

    def __rmatmul__(self, other: Operand) -> Value:
        return self._graph._apply("matmul", [other, self])
