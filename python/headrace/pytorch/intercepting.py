"""Sees each call of a PyTorch function first, to mend or refuse what the tracer gets wrong."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn
from torch.fx.experimental.symbolic_shapes import guard_or_false, statically_known_true
from torch.utils._pytree import tree_any_only

from .rules.base import UnsupportedError
from .stand_ins import Padded


class Interceptor(torch.overrides.TorchFunctionMode):
    def __init__(self, original: nn.Module) -> None:
        super().__init__()
        self._originals = {*original.parameters(), *original.buffers()}
        self._draw: Any = None
        self._never: Any = None

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if torch.compiler.is_dynamo_compiling():  # Within torch.cond, which is refused later.
            return function(*args, **(kwargs or {}))
        if tree_any_only(Tensor, self._originals.__contains__, (args, kwargs)):
            raise UnsupportedError("a weight that is reached through a global, and not `self`")
        if function is Tensor.register_hook:
            raise UnsupportedError("a hook on a gradient")
        if torch.is_inference_mode_enabled():
            raise UnsupportedError("torch.inference_mode, for which torch.no_grad will do")
        if function is torch._pack_padded_sequence:
            return Padded.pack(*args)
        if function in (Tensor.__getitem__, Tensor.__setitem__):
            args = *_sliced(*args[:2]), *args[2:]
        # Many transformers have `if torch.rand([]) < layerdrop`, with a rate of 0.
        if function is Tensor.__bool__ and args[0] is self._never:
            return False
        result = function(*args, **(kwargs or {}))
        if function is torch.rand:
            self._draw = result
        elif function is Tensor.lt and args[0] is self._draw and args[1:] in [(0,)]:
            self._never = result
        return result


def _axes_indexed(part: Any) -> int:
    if isinstance(part, Tensor) and part.dtype == torch.bool:
        return int(part.ndim)
    return 0 if part is None or part is ... or isinstance(part, bool) else 1


def _sliced(x: Tensor, index: Any) -> tuple[Tensor, Any]:
    """Takes the slices whose bounds may or may not lie within x, and gives the rest of the index.

    The tracer would take `x[:4]` to have 4 rows always, or as many as x, as it has in the example.
    """
    parts = list(index) if isinstance(index, tuple) else [index]
    spare, axis = x.ndim - sum(map(_axes_indexed, parts)), 0
    for i, part in enumerate(parts):
        if isinstance(part, slice) and spare >= 0:
            start, stop = (_clamp(bound, x.shape[axis]) for bound in (part.start, part.stop))
            if start is not part.start or stop is not part.stop:
                x = torch.ops.aten.slice(x, axis, start, stop, part.step or 1)
                parts[i] = slice(None)
                index = tuple(parts)
        axis += spare if part is ... else _axes_indexed(part)
    return x, index


def _clamp(bound: Any, extent: Any) -> Any:
    is_fixed = isinstance(bound, int) and isinstance(extent, int)
    if is_fixed or not isinstance(bound, int | torch.SymInt):
        return bound
    if guard_or_false(bound < 0) and not statically_known_true(-bound <= extent):
        return torch.sym_max(extent + bound, 0)
    return bound if statically_known_true(bound <= extent) else torch.sym_min(bound, extent)
