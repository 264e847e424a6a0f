"""What a traced module is made of, between PyTorch's graph and Headrace's."""

from __future__ import annotations

import linecache
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves

from ..errors import InvalidArgumentError

_LIBRARIES = Path(torch.__file__).parent, Path(__file__).parent


def is_users(file: str) -> bool:
    generated = file.startswith("<eval_with_key>")
    return not generated and not any(Path(file).is_relative_to(library) for library in _LIBRARIES)


@dataclass(frozen=True)
class Place:
    """Where something happens in the module."""

    module: str = ""
    """Its path, as in `named_modules`."""
    call: str = ""
    """Tells apart the calls of a module that is called more than once."""
    file: str = ""
    line: int = 0

    def __str__(self) -> str:
        module = f"in {self.module!r}" if self.module else "in the module itself"
        code = linecache.getline(self.file, self.line).strip()
        source = f", at {self.file}:{self.line}" if self.file else ""
        return module + source + (f": {code}" if code else "")


@dataclass(eq=False)
class Step:
    """One op, which changes none of its arguments."""

    op: str
    """ATen's name for it, such as "conv2d"."""
    arguments: dict[str, Any]
    """By the rule's names for them. A tensor is the step that gives it."""
    place: Place
    rule: Any = None
    """None if there is none for the op."""
    dtype: str = ""
    """Headrace's for the result, unless that is a list."""
    shape: Any = ()
    """The result's, with a text for each extent that varies. A list has one for each tensor."""

    def sources(self) -> list[Step]:
        return [leaf for leaf in tree_leaves(self.arguments) if isinstance(leaf, Step)]


class Size(NamedTuple):
    """A number that differs from call to call, such as `2 * batch`."""

    expression: Any
    """Of sympy."""
    symbols: dict[str, tuple[Step, int | None] | None]
    """Each is the extent of an axis of a step's result or, without an axis, that result itself."""


@dataclass
class Program:
    steps: list[Step]
    outputs: dict[str, Step]

    def pruned(self) -> Program:
        needed = set(self.outputs.values())
        for step in reversed(self.steps):
            if step in needed:
                needed.update(step.sources())
        return Program([step for step in self.steps if step in needed], self.outputs)


Problem = tuple[str, Place]


def refusal(module: torch.nn.Module, problems: Iterable[Problem]) -> InvalidArgumentError:
    """It has one line for each op and source line, which names all the modules that run it."""
    places: dict[tuple[str, str, int], list[Place]] = {}
    for what, place in problems:
        places.setdefault((what, place.file, place.line), []).append(place)
    lines = [f"\n  {what}, {_where(found)}" for (what, _, _), found in places.items()]
    return InvalidArgumentError(f"cannot convert this {type(module).__name__}:{''.join(lines)}")


def _where(places: Sequence[Place]) -> str:
    _, *others = dict.fromkeys(place.module for place in places)
    return str(places[0]) + (f"\n    and in {', '.join(map(repr, others))}" if others else "")


def dtype_of(tensor: torch.Tensor) -> str:
    """Floats of any width become float32, and narrow integers int32."""
    if tensor.is_floating_point():
        return "float32"
    name = str(tensor.dtype).removeprefix("torch.")
    return "int32" if name in ("int8", "int16") else name
