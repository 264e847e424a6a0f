"""One of two ranks that train the Fashion-MNIST CNN when the `distributed` suite asks them to.

cnn_rank.py SOCKET DATA_FOLDER [TORCH_RANK]. With a rank it is PyTorch's, and else mpiexec's.
"""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Client
from pathlib import Path

import numpy as np
from data_parallel import network

import headrace as hr
from benchmarks import fashion
from benchmarks.suites.distributed import BATCH_SIZES, RANKS, SAMPLES

LR = 1e-3


class Ours:
    def __init__(self) -> None:
        group = hr.mpi()
        self.rank, self.barrier = group.rank, group.barrier
        self.trainers = {
            together: hr.Trainer(
                hr.Model(network()), hr.Adam(LR), group=group if together else None
            )
            for together in (False, True)
        }

    def step(self, together: bool) -> Callable[[hr.Batch], object]:
        return self.trainers[together].step

    def weights(self) -> np.ndarray:
        return self.trainers[True].model.parameters()["head.weight"].numpy()

    def first_logits(self, batch: hr.Batch) -> np.ndarray:
        return self.trainers[True].model.run(batch, ["logits"])["logits"].numpy()


def batches(folder: Path, rank: int, size: int) -> Iterator[hr.Batch]:
    """Both libraries take them from a feeder, which costs neither much."""
    rows = hr.ArraySource({"image": folder / fashion.IMAGES, "label": folder / fashion.LABELS})
    feeder = hr.Feeder(rows, size, shuffle=True, drop_last=True, rank=rank, world_size=RANKS)
    while True:
        yield from feeder


def main(socket: str, folder: str, torch_rank: str | None = None) -> None:
    if torch_rank is None:
        side = Ours()
    else:
        from benchmarks.torch_ddp import Theirs

        side = Theirs(hr.Model(network()), LR, int(torch_rank), RANKS, f"{socket}.store")
    streams = {size: batches(Path(folder), side.rank, size) for size in BATCH_SIZES}
    with Client(socket) as suite, contextlib.suppress(EOFError):
        suite.send((side.rank, side.first_logits(next(streams[BATCH_SIZES[0]]))))
        while True:
            together, size = suite.recv()
            step = side.step(together)
            if together:
                side.barrier()
            start = time.perf_counter()
            for _ in range(SAMPLES // size):
                step(next(streams[size]))
            suite.send((time.perf_counter() - start, side.weights()))


if __name__ == "__main__":
    main(*sys.argv[1:])
