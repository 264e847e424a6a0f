"""How each of PyTorch's ops is written in Headrace's. Importing a family registers its rules."""

from . import elementwise, layers, reductions, selection, shapes, sources, windows
from .base import find, only_passes_on, own, takes

__all__ = ["find", "only_passes_on", "own", "takes"]
__all__ += ["elementwise", "layers", "reductions", "selection", "shapes", "sources", "windows"]
