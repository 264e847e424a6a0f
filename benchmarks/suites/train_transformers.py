"""A training step of MiniLM and of a small GPT with Adam, beside eager PyTorch with fused Adam."""

import importlib.util
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

import headrace as hr
from benchmarks.harness import Result, UnavailableError, check_agreement, milliseconds, race, timed
from benchmarks.machine import import_torch

if TYPE_CHECKING:
    from benchmarks.models.training import Twins

LEARNING_RATE = 2e-5
COMPARED_STEPS = 3


def compare(name: str, twins: "Twins", rounds: int = 11) -> Iterator[Result]:
    torch = import_torch()
    trainer = hr.Trainer(twins.model, hr.Adam(lr=LEARNING_RATE))
    optimizer = torch.optim.Adam(twins.torch_parameters, lr=LEARNING_RATE, fused=True)
    batch = {key: torch.from_numpy(array) for key, array in twins.batch.items()}

    def ours() -> float:
        return float(trainer.step(twins.batch, ["loss"])["loss"].item())

    def theirs() -> float:
        optimizer.zero_grad()
        loss = twins.torch_loss(**batch)
        loss.backward()
        optimizer.step()
        return float(loss.item())

    # How the loss falls depends on every gradient, and on the update.
    losses = [[step() for _ in range(COMPARED_STEPS)] for step in (ours, theirs)]
    check_agreement(f"{name}, the losses", *losses)
    check_agreement(f"{name}, their changes", *np.diff(losses), tolerance=1e-3)

    rates = race(
        {"headrace": timed(ours, seconds=0.3), "torch": timed(theirs, seconds=0.3)}, rounds
    )
    yield Result(name, milliseconds(rates["headrace"]), "ms")
    yield Result("  PyTorch", milliseconds(rates["torch"]), "ms")
    yield Result("  against PyTorch", rates["headrace"] / rates["torch"], "x", at_least=1.4)


def attention_memory() -> Result:
    """All that a call allocates, its results included."""
    g = hr.Graph()
    inputs = {name: np.ones((1, 2, 8192, 64), np.float32) for name in ("query", "key", "value")}
    operands = [g.input(name, array.shape) for name, array in inputs.items()]
    g.output("loss", g.mean(g.attention(*operands)))
    hr.empty_cache("cpu")
    hr.Model(g).gradients(inputs, wrt=list(inputs))
    used = hr.memory_stats("cpu").bytes_cached / 1e6
    return Result("attention over 2 heads of 8,192 steps, with gradients", used, "MB", at_most=100)


def run() -> Iterator[Result]:
    yield attention_memory()
    import_torch()
    if importlib.util.find_spec("transformers") is None:
        raise UnavailableError("transformers is not installed")
    from benchmarks.models.training import gpt, minilm

    for name, create, sequences, tokens in (
        ("MiniLM", minilm, 8, 128),
        ("small GPT", gpt, 8, 128),
        ("small GPT", gpt, 1, 1024),
    ):
        yield from compare(f"{name}, {sequences} x {tokens} tokens", create(sequences, tokens))
