"""Single ops on tensors that are on the device already, beside PyTorch's."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import headrace as hr
from benchmarks.gpu.peer import TORCH_DEVICE, against_torch
from benchmarks.gpu.setting import DEVICE, sized
from benchmarks.harness import Result, check_agreement
from benchmarks.machine import import_torch

# A square float32 input, several times the size of a GPU's cache.
SIDE = sized(8192, rehearsal=40)

# In a graph, and in PyTorch given its module.
OPS: dict[str, tuple[Callable[[hr.Graph, Any], Any], Callable[[Any, Any], Any]]] = {
    "gelu": (lambda g, x: g.gelu(x), lambda torch, x: torch.nn.functional.gelu(x)),
    "add": (lambda g, x: x + x, lambda torch, x: x + x),
    "softmax": (lambda g, x: g.softmax(x), lambda torch, x: x.softmax(-1)),
    "sum of rows": (lambda g, x: g.sum(x, axis=1), lambda torch, x: x.sum(1)),
    "sum of columns": (lambda g, x: g.sum(x, axis=0), lambda torch, x: x.sum(0)),
    "transpose": (lambda g, x: g.transpose(x), lambda torch, x: x.T.contiguous()),
    "matmul": (lambda g, x: g.matmul(x, x), lambda torch, x: x @ x),
}


def compare(name: str, ours: hr.Tensor, theirs: Any) -> Iterator[Result]:
    torch = import_torch()
    in_graph, in_torch = OPS[name]
    g = hr.Graph()
    g.output("y", in_graph(g, g.input("x", (SIDE, SIDE))))
    model = hr.Model(g, DEVICE)
    check_agreement(name, model.run({"x": ours})["y"].numpy(), in_torch(torch, theirs).cpu(), 1e-4)
    yield from against_torch(
        f"{name}, {SIDE} x {SIDE}",
        "calls/s",
        lambda: model.run({"x": ours}),
        lambda: in_torch(torch, theirs),
        repeats=sized(2 if name == "matmul" else 100, rehearsal=1),
        multiplies=name == "matmul",
    )


def single_ops() -> Iterator[Result]:
    values = np.random.default_rng(0).standard_normal((SIDE, SIDE), np.float32)
    theirs = import_torch().tensor(values, device=TORCH_DEVICE)
    ours = hr.asarray(values).to(DEVICE)
    for name in OPS:
        yield from compare(name, ours, theirs)
