"""Where a feeder's rows come from."""

from .arrays import ArraySource, Sequences
from .callbacks import FillSource, IterableSource
from .ctf import CtfSource, Stream
from .source import Source

__all__ = [
    "ArraySource",
    "CtfSource",
    "FillSource",
    "IterableSource",
    "Sequences",
    "Source",
    "Stream",
]
