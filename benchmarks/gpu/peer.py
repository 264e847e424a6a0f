"""Races against PyTorch on the same GPU."""

import contextlib
from collections.abc import Callable, Iterator

from benchmarks.gpu.setting import ROUNDS, queued, sized
from benchmarks.harness import Contender, Result, race
from benchmarks.machine import import_torch

TORCH_DEVICE = sized("cuda", rehearsal="cpu")


@contextlib.contextmanager
def precision(tf32: bool) -> Iterator[None]:
    """For cuBLAS and for cuDNN, which has a switch of its own that is on by default."""
    torch = import_torch()

    def allow(allowed: bool) -> None:
        torch.set_float32_matmul_precision("high" if allowed else "highest")
        torch.backends.cudnn.allow_tf32 = allowed

    allow(tf32)
    try:
        yield
    finally:
        allow(False)


def torch_contender(call: Callable[[], object], repeats: int, work: float, tf32: bool) -> Contender:
    finish = getattr(import_torch(), TORCH_DEVICE).synchronize
    return precision(tf32)(queued(call, repeats, work, finish))


def against_torch(
    title: str,
    unit: str,
    ours: Callable[[], object],
    theirs: Callable[[], object],
    repeats: int,
    multiplies: bool,
) -> Iterator[Result]:
    """Both in true float32, and PyTorch also with TF32 if the work `multiplies` matrices."""
    peers = {"PyTorch": torch_contender(theirs, repeats, 1, tf32=False)}
    if multiplies:
        peers["PyTorch with TF32"] = torch_contender(theirs, repeats, 1, tf32=True)
    rates = race({"ours": queued(ours, repeats), **peers}, ROUNDS)
    yield Result(title, rates["ours"], unit)
    for peer in peers:
        yield Result(f"  against {peer}", rates["ours"] / rates[peer], "x")
