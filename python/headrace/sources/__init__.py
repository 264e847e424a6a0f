"""Where a feeder's rows come from."""

from .arrays import ArraySource, Sequences
from .callbacks import FillSource, IndexedSource, IterableSource
from .ctf import CtfSource, Stream
from .frames import FrameSource
from .images import ImageFolderSource
from .source import Source, Subset
from .windows import WindowSource

__all__ = [
    "ArraySource",
    "CtfSource",
    "FillSource",
    "FrameSource",
    "ImageFolderSource",
    "IndexedSource",
    "IterableSource",
    "Sequences",
    "Source",
    "Stream",
    "Subset",
    "WindowSource",
]
