"""How processor time grows from 2,000 layers to 20,000, for which 10 times would be linear.

The layers are tiny, so that what is timed is the runtime's own work on the graph.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

import headrace as hr
from benchmarks.harness import Result, Samples

SIZES = 2_000, 20_000
ROUNDS = 3
WIDTH = 8
# The smaller graph fits the caches and memory that the allocator has kept, while the larger takes
# fresh pages from the system. Quadratic work would give up to 100.
MOST_GROWTH = 25
BATCH = {"x": np.random.default_rng(0).standard_normal((2, WIDTH), np.float32)}

T = TypeVar("T")


def residual_chain(layers: int) -> hr.Graph:
    """Small residuals keep the values and the gradients in range at any depth."""
    g = hr.Graph()
    x = g.input("x", ("batch", WIDTH))
    for _ in range(layers):
        x = x + g.dense(x, WIDTH, "tanh") * 1e-4
    g.output("loss", g.mean(x * x))
    return g


def included_chain(block: hr.Model, layers: int) -> None:
    """`block` has 20 layers."""
    g = hr.Graph()
    x = g.input("x", ("batch", WIDTH))
    for index in range(layers // 20):
        x = x + g.include(block, {"x": x}, prefix=f"block{index}.")["loss"]


def branches(layers: int) -> hr.Model:
    """Layers side by side, each with an output, which fragment the arena.

    All the hidden values are alive at once, and every other one dies early and leaves a small gap.
    """
    g = hr.Graph()
    x = g.input("x", ("batch", WIDTH))
    hidden = [g.dense(x, WIDTH) for _ in range(layers)]
    for index in [*range(0, layers, 2), *range(1, layers, 2)]:
        g.output(f"y{index}", g.tanh(g.concat([hidden[index]] * 8, axis=1)) + 1)
    return hr.Model(g)


def time_phases(layers: int, path: Path) -> dict[str, float]:
    hr.set_num_threads(1)  # Workers that spin would count as processor time.
    seconds: dict[str, float] = {}

    def phase(name: str, work: Callable[[], T], repeats: int = 1) -> T:
        start = time.process_time()
        for _ in range(repeats):
            result = work()
        seconds[name] = (time.process_time() - start) / repeats
        return result

    graph = phase("build", lambda: residual_chain(layers))
    block = hr.Model(residual_chain(20))
    phase("build with include", lambda: included_chain(block, layers))
    model = phase("make a model", lambda: hr.Model(graph))
    phase("compile and run", lambda: model.run(BATCH))
    phase("run", lambda: model.run(BATCH), repeats=5)
    wide = branches(layers)
    phase("compile and run, an output a layer", lambda: wide.run(BATCH))

    chosen = list(model.parameters())[::2]
    phase("make a trainer of half the weights", lambda: hr.Trainer(model, sgd(), parameters=chosen))
    for name, optimizer in [("SGD", sgd()), ("Adam", hr.Adam(lr=1e-3))]:
        trainer = phase(f"make a trainer, {name}", partial(hr.Trainer, model, optimizer))
        phase(f"first step, {name}", partial(trainer.step, BATCH))
        phase(f"step, {name}", partial(trainer.step, BATCH), repeats=5)

    phase("save a checkpoint", lambda: trainer.save(path))
    phase("resume", lambda: trainer.load(path))
    for kind, file in [("a model", path), ("ONNX", path.with_suffix(".onnx"))]:
        phase(f"save {kind}", partial(model.save, file))
        phase(f"load {kind}", partial(hr.load, file))
    return seconds


def sgd() -> hr.SGD:
    return hr.SGD(lr=1e-3)


def run() -> Iterator[Result]:
    # A process for each measurement, since a heap that a larger graph has used slows the next one.
    processes = multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1)
    with processes, tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.safetensors"
        rounds = [[processes.apply(time_phases, (n, path)) for n in SIZES] for _ in range(ROUNDS)]
    for name in rounds[0][0]:
        small, large = (Samples(tuple(1000 * r[size][name] for r in rounds)) for size in (0, 1))
        yield Result(f"{name}: {SIZES[1]:,} layers", large, "ms")
        yield Result(f"{name}: growth", large / small, "x", at_most=MOST_GROWTH)
