"""Graphs: what a model computes. The methods of the ops, in `ops`, are generated."""

from .custom import CustomOps
from .networks import Networks
from .ops import Ops
from .value import Value

__all__ = ["Graph", "Value"]


class Graph(Ops, Networks, CustomOps):
    """A network, built by calling a method for each op and then handed to `Model`.

    Shapes and dtypes are checked as each op is added. Operands broadcast as in numpy, and dtypes
    are never promoted. Wherever an op takes a value, an array stands for a constant, and a number
    for a constant of the other operand's dtype. Every op takes `name=`, which labels it in errors
    and prefixes a layer's parameters.
    """

    __slots__ = ()
