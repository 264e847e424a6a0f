"""Transfers, their overlap with computing, the three languages and PyTorch, on a GPU."""

import traceback
from collections.abc import Iterator

from benchmarks.gpu import ops, training, transfers
from benchmarks.gpu.setting import labelled, require_device
from benchmarks.harness import Result, UnavailableError
from benchmarks.machine import import_torch


def throughput() -> Iterator[Result]:
    import_torch()
    from benchmarks.gpu.throughput import races

    return races.results(*races.NETWORKS)


PARTS = transfers.copy_rates, transfers.overlap, throughput, training.train, ops.single_ops


def run() -> Iterator[Result]:
    require_device()
    failed = []
    for part in PARTS:
        try:
            yield from map(labelled, part())
        except UnavailableError as reason:
            print(f"Not run: the rest of {part.__name__}, as {reason}")
        except Exception:  # Time on a GPU is scarce, so the other parts still run.
            traceback.print_exc()
            failed.append(part.__name__)
    if failed:
        raise RuntimeError(f"these parts failed: {', '.join(failed)}")
