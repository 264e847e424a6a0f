"""Convolutions (batch x channels x side) on a GPU, beside PyTorch's cuDNN.

Rates count a direct convolution's operations. cuDNN runs the fastest of its algorithms, in the
faster of its layouts.
"""

import dataclasses
import statistics
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import headrace as hr
from benchmarks.gpu.convolution import Layer, Shape
from benchmarks.gpu.peer import precision, torch_contender
from benchmarks.gpu.setting import labelled, queued, require_device, sized, variable
from benchmarks.harness import Contender, Result, Samples, check_agreement, fastest, race
from benchmarks.machine import import_torch

SMALL_BATCHES = [
    *[Shape(1, *size) for size in [(64, 224), (128, 112), (256, 56), (512, 28), (512, 14)]],
    *[Shape(8, *size) for size in [(64, 56), (128, 28), (256, 14), (512, 7)]],
    Shape(8, 256, 1024, kernel=3, axes=1),
    Shape(8, 128, 2048, kernel=5, axes=1),
]
LARGE_BATCHES = [dataclasses.replace(s, batch=batch) for batch in (32, 128) for s in SMALL_BATCHES]
STANDARD = sized(SMALL_BATCHES + LARGE_BATCHES, [Shape(2, 5, 9), Shape(2, 5, 30, 5, axes=1)])
DIRECT_ONLY = sized(
    [
        Shape(32, 3, 224, kernel=7, filters=64, stride=2),
        Shape(32, 64, 56, filters=128, stride=2),
        Shape(32, 256, 56, kernel=1, filters=64),
        Shape(32, 144, 56, groups=144),
    ],
    rehearsal=[Shape(2, 4, 9, stride=2, groups=4)],
)
DISSECTED = sized(
    [Shape(32, 64, 112), Shape(128, 256, 28), Shape(128, 256, 1024, axes=1)],
    rehearsal=[Shape(3, 3, 44)],
)

TARGETS = {2: 1.64, 1: 1.15}  # Of the forward pass, by the number of axes.
ALGORITHMS = "direct", "winograd_2", "winograd_4", "winograd_6"
TECHNIQUES = "groups", "overlap", "shuffles", "prefetch", "layout"
VARIABLE = "HEADRACE_CUDA_WINOGRAD_WITHOUT"
PEER = sized("cuDNN", rehearsal="PyTorch on the CPU")
ROUNDS = sized(3, rehearsal=1)

Call = Callable[[], Mapping[str, hr.Tensor]]


def ends(array: Any) -> Any:
    """A large batch is compared only by its first and last images, or filters."""
    return array[[0, -1]] if array.ndim > 1 else array


def expected_of(layer: Layer, training: bool) -> dict[str, Any]:
    with precision(tf32=False):
        return {key: ends(value).cpu() for key, value in layer.in_torch(training)().items()}


def checked(name: str, layer: Layer, call: Call, expected: Mapping[str, Any]) -> Contender:
    for key, value in call().items():
        check_agreement(f"{name}: {key}", ends(value.numpy()), expected[key], tolerance=1e-4)
    return queued(call, layer.repeats, layer.flops / 1e12)


def against_cudnn(shape: Shape, mode: str) -> list[Result]:
    """The last result is the lead over cuDNN in float32."""
    import_torch().backends.cudnn.benchmark = True
    layer, training, name = Layer(shape), mode == "training", f"{shape} {mode}"
    contenders = {
        "ours": checked(name, layer, layer.in_headrace(training), expected_of(layer, training))
    }
    layouts = [False, True][: shape.axes]
    for channels_last in layouts:
        call = layer.in_torch(training, channels_last)
        for tf32 in False, True:
            precision(tf32)(call)()  # cuDNN tries its algorithms now.
            peer = torch_contender(call, layer.repeats, layer.flops / 1e12, tf32)
            contenders[f"{tf32} {channels_last}"] = peer
    rates = race(contenders, ROUNDS, warm_up=False)

    def lead(tf32: bool) -> Samples:
        return rates["ours"] / rates[fastest(rates, [f"{tf32} {last}" for last in layouts])]

    return [
        Result(name, rates["ours"] / (1 / 3 if training else 1), "TFLOP/s"),
        Result(f"  against {PEER} with TF32", lead(tf32=True), "x"),
        Result(f"  against {PEER}", lead(tf32=False), "x"),
    ]


def standard_shapes(mode: str) -> Iterator[Result]:
    leads: dict[int, list[float]] = {axes: [] for axes in TARGETS}
    for shape in STANDARD:
        rows = against_cudnn(shape, mode)
        leads[shape.axes].append(rows[-1].samples.median)
        yield from rows
    for axes, found in leads.items():
        title = f"{axes}D {mode} against {PEER}, geometric mean of {len(found)}"
        target = TARGETS[axes] if mode == "forward" else None
        yield Result(title, statistics.geometric_mean(found), "x", at_least=target)


def dissection(shape: Shape) -> Iterator[Result]:
    """What each technique is worth, and how well "auto" chooses, in the forward pass."""
    layer = Layer(shape)
    expected = expected_of(layer, training=False)

    def contender(algorithm: str, missing: str = "", from_host: bool = False) -> Contender:
        call = layer.in_headrace(False, algorithm, from_host)
        with variable(VARIABLE, missing):
            timed = checked(f"{shape}, {algorithm} without {missing!r}", layer, call, expected)
        return variable(VARIABLE, missing)(timed)

    contenders = {name: contender(name) for name in ("auto", *ALGORITHMS)}
    contenders |= {name: contender("winograd_4", name) for name in TECHNIQUES}
    contenders["host"] = contender("winograd_4", from_host=True)
    contenders["host, in turn"] = contender("winograd_4", "overlap", from_host=True)
    rates = race(contenders, ROUNDS, warm_up=False)
    yield Result(f"{shape}, winograd_4", rates["winograd_4"], "TFLOP/s")
    for name in TECHNIQUES:
        yield Result(f"  with / without {name}", rates["winograd_4"] / rates[name], "x")
    yield Result(
        "  with / without overlap, x on the host", rates["host"] / rates["host, in turn"], "x"
    )
    for name in ALGORITHMS:
        yield Result(f"  auto / {name}", rates["auto"] / rates[name], "x")


def one_layer() -> Iterator[Result]:
    for mode in "forward", "training":
        yield from against_cudnn(sized(Shape(32, 128, 28), rehearsal=STANDARD[0]), mode)


def results() -> Iterator[Result]:
    """The targets come first, in case the time runs out."""
    yield from standard_shapes("forward")
    for shape in DISSECTED:
        yield from dissection(shape)
    for shape in DIRECT_ONLY:
        for mode in "forward", "training":
            yield from against_cudnn(shape, mode)
    yield from standard_shapes("training")


def run() -> Iterator[Result]:
    require_device()
    yield from map(labelled, results())
