"""Values: the edges of a graph."""

from __future__ import annotations

import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np

from .._arrays import Array
from .._calls import Native, get_struct
from .._library import lib
from ..errors import ArgumentTypeError
from ..tensor import Tensor
from ..value_info import Extent, ValueInfo, read_value_info

if TYPE_CHECKING:  # A value's graph gives values, so the two types can only name each other.
    from . import Graph

Operand: TypeAlias = "Value | float | np.generic | Array | Tensor"


class Value:
    """An input, parameter, constant or result in one graph. Its operators add ops to that graph.

    It is indexed as a numpy array is, as in `x[:, -1]`. Comparisons give bool values, as in
    `tokens != 0`, which `&`, `|`, `^` and `~` combine. As a key or in a list, a value is equal only
    to itself.
    """

    __slots__ = ("_graph", "_id")
    __array_ufunc__ = None  # Makes `array * value` call __rmul__ once, and not for each element.
    __iter__ = None  # Python would otherwise index 0, 1, ..., which never ends on a named axis.

    def __init__(self, graph: Native, identifier: int) -> None:
        self._graph = cast("Graph", graph)
        self._id = identifier

    def _info(self) -> ValueInfo:
        handle = self._graph._handle
        return read_value_info(
            get_struct("hr_value_info", lib.hr_graph_value_info, handle, self._id)
        )

    @property
    def graph(self) -> Graph:
        """The graph that the value belongs to."""
        return self._graph

    @property
    def name(self) -> str:
        """The name of the input, parameter or op that gives this value.

        To ask a model for a layer's second result, use `"<name>[1]"`, and so on.
        """
        return self._info().name

    @property
    def shape(self) -> tuple[Extent, ...]:
        """For each axis: its size if that is fixed, or else its name, or None if it has no name."""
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

    def __getitem__(self, key: object) -> Value:
        return self._graph._index(self, key)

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

    def _mask(self, op: str, *operands: Operand) -> Value:
        return _Mask(self._graph, self._graph._apply(op, operands)._id)

    def __invert__(self) -> Value:
        return self._mask("bitwise_not", self)

    def __and__(self, other: Operand) -> Value:
        return self._mask("bitwise_and", self, other)

    def __rand__(self, other: Operand) -> Value:
        return self._mask("bitwise_and", other, self)

    def __or__(self, other: Operand) -> Value:
        return self._mask("bitwise_or", self, other)

    def __ror__(self, other: Operand) -> Value:
        return self._mask("bitwise_or", other, self)

    def __xor__(self, other: Operand) -> Value:
        return self._mask("bitwise_xor", self, other)

    def __rxor__(self, other: Operand) -> Value:
        return self._mask("bitwise_xor", other, self)

    def __lt__(self, other: Operand) -> Value:
        return self._mask("less", self, other)

    def __le__(self, other: Operand) -> Value:
        return self._mask("less_equal", self, other)

    def __gt__(self, other: Operand) -> Value:
        return self._mask("greater", self, other)

    def __ge__(self, other: Operand) -> Value:
        return self._mask("greater_equal", self, other)

    def __eq__(self, other: object) -> Value:  # type: ignore[override]
        if not isinstance(other, _COMPARABLE):
            return NotImplemented
        return _Equality(self, other, negated=False)

    def __ne__(self, other: object) -> Value:  # type: ignore[override]
        if not isinstance(other, _COMPARABLE):
            return NotImplemented
        return _Equality(self, other, negated=True)

    __hash__ = object.__hash__


_COMPARABLE = (Value, int, float, np.number, np.bool_, np.ndarray, Tensor, list, tuple)
_ADVICE = "a value's elements are not known until a model runs; choose by them with Graph.where"


class _Mask(Value):
    """The result of `<`, `<=`, `>`, `>=`, or of `&`, `|`, `^` or `~`."""

    __slots__ = ()

    def __bool__(self) -> bool:
        raise ArgumentTypeError(f"a comparison is neither true nor false: {_ADVICE}")


class _Equality(Value):
    """The result of `==` or `!=`.

    Python also makes these to search a list, and then asks only for their truth, which is whether
    both sides are one object. So the ops are added on first use: a search never changes the graph,
    and never fails on shapes or dtypes.
    """

    def __init__(self, value: Value, other: Any, negated: bool) -> None:
        self._graph = value._graph
        self._value = value
        self._other = other
        if isinstance(other, np.ndarray | Tensor | list):  # The caller may refill it before then.
            self._other = other.copy() if isinstance(other, list) else np.array(other)
        self._negated = negated

    @cached_property
    def _id(self) -> int:  # type: ignore[override]
        graph = self.graph
        equal = graph.equal(self._value, self._other)
        return (graph.equal(graph.cast(equal, "int32"), 0) if self._negated else equal)._id

    def __bool__(self) -> bool:
        # `if x == 0` cannot be told from `x in [0, x]`, which has to work, so this cannot raise.
        if not isinstance(self._other, Value):
            message = f"the truth of == and != only tells whether two objects are one: {_ADVICE}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return (self._value is self._other) != self._negated
