"""How fast batches reach the device, and how well that hides behind its computing."""

import subprocess
from collections.abc import Iterator

import numpy as np

import headrace as hr
from benchmarks.gpu.setting import DEVICE, ROUNDS, program, queued, sized
from benchmarks.harness import Contender, Result, Samples, check_agreement, race

MIB = 1 << 20


def reserved(transferer: hr.Transferer, arrays: dict[str, np.ndarray]) -> hr.Batch:
    """Pinned copies of the arrays, which have been shown to arrive intact."""
    pinned = transferer.reserve({name: (a.shape, a.dtype) for name, a in arrays.items()})
    for name, array in arrays.items():
        pinned[name].numpy()[...] = array
    for name, tensor in transferer.submit(pinned).items():
        check_agreement(f"the copy of {name}", tensor.numpy(), arrays[name], tolerance=0)
    return pinned


def compare_with_bare_copies(baseline: subprocess.Popen[str], nbytes: int) -> Iterator[Result]:
    copies = sized(2048 * MIB // nbytes, rehearsal=3)

    def bare(kind: str) -> Contender:
        def contender() -> float:
            assert baseline.stdin and baseline.stdout
            print(kind, nbytes, copies, file=baseline.stdin, flush=True)
            return float(baseline.stdout.readline()) / 1e9

        return contender

    arrays = {"x": np.random.default_rng(0).random(nbytes // 4, np.float32)}
    transferer = hr.Transferer(DEVICE)
    pinned = reserved(transferer, arrays)
    contenders = {
        "reserved": queued(lambda: transferer.submit(pinned), copies, nbytes / 1e9),
        "ordinary": queued(lambda: transferer.submit(arrays), copies, nbytes / 1e9),
        "pinned": bare("pinned"),
        "pageable": bare("pageable"),
    }
    rates = race(contenders, ROUNDS)
    ours, pageable = rates["reserved"], rates["pageable"]
    yield Result(f"{nbytes / MIB:g} MiB from reserved buffers", ours, "GB/s")
    yield Result("  of a bare pinned copy", ours / rates["pinned"], "%", at_least=0.9)
    yield Result("  against a synchronous pageable copy", ours / pageable, "x", at_least=2.87)
    yield Result("  from ordinary memory, with its host copy", rates["ordinary"], "GB/s")
    yield Result("    against a synchronous pageable copy", rates["ordinary"] / pageable, "x")


def copy_rates() -> Iterator[Result]:
    with subprocess.Popen(
        [program("bare_copy")], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as baseline:
        for nbytes in sized((4 * MIB, 64 * MIB), rehearsal=(MIB // 16,)):
            yield from compare_with_bare_copies(baseline, nbytes)


def slower(a: Samples, b: Samples) -> Samples:
    return Samples(tuple(map(min, a.values, b.values)))


def compare_with_its_parts(side: int, units: int) -> Iterator[Result]:
    """Steps of a (side, side) batch through a layer of `units`, beside each half alone."""
    g = hr.Graph()
    hidden = g.dense(g.input("x", ("batch", side)), units, activation="relu")
    g.output("loss", g.cross_entropy(g.dense(hidden, 10), g.input("label", ("batch",), "int64")))
    trainer = hr.Trainer(hr.Model(g, DEVICE), hr.SGD(lr=1e-4))

    steps = sized(48, rehearsal=3)
    random = np.random.default_rng(0)
    arrays = {"x": random.random((side, side), np.float32), "label": random.integers(10, size=side)}
    transferer = hr.Transferer(DEVICE)
    pinned = reserved(transferer, arrays)
    resident = transferer.submit(pinned)

    data_set = {name: np.concatenate([array] * steps) for name, array in arrays.items()}
    feeder = hr.Feeder(hr.ArraySource(data_set), batch_size=side, shuffle=True, device=DEVICE)

    def epoch(train: bool) -> None:
        for batch in feeder:
            if train:
                trainer.step(batch)

    contenders = {
        "compute": queued(lambda: trainer.step(resident), steps),
        "copy": queued(lambda: transferer.submit(pinned), steps),
        "both": queued(lambda: trainer.step(transferer.submit(pinned)), steps),
        "feed": queued(lambda: epoch(train=False), 1, steps),
        "fed": queued(lambda: epoch(train=True), 1, steps),
    }
    rates = race(contenders, sized(5, rehearsal=2))
    yield Result(
        f"{side} x {side} batches into {units} units: compute", rates["compute"], "steps/s"
    )
    for alone, together, title in ("copy", "both", "transferer"), ("feed", "fed", "feeder"):
        overhead = slower(rates[alone], rates["compute"]) / rates[together]
        yield Result(f"  the {title} alone", rates[alone], "steps/s")
        yield Result("    a step against max(copy, compute)", overhead, "%", at_most=1.05)


def overlap() -> Iterator[Result]:
    """The widths go from a step that waits for its copy to one that hides it."""
    for units in sized((256, 1024, 4096), rehearsal=(8,)):
        yield from compare_with_its_parts(sized(4096, rehearsal=16), units)
