"""Chains of elementwise ops, and ops that move elements, against eager PyTorch."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import headrace as hr
from benchmarks.harness import Result, check_agreement, race, timed
from benchmarks.machine import import_torch

SHAPE = (4, 8, 2, 2, 96, 96)
PIXEL_SHUFFLE = (0, 1, 4, 2, 5, 3)
INDICES = np.array([0, 5])

Function = Callable[[Any, Any], Any]  # Of a graph or of PyTorch's module, and of x.


def tanh_gelu(ops: Any, x: Any) -> Any:
    return 0.5 * x * (1 + ops.tanh(0.7978846 * (x + 0.044715 * x**3)))


def huber(ops: Any, x: Any) -> Any:
    return ops.where(ops.less(ops.abs(x), 1), 0.5 * x * x, ops.abs(x) - 0.5)


# In Headrace, and in PyTorch.
CASES: dict[str, tuple[Function, Function]] = {
    "x + x": (lambda _, x: x + x, lambda _, x: x + x),
    "x ** 3": (lambda _, x: x**3, lambda _, x: x**3),
    "GELU's tanh form, spelled out": (tanh_gelu, tanh_gelu),
    "the Huber function, spelled out": (huber, huber),
    "a pixel shuffle": (
        lambda g, x: g.transpose(x, PIXEL_SHUFFLE),
        lambda _, x: x.permute(PIXEL_SHUFFLE).contiguous(),
    ),
    "take on an inner axis": (lambda g, x: g.take(x, INDICES, 4), lambda _, x: x[..., INDICES, :]),
}


def compare(name: str, ours: Function, theirs: Function) -> Result:
    torch = import_torch()
    array = np.random.default_rng(0).standard_normal(SHAPE, np.float32)
    g = hr.Graph()
    g.output("y", ours(g, g.input("x", SHAPE)))
    model, inputs, x = hr.Model(g), {"x": hr.asarray(array)}, torch.tensor(array)
    check_agreement(name, model.run(inputs)["y"], theirs(torch, x))
    rates = race(
        {"ours": timed(lambda: model.run(inputs)), "torch": timed(lambda: theirs(torch, x))}
    )
    return Result(f"{name}, against PyTorch", rates["ours"] / rates["torch"], "x")


def run() -> Iterator[Result]:
    for name, (ours, theirs) in CASES.items():
        yield compare(name, ours, theirs)
