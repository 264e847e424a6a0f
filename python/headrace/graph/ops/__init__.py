# Generated from the op registry, core/graph/ops, by `make ops`. Do not edit.
"""A method for each op, in a module for each topic."""

from .activations import Activations
from .arithmetic import Arithmetic
from .augmentation import Augmentation
from .control import Control
from .convolution import Convolution
from .images import Images
from .losses import Losses
from .noise import Noise
from .normalization import Normalization
from .pooling import Pooling
from .products import Products
from .reductions import Reductions
from .selection import Selection
from .sequences import Sequences
from .shapes import Shapes
from .signals import Signals


class Ops(
    Activations,
    Arithmetic,
    Augmentation,
    Control,
    Convolution,
    Images,
    Losses,
    Noise,
    Normalization,
    Pooling,
    Products,
    Reductions,
    Selection,
    Sequences,
    Shapes,
    Signals,
):
    __slots__ = ()
