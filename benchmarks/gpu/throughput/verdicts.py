"""Whether a mode trained as the reference did, and what the rates say about a target."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from benchmarks.gpu.throughput.modes import Comparison, Mode
from benchmarks.harness import Result, Samples, fastest

# Wide, since a deep network with random weights magnifies rounding. Another network is off by 1.
FLOAT32_TOLERANCE = 1e-2
FALL_TOLERANCE = 0.25


@dataclass(frozen=True)
class Trial:
    """A step on the first batch, an epoch, and that step again."""

    logits: np.ndarray  # Of the first step, when all modes have the same weights.
    fall: float  # Of the loss, from the first step to the last.

    def error(self, reference: "Trial") -> float:
        difference = np.linalg.norm(self.logits - reference.logits)
        return float(difference / np.linalg.norm(reference.logits))

    def fault(self, reference: "Trial", precision: str) -> str | None:
        if precision == "float32" and not self.error(reference) <= FLOAT32_TOLERANCE:
            return f"its logits are off by {self.error(reference):.3g}"
        if not abs(self.fall - reference.fall) <= FALL_TOLERANCE * abs(reference.fall):
            return f"its loss fell by {self.fall:.3g}, and the reference's by {reference.fall:.3g}"
        return None


def judge(
    comparison: Comparison, rates: Mapping[str, Samples], failed: Collection[Mode]
) -> Result | None:
    """None if a side has no rate, or if a mode failed that might have been its fastest."""
    sides = comparison.modes, comparison.rivals
    timed = [[str(mode) for mode in side if str(mode) in rates] for side in sides]
    if not all(timed) or any(mode in failed for side in sides for mode in side):
        return None
    ours, theirs = (rates[fastest(rates, names)] for names in timed)
    return Result(f"  {comparison.title}", ours / theirs, "x", at_least=comparison.at_least)
