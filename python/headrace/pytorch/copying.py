"""The copy of a module that is traced in its stead, and what a copy would silently lose."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from types import CellType, FunctionType
from typing import Any

import torch
from torch import nn
from torch.utils._pytree import tree_any_only, tree_map_only

from .stand_ins import substitute_layers
from .steps import Place, Problem, refusal


def working_copy(module: nn.Module) -> nn.Module:
    # deepcopy refuses a tensor with a history, such as the weight that weight_norm last computed.
    memo = {
        id(value): value.detach()
        for layer in module.modules()
        for value in vars(layer).values()
        if isinstance(value, torch.Tensor) and not value.is_leaf
    }
    try:
        twin = copy.deepcopy(module, memo).to("cpu").float()
    except Exception as error:
        raise refusal(module, [(f"it cannot be copied: {error}", Place())]) from error
    for layer in twin.modules():
        for name, value in vars(layer).items():
            if tree_any_only(FunctionType, bool, value):
                vars(layer)[name] = tree_map_only(FunctionType, lambda f: _rebound(f, memo), value)
    substitute_layers(twin)
    return twin


def _rebound(function: FunctionType, copies: dict[int, Any]) -> FunctionType:
    """deepcopy leaves functions alone, so a lambda or a hook would see the original `self`."""

    def follow(cell: CellType) -> CellType:
        with contextlib.suppress(KeyError, ValueError):  # Not part of the module, or still unset.
            return CellType(copies[id(cell.cell_contents)])
        return cell

    closure = tuple(map(follow, function.__closure__ or ()))
    defaults = tuple(copies.get(id(value), value) for value in function.__defaults__ or ())
    twin = FunctionType(function.__code__, function.__globals__, None, defaults, closure)
    twin.__kwdefaults__, twin.__dict__ = function.__kwdefaults__, function.__dict__
    return twin


def lost_in_a_copy(module: nn.Module) -> Iterator[Problem]:
    owners: dict[int, str] = {}
    for name, parameter in module.named_parameters():
        if not parameter.requires_grad or parameter.numel() == 0:
            continue
        place = Place(name.rpartition(".")[0])
        if parameter._backward_hooks or parameter._post_accumulate_grad_hooks:
            yield f"a hook on the gradient of {name!r}", place
        if (owner := owners.setdefault(parameter.data_ptr(), name)) != name:
            yield f"{name!r}, which shares memory with {owner!r} but is another parameter", place
