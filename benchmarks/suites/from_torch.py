"""A training step of PyTorch modules after `from_torch`, beside eager PyTorch and torch.compile."""

import copy
import importlib.util
import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

import headrace as hr
from benchmarks.harness import (
    Result,
    Samples,
    UnavailableError,
    check_agreement,
    fastest,
    milliseconds,
    race,
    timed,
)
from benchmarks.machine import import_torch

if TYPE_CHECKING:
    from benchmarks.models.torch_modules import Task

Step = Callable[[], float]

DROPOUT = 0.1
LEARNING_RATE = 1e-5
COMPARED_STEPS = 3


def our_step(task: "Task") -> Step:
    trainer = hr.Trainer(task.with_loss(task.convert()), hr.AdamW(lr=LEARNING_RATE))
    batch = {name: x.numpy() for name, x in {**task.inputs, "target": task.target}.items()}
    return lambda: float(trainer.step(batch, ["loss"])["loss"].item())


def their_step(task: "Task", channels_last: bool = False, compiled: bool = False) -> Step:
    torch = import_torch()
    task = copy.deepcopy(task)
    if channels_last:
        task.module.to(memory_format=torch.channels_last)
        task.inputs = {n: x.to(memory_format=torch.channels_last) for n, x in task.inputs.items()}
    optimizer = torch.optim.AdamW(task.module.train().parameters(), LEARNING_RATE, fused=True)
    forward: Any = torch.compile(task.loss) if compiled else task.loss

    def step() -> float:
        optimizer.zero_grad()
        loss = forward(task.module)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def until_first_step(create: Callable[[], Step]) -> tuple[Step, float]:
    start = time.perf_counter()
    step = create()
    step()
    return step, time.perf_counter() - start


def compare(name: str, create: Callable[[float, bool], "Task"], compiles: bool) -> Iterator[Result]:
    torch = import_torch()
    torch.manual_seed(0)
    exact = create(0.0, False)  # The two sides draw different masks, so this one has no dropout.
    losses = [
        [step() for _ in range(COMPARED_STEPS)] for step in (our_step(exact), their_step(exact))
    ]
    check_agreement(f"{name}, the losses", *losses, tolerance=1e-3)
    check_agreement(f"{name}, their changes", *np.diff(losses), tolerance=2e-2)

    task = create(DROPOUT, False)
    ours, converting = until_first_step(lambda: our_step(task))
    eager = {"eager": their_step(task)}
    has_filters = any(parameter.ndim == 4 for parameter in task.module.parameters())
    if has_filters:
        eager["channels last"] = their_step(task, channels_last=True)
    steps = {"headrace": ours, **eager}
    if compiles:
        torch.compiler.reset()
        steps["compiled"], compiling = until_first_step(lambda: their_step(task, has_filters, True))
    rates = race({key: timed(step, seconds=0.3) for key, step in steps.items()})

    yield Result(name, milliseconds(rates["headrace"]), "ms")
    best = fastest(rates, eager)
    yield Result(f"  against PyTorch, {best}", rates["headrace"] / rates[best], "x", at_least=1.2)
    yield Result("  from_torch and a first step", converting, "s")
    if compiles:
        yield Result("  against torch.compile", rates["headrace"] / rates["compiled"], "x")
        yield Result("  torch.compile and a first step", compiling, "s")


def mean_of(results: list[Result], prefix: str) -> Samples:
    ratios = [result.samples.values for result in results if result.name.startswith(prefix)]
    return Samples(tuple(map(statistics.geometric_mean, zip(*ratios, strict=True))))


def run() -> Iterator[Result]:
    """HEADRACE_MODULES="MLP,BERT" picks some, and HEADRACE_COMPILE=0 leaves out torch.compile."""
    import_torch()
    if importlib.util.find_spec("transformers") is None:
        raise UnavailableError("transformers is not installed")
    from benchmarks.models.torch_modules import TASKS

    compiles = os.environ.get("HEADRACE_COMPILE") != "0"
    results: list[Result] = []
    with tempfile.TemporaryDirectory() as empty:  # So that nothing is compiled from a cache.
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = empty
        for name in os.environ.get("HEADRACE_MODULES", ",".join(TASKS)).split(","):
            for result in compare(name, TASKS[name], compiles):
                results.append(result)
                yield result
        del os.environ["TORCHINDUCTOR_CACHE_DIR"]
    yield Result("mean against PyTorch", mean_of(results, "  against PyTorch"), "x", at_least=1.8)
    if compiles:
        yield Result("mean against torch.compile", mean_of(results, "  against torch."), "x")
