"""How things are measured. A suite checks that its contenders agree, races them and yields results.

check_agreement("product", ours(), theirs())
rates = race({"headrace": timed(ours, work=flops), "torch": timed(theirs, work=flops)})
yield Result("product / PyTorch's", rates["headrace"] / rates["torch"], "x", at_least=1)
"""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

# Runs for one round, and returns how much work it did in a second.
Contender = Callable[[], float]

# In which a process has to use next to no processor time to count as idle.
IDLE_SECONDS = 0.01


@dataclass(frozen=True)
class Samples:
    """One figure for each round of a race."""

    values: tuple[float, ...]

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def quartiles(self) -> tuple[float, float]:
        low, high = np.quantile(self.values, [0.25, 0.75])
        return float(low), float(high)

    def __truediv__(self, other: "Samples | float") -> "Samples":
        """Divides round by round, so that the machine's slow spells cancel."""
        divisors = other.values if isinstance(other, Samples) else (other,) * len(self.values)
        return Samples(tuple(a / b for a, b in zip(self.values, divisors, strict=True)))


@dataclass(frozen=True)
class Result:
    """A row of the table. With the unit "%", the value and the target are given as fractions."""

    name: str
    value: Samples | float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    @property
    def samples(self) -> Samples:
        return self.value if isinstance(self.value, Samples) else Samples((float(self.value),))

    @property
    def met(self) -> bool | None:
        """None if there is no target."""
        if self.at_least is None and self.at_most is None:
            return None
        median = self.samples.median
        return (self.at_least is None or median >= self.at_least) and (
            self.at_most is None or median <= self.at_most
        )


class UnavailableError(Exception):
    """Raised by a suite that cannot run on this machine; the message says why."""


def timed(call: Callable[[], object], work: float = 1, seconds: float = 0.05) -> Contender:
    """A contender that repeats `call`, which does `work` each time, for at least `seconds`."""

    def contender() -> float:
        calls, start = 0, time.perf_counter()
        while True:
            call()
            calls += 1
            if (elapsed := time.perf_counter() - start) >= seconds:
                return work * calls / elapsed

    return contender


def milliseconds(rates: Samples) -> Samples:
    """Of one call, from calls a second."""
    return Samples(tuple(1000 / rate for rate in rates.values))


def wait_until_idle() -> None:
    """Until every pool has stopped spinning, which takes ONNX Runtime's tens of milliseconds."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(IDLE_SECONDS)
        if time.process_time() - used < IDLE_SECONDS / 10:
            return


def race(
    contenders: Mapping[str, Contender], rounds: int = 11, warm_up: bool = True
) -> dict[str, Samples]:
    """Runs the contenders in turns. Each round starts with another, so none is favoured."""
    names = list(contenders)
    rates: dict[str, list[float]] = {name: [] for name in names}
    if warm_up:
        for contender in contenders.values():
            contender()
    for first in range(rounds):
        for turn in range(len(names)):
            name = names[(first + turn) % len(names)]
            wait_until_idle()
            rates[name].append(contenders[name]())
    return {name: Samples(tuple(values)) for name, values in rates.items()}


def fastest(rates: Mapping[str, Samples], among: Iterable[str] | None = None) -> str:
    """The contender with the best median: a peer's figure is that of its fastest mode."""
    return max(rates if among is None else among, key=lambda name: rates[name].median)


def check_agreement(what: str, ours: ArrayLike, theirs: ArrayLike, tolerance: float = 1e-5) -> None:
    """Raises unless the worst difference is within `tolerance` of the peer's largest value."""
    actual, expected = np.asarray(ours, np.float64), np.asarray(theirs, np.float64)
    if actual.shape != expected.shape:
        raise AssertionError(f"{what}: shape {actual.shape}, but the peer's is {expected.shape}")
    error, scale = np.abs(actual - expected).max(), np.abs(expected).max()
    if not error <= tolerance * scale:
        raise AssertionError(f"{what}: off by {error:.3g}, where the peer's reach {scale:.3g}")
