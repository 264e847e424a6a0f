"""Training 784 -> 200 ReLU -> 10 with SGD on Fashion-MNIST: `fit` beside PyTorch's fastest loop."""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np

import headrace as hr
from benchmarks import fashion, torch_loops
from benchmarks.harness import Contender, Result, check_agreement, fastest, race, timed
from benchmarks.machine import fma_peak
from benchmarks.programs.train_loop import prepare

COMPARED_STEPS = 3
CHECKED_SAMPLES = 8192


def read_training_set() -> list[np.ndarray]:
    return [
        hr.read_idx(fashion.folder() / name).numpy() for name in (fashion.IMAGES, fashion.LABELS)
    ]


def torch_contenders(trainer: hr.Trainer, batch_size: int) -> dict[str, Contender]:
    """An epoch of each loop. All must first change the parameters as the trainer does."""
    images, labels = read_training_set()
    x, y = torch_loops.to_tensors(images, labels)
    first = [slice(step * batch_size, (step + 1) * batch_size) for step in range(COMPARED_STEPS)]
    before = {name: tensor.numpy() for name, tensor in trainer.model.parameters().items()}
    for rows in first:
        trainer.step({"image": images[rows], "label": labels[rows]})
    after = trainer.model.parameters()

    def contender(batching: str, update: str) -> Contender:
        loop = torch_loops.Loop(before, update)
        loop.train((x[rows], y[rows]) for rows in first)
        for name, theirs in zip(before, loop.parameters, strict=True):
            changes = (
                np.asarray(values) - before[name] for values in (after[name], theirs.detach())
            )
            check_agreement(f"the change in {name}", *changes, tolerance=1e-4)
        return timed(lambda: loop.train(torch_loops.BATCHINGS[batching](x, y, batch_size)), len(y))

    modes = itertools.product(torch_loops.BATCHINGS, torch_loops.UPDATES)
    return {
        f"{batching}, {update} update": contender(batching, update) for batching, update in modes
    }


def compare(batch_size: int) -> Iterator[Result]:
    trainer, feeder = prepare(fashion.folder(), batch_size)
    peers = torch_contenders(trainer, batch_size)
    mode = fastest(race(peers, rounds=3, warm_up=False))
    rates = race({"fit": timed(lambda: trainer.fit(feeder), fashion.SAMPLES), mode: peers[mode]})
    yield Result(f"batch {batch_size}: fit", rates["fit"], "samples/s")
    yield Result("  of the FMA peak", rates["fit"] / (fma_peak() * 1e9 / fashion.FLOPS), "%")
    yield Result(f"  PyTorch ({mode})", rates[mode], "samples/s")
    yield Result("  against PyTorch", rates["fit"] / rates[mode], "x", at_least=2.5)


def cost_of_checking(batch_size: int, optimizer: hr.Optimizer) -> Result:
    """One trainer takes both sides, in many short rounds, since the difference is small."""
    trainer = hr.Trainer(prepare(fashion.folder(), batch_size)[0].model, optimizer)
    images, labels = (array[:CHECKED_SAMPLES] for array in read_training_set())
    feeder = hr.Feeder(hr.ArraySource({"image": images, "label": labels}), batch_size, shuffle=True)

    def fit(policy: str) -> None:
        trainer.on_non_finite = policy
        trainer.fit(feeder)

    policies = {name: timed(partial(fit, name), CHECKED_SAMPLES) for name in ("raise", "allow")}
    rates = race(policies, rounds=101)
    name = f"batch {batch_size}, {type(optimizer).__name__}: with the check for NaNs / without"
    return Result(name, rates["raise"] / rates["allow"], "x", at_least=0.98)


def run() -> Iterator[Result]:
    for batch_size in 64, 1024:
        yield from compare(batch_size)
    for batch_size, optimizer in itertools.product((64, 1024), (hr.SGD(lr=0.1), hr.Adam())):
        yield cost_of_checking(batch_size, optimizer)
