"""How time and memory grow with the number of steps."""

from collections.abc import Callable, Iterator

import headrace as hr
from benchmarks.harness import Result, race, timed
from benchmarks.rnn import ours
from benchmarks.rnn.cases import Case, Entrant, Problem

BATCH, WIDTH = 16, 256
STEPS = (100, 200, 400, 800)
FACTOR = STEPS[-1] // STEPS[0]
SLACK = 1.25  # For caches that the longer run outgrows, and the allocator's size classes.
MIB = 2**20


def _held_bytes() -> int:
    stats = hr.memory_stats()
    return stats.bytes_in_use + stats.bytes_cached


def _working_bytes(entrant: Entrant) -> int:
    """What a first call takes from the allocator, other than the results that it gives."""
    hr.empty_cache()
    before = _held_bytes()
    results = entrant.call()
    with_results = _held_bytes()
    in_use = hr.memory_stats().bytes_in_use
    del results
    return with_results - before - (in_use - hr.memory_stats().bytes_in_use)


def _measure(
    cell: str, mode: str, enter: Callable[[Problem], Entrant], memory_factor: int
) -> Iterator[Result]:
    name = f"{cell} {BATCH}xTx{WIDTH} {mode}"
    entrants = {steps: enter(Problem(Case(cell, BATCH, steps, WIDTH))) for steps in STEPS}
    memory = {steps: _working_bytes(entrant) for steps, entrant in entrants.items()}
    rates = race({str(n): timed(entrant.call) for n, entrant in entrants.items()}, rounds=3)
    for steps in STEPS:
        yield Result(f"{name}, time at T = {steps}", 1000 / rates[str(steps)].median, "ms")
    for steps in STEPS:
        yield Result(f"{name}, working memory at T = {steps}", memory[steps] / MIB, "MiB")
    slowdown = rates[str(STEPS[0])] / rates[str(STEPS[-1])]
    yield Result(f"{name}, time for {FACTOR} T / T", slowdown, "x", at_most=SLACK * FACTOR)
    growth = memory[STEPS[-1]] / memory[STEPS[0]]
    yield Result(f"{name}, memory for {FACTOR} T / T", growth, "x", at_most=SLACK * memory_factor)


def measure(cell: str) -> Iterator[Result]:
    yield from _measure(cell, "forward", lambda problem: ours.forward(problem, "fused"), 1)
    yield from _measure(cell, "training", ours.training, FACTOR)
