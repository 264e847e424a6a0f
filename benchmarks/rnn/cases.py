"""The shapes that are measured, and the arrays that every contender is given."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

GATES = {"lstm": 4, "gru": 3}
STATES = {"lstm": ("h", "c"), "gru": ("h",)}

# (batch, steps, width), where width is both the input's and the hidden size.
STANDARD = [
    *[(64, steps, 500) for steps in range(15, 51, 5)],
    *[(batch, 25, width) for width in (512, 1024, 2048, 4096) for batch in (16, 32, 64, 128)],
    (1, 100, 256),
    (1, 1, 256),
]
# Small, odd and narrow ones, to show tuning that suits the standard shapes alone.
OTHERS = [(4, 50, 128), (7, 33, 333), (32, 100, 64), (1, 30, 650)]
QUICK_WIDTH = 1024


@dataclass(frozen=True)
class Case:
    cell: str
    batch: int
    steps: int
    width: int

    def __str__(self) -> str:
        return f"{self.cell} {self.batch}x{self.steps}x{self.width}"

    @property
    def standard(self) -> bool:
        return (self.batch, self.steps, self.width) in STANDARD

    @property
    def states(self) -> tuple[str, ...]:
        return STATES[self.cell]

    @property
    def forward_flops(self) -> int:
        """Of the two matrix products. The backward pass has twice as many."""
        return 4 * self.batch * self.steps * GATES[self.cell] * self.width**2


class Problem:
    """A case's arrays. Sequences are batch-first, and weights have PyTorch's names and layout.

    There is an initial state, as without one the first step's recurrent product could be skipped.
    """

    def __init__(self, case: Case) -> None:
        rng = np.random.default_rng([case.batch, case.steps, case.width])

        def uniform(*shape: int, bound: float = 1) -> np.ndarray:
            return (2 * rng.random(shape, np.float32) - 1) * np.float32(bound)

        rows, bound = GATES[case.cell] * case.width, case.width**-0.5
        self.case = case
        self.x = uniform(case.batch, case.steps, case.width)
        self.dy = uniform(case.batch, case.steps, case.width)
        self.state = {f"{name}0": uniform(1, case.batch, case.width) for name in case.states}
        self.weights = {
            "weight_ih_l0": uniform(rows, case.width, bound=bound),
            "weight_hh_l0": uniform(rows, case.width, bound=bound),
            "bias_ih_l0": uniform(rows, bound=bound),
            "bias_hh_l0": uniform(rows, bound=bound),
        }


class Entrant(NamedTuple):
    """`call` is timed. `read` puts what it gave in a Problem's names and layouts, for comparing."""

    call: Callable[[], Any]
    read: Callable[[Any], Mapping[str, Any]]
    setting: Callable[[], AbstractContextManager[None]] = nullcontext  # Entered around the calls.


def is_selected(name: str) -> bool:
    return re.search(os.environ.get("HEADRACE_RNN_FILTER", ""), name) is not None


def cases_of_set() -> list[Case]:
    chosen = os.environ.get("HEADRACE_RNN_SET", "quick")
    if chosen not in ("quick", "full"):
        raise ValueError(f"HEADRACE_RNN_SET must be 'quick' or 'full', not {chosen!r}")
    cases = (Case(cell, *shape) for cell in GATES for shape in STANDARD + OTHERS)
    return [c for c in cases if chosen == "full" or c.width <= QUICK_WIDTH]
