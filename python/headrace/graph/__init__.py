"""Graphs: what a model computes. Each family of ops has a module here."""

from .activations import Activations
from .arithmetic import Arithmetic
from .attention import Attention
from .convolution import Convolution
from .layers import Layers
from .losses import Losses
from .networks import Networks
from .pooling import Pooling
from .recurrent import Recurrent
from .reductions import Reductions
from .shapes import Shapes
from .value import Value, ValueInfo

__all__ = ["Graph", "Value", "ValueInfo"]


class Graph(
    Activations,
    Arithmetic,
    Attention,
    Convolution,
    Layers,
    Losses,
    Networks,
    Pooling,
    Recurrent,
    Reductions,
    Shapes,
):
    """A network, built by calling a method for each op and then handed to `Model`.

    Shapes and dtypes are checked as each op is added. Wherever an op takes a value, an array
    stands for a constant, and a number for a constant of the other operand's dtype. Every op takes
    `name=`, which labels it in errors and prefixes a layer's parameters.
    """

    __slots__ = ()
