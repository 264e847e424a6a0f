"""Transfers, their overlap with computing, the three languages and PyTorch, on a GPU."""

import traceback
from collections.abc import Iterator

import headrace as hr
from benchmarks.gpu import ops, training, transfers
from benchmarks.gpu.setting import EMULATED
from benchmarks.harness import Result, UnavailableError

PARTS = transfers.copy_rates, transfers.overlap, training.train, ops.single_ops


def run() -> Iterator[Result]:
    if reason := hr.cuda_unavailable_reason():
        raise UnavailableError(f"{reason} (`make gpu-check` builds and runs this suite)")
    failed = []
    for part in PARTS:
        try:
            for result in part():
                rehearsed = Result(f"[emulator, no GPU] {result.name}", result.value, result.unit)
                yield rehearsed if EMULATED else result
        except UnavailableError as reason:
            print(f"Not run: the rest of {part.__name__}, as {reason}")
        except Exception:  # Time on a GPU is scarce, so the other parts still run.
            traceback.print_exc()
            failed.append(part.__name__)
    if failed:
        raise RuntimeError(f"these parts failed: {', '.join(failed)}")
