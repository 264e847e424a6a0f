"""PyTorch modules as models, and their weights back. PyTorch is imported only by a conversion.

A conversion has four stages: `tracing` exports a copy of the module for training and for
evaluation, `recording` turns each export into plain steps, `modes` merges the two, and `building`
adds each step to a graph by one of the `rules`.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from .. import _arguments as arguments
from ..errors import ShapeError, UnknownNameError
from ..model import IncompatibleKeys, Model

if TYPE_CHECKING:
    import torch


def from_torch(
    module: torch.nn.Module,
    examples: Mapping[str, object],
    dynamic: Mapping[str, Mapping[int, str]] | None = None,
    device: str = "cpu",
    seed: int = 0,
    precision: str = "float32",
) -> Model:
    """Converts a PyTorch module to a model that computes and trains alike, with copied weights.

    If `forward` returns one tensor, the model's output is named "output". The elements of a tuple
    become "output_0", "output_1" and so on, and those of a mapping keep their keys. One
    `InvalidArgumentError` lists everything that cannot be converted.

    Args:
        module: The module. It is not changed, and may be in training or evaluation mode.
        examples: Example arguments for `forward`, in order. Their keys name the model's inputs.
        dynamic: For each input, names for the axes that may differ from call to call, as in `{"x":
            {0: "batch"}}`.
        device: Where the model computes.
        seed: The seed of dropout's masks.
        precision: As for `Model`.
    """
    _require_module(module)
    from .building import convert

    graph = convert(module, examples, {} if dynamic is None else dynamic)
    return Model(graph, device, seed, precision)


def to_torch(
    model: Model, module: torch.nn.Module, strict: bool = True, *, prefix: str = ""
) -> IncompatibleKeys:
    """Copies the model's weights into those of `module` that have the same names.

    If it fails, the module has not changed.

    Args:
        model: The model to copy from.
        module: The module to copy to.
        strict: Whether the model must have all of the module's parameters and running statistics.
            It may always have more, such as a new head.
        prefix: The text that the model has before each name, as after `Graph.include` with a
            prefix.
    """
    arguments.instance(model, Model, "model")
    arguments.instance(prefix, str, "prefix")
    torch = _require_module(module)
    values = model.parameters()
    # By each tensor's identity, as tied ones have several names and a model has just one of them.
    names: dict[Any, list[str]] = {}
    for name, tensor in module.state_dict(keep_vars=True).items():
        if isinstance(tensor, torch.Tensor) and tensor.is_floating_point():
            names.setdefault(tensor, []).append(prefix + name)
    missing, copies = [], []
    for tensor, aliases in names.items():
        name = next((alias for alias in aliases if alias in values), None)
        if name is not None:
            if values[name].shape != tensor.shape:
                shapes = f"{values[name].shape} in the model, but {tuple(tensor.shape)}"
                raise ShapeError(f"{name!r} has shape {shapes} in the module")
            copies.append((tensor, torch.tensor(values.pop(name).numpy())))
        elif isinstance(tensor, torch.nn.Parameter) or aliases[0].endswith(_STATISTICS):
            missing.append(aliases[0])
    if missing and arguments.flag(strict, "strict"):
        raise UnknownNameError(
            f"the model lacks {len(missing)} of the module's weights: {_some(missing)}. Its other "
            f"ones are: {_some(list(values))}. Give prefix= if they only differ by one, or "
            "strict=False to copy the rest"
        )
    with torch.no_grad():
        for tensor, value in copies:
            tensor.copy_(value)
    return IncompatibleKeys(missing, list(values))


_STATISTICS = ("running_mean", "running_var")
_MOST_LISTED = 8


def _some(names: list[str]) -> str:
    listed = ", ".join(map(repr, names[:_MOST_LISTED])) or "none"
    return listed + (", ..." if len(names) > _MOST_LISTED else "")


def _require_module(module: object) -> Any:
    """Gives PyTorch, which whoever has a module has imported."""
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(module, torch.nn.Module):
        raise arguments.wrong_type("module", "a torch.nn.Module", module)
    return torch
