"""Dense layers and matrix products, beside PyTorch."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

import headrace as hr
from benchmarks.harness import Result, check_agreement, fastest, race, timed
from benchmarks.machine import fma_peak, import_torch, program, run_json

# (batch, inputs, units)
DENSE = [
    (1, 1024, 1024),
    (8, 384, 1536),
    (16, 512, 2048),
    (32, 3072, 768),
    (64, 784, 200),
    (1024, 784, 200),
    (64, 1024, 4096),
    (256, 2048, 2048),
]
# (m, k, n), and which operand lies transposed in memory.
MATMUL = [
    *[(side, side, side, "") for side in (128, 256, 512, 1024, 2048)],
    (1024, 1024, 1024, "a"),
    (1024, 1024, 1024, "b"),
    (200, 64, 784, "a"),
    (333, 555, 777, ""),
    (4, 1024, 1024, ""),
]
# The same, after the number of products.
BATCHED = [
    (96, 16, 32, 16, "b"),
    (96, 16, 16, 32, ""),
    (12, 128, 64, 128, "b"),
    (512, 7, 9, 11, ""),
]


def normal(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def aligned(array: object) -> np.ndarray:
    """A copy that starts on a cache line, as PyTorch's tensors do."""
    return import_torch().tensor(np.asarray(array)).numpy()


def compare(
    name: str,
    flops: int,
    model: hr.Model,
    arrays: Mapping[str, np.ndarray],
    peers: Mapping[str, Callable[[], object]],
) -> Iterator[Result]:
    arrays = {key: aligned(array) for key, array in arrays.items()}
    y = aligned(model.run(arrays)["y"])
    for mode, peer in peers.items():
        check_agreement(f"{name}, {mode}", y, peer())
    calls = {"headrace": model.bind(arrays, {"y": y}).run, **peers}  # The peers reuse a y too.
    rates = race({key: timed(call, flops / 1e9) for key, call in calls.items()}, rounds=7)
    ours, theirs = rates["headrace"], rates[fastest(rates, peers)]
    yield Result(name, ours, "GFLOP/s")
    yield Result("  of the FMA peak", ours / fma_peak(), "%")
    yield Result("  PyTorch, of the FMA peak", theirs / fma_peak(), "%")
    yield Result("  against PyTorch", ours / theirs, "x")


def dense(batch: int, inputs: int, units: int) -> Iterator[Result]:
    torch = import_torch()
    graph = hr.Graph()
    graph.output("y", graph.dense(graph.input("x", ("batch", inputs)), units, activation="relu"))
    model, array = hr.Model(graph), normal(batch, inputs)
    x = torch.tensor(array)
    weight, bias = (torch.tensor(tensor.numpy()) for tensor in model.parameters().values())
    transposed, y = weight.T.contiguous(), torch.empty(batch, units)
    peers = {
        "linear": lambda: torch.nn.functional.linear(x, weight, bias).relu_(),
        "addmm": lambda: torch.addmm(bias, x, transposed, out=y).relu_(),
    }
    name = f"dense with ReLU, batch {batch}, {inputs} -> {units}"
    return compare(name, 2 * batch * inputs * units, model, {"x": array}, peers)


def matmul(
    m: int, k: int, n: int, transposed: str, batch: tuple[int, ...] = ()
) -> Iterator[Result]:
    torch = import_torch()
    graph = hr.Graph()
    arrays, values, tensors = {}, [], []
    swapped = (0, 2, 1) if batch else (1, 0)
    for name, shape in ("a", (m, k)), ("b", (k, n)):
        flipped = name == transposed
        array = arrays[name] = normal(*batch, *(shape[::-1] if flipped else shape))
        value, tensor = graph.input(name, array.shape), torch.tensor(array)
        values.append(graph.transpose(value, swapped) if flipped else value)
        tensors.append(tensor.mT if flipped else tensor)
    graph.output("y", graph.matmul(*values))
    y, product = torch.empty(*batch, m, n), torch.bmm if batch else torch.mm
    sizes = " x ".join(map(str, (*batch, m, k, n)))
    name = f"matmul {sizes}" + (transposed and f", {transposed} transposed")
    peers = {"mm": lambda: product(*tensors, out=y)}
    return compare(name, 2 * y.numel() * k, hr.Model(graph), arrays, peers)


def microkernel() -> Result:
    rates = race(
        {
            "microkernel": lambda: run_json(program("microkernel"))["gflops"],
            "peak": lambda: run_json(program("fma_peak"), 1)["gflops"],
        },
        rounds=11,
        warm_up=False,
    )
    share = rates["microkernel"] / rates["peak"]
    return Result("the microkernel on one thread, of the FMA peak", share, "%", at_least=0.95)


def run() -> Iterator[Result]:
    yield microkernel()
    with import_torch().inference_mode():
        for layer in DENSE:
            yield from dense(*layer)
        for product in MATMUL:
            yield from matmul(*product)
        for count, *product in BATCHED:
            yield from matmul(*product, (count,))
