"""The Fashion-MNIST CNN on 2 ranks of one thread against 1, beside PyTorch's DDP over gloo."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

import headrace as hr
from benchmarks import fashion
from benchmarks.harness import Contender, Result, UnavailableError, check_agreement, race
from benchmarks.machine import ROOT, import_torch

RANKS = 2
BATCH_SIZES = 64, 256  # On each rank.
SAMPLES = 1024  # That each rank takes in a round.
START_SECONDS = 60
MPIEXEC = Path(sys.prefix) / "bin" / "mpiexec"
SETTINGS = {
    "HEADRACE_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "UCX_TLS": "self,sm",
    "PYTHONPATH": os.pathsep.join(
        map(str, [ROOT, ROOT / "examples" / "python", Path(hr.__file__).parents[1]])
    ),
}


class Ranks:
    """Two processes that sleep between rounds. All end when `stack` does."""

    def __init__(self, stack: contextlib.ExitStack, launches: list[tuple[list, list]]) -> None:
        address = os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "socket")
        server = stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        server.settimeout(START_SECONDS)
        program = [sys.executable, "-m", "benchmarks.programs.cnn_rank", address, fashion.folder()]
        for before, after in launches:
            command = [str(word) for word in (*before, *program, *after)]
            stack.enter_context(subprocess.Popen(command, env=os.environ | SETTINGS))
        self.links, self.logits = [None] * RANKS, [None] * RANKS
        for _ in range(RANKS):
            link = stack.enter_context(Connection(server.accept()[0].detach()))
            rank, self.logits[rank] = link.recv()
            self.links[rank] = link

    def contender(self, ranks: int, together: bool, batch_size: int) -> Contender:
        def samples_per_second() -> float:
            for link in self.links[:ranks]:
                link.send((together, batch_size))
            seconds, weights = zip(*(link.recv() for link in self.links[:ranks]), strict=True)
            np.testing.assert_array_equal(weights[0], weights[-1])
            return ranks * SAMPLES / max(seconds)

        return samples_per_second


def compare(ours: Ranks, theirs: Ranks, batch_size: int) -> Iterator[Result]:
    contenders = {
        "one": ours.contender(1, False, batch_size),
        "two": ours.contender(2, True, batch_size),
        "apart": ours.contender(2, False, batch_size),
        "their one": theirs.contender(1, False, batch_size),
        "their two": theirs.contender(2, True, batch_size),
    }
    rates = race(contenders, rounds=15)
    yield Result(f"batch {batch_size} on each rank: 1 rank", rates["one"], "samples/s")
    yield Result("  2 ranks", rates["two"], "samples/s")
    yield Result("    against 1 rank", rates["two"] / rates["one"], "x", at_least=1.8)
    yield Result("    the limit: 2 that exchange nothing", rates["apart"] / rates["one"], "x")
    yield Result("  PyTorch, 1 process", rates["their one"], "samples/s")
    yield Result("  PyTorch's DDP, 2 ranks", rates["their two"], "samples/s")
    yield Result("    against 1 process", rates["their two"] / rates["their one"], "x")
    yield Result("  2 ranks against DDP's 2", rates["two"] / rates["their two"], "x")


def run() -> Iterator[Result]:
    import_torch()
    if not MPIEXEC.exists() or hr.get_num_threads() < RANKS:
        raise UnavailableError("it needs the `mpi` extra and two cores")
    launcher = [MPIEXEC, "-launcher", "fork", "-hosts", "127.0.0.1", "-n", RANKS]
    with contextlib.ExitStack() as stack:
        ours = Ranks(stack, [(launcher, [])])
        theirs = Ranks(stack, [([], [rank]) for rank in range(RANKS)])
        check_agreement("the logits", ours.logits, theirs.logits)
        for batch_size in BATCH_SIZES:
            yield from compare(ours, theirs, batch_size)
