"""Convolutions, beside PyTorch, ONNX Runtime and ncnn. Rates count a direct one's operations."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import geometric_mean

import numpy as np

from benchmarks.conv import cases, ours, peers
from benchmarks.conv.cases import Layer, Mode
from benchmarks.harness import Result, Samples, check_agreement, fastest, race, timed
from benchmarks.machine import fma_peak

ROUNDS = 7
FORCED = ("direct", "winograd_2", "winograd_4", "winograd_6")
# Between two results that each round in their own way. The tests bound the error itself.
TOLERANCE = 1e-4


def as_array(y: object, shape: tuple[int, ...]) -> np.ndarray:
    return np.asarray([np.array(part) for part in y] if isinstance(y, list) else y).reshape(shape)


def rates_of(modes: Mapping[str, Mode], gflop: float) -> dict[str, Samples]:
    """Races the modes, after a short heat has left each peer with its two fastest."""
    contenders = {name: timed(mode, gflop, seconds=0.03) for name, mode in modes.items()}
    heat = race(contenders, rounds=2)
    for peer in ("PyTorch", "ncnn"):
        own = [name for name in modes if name.startswith(peer)]
        for name in sorted(own, key=lambda name: -max(heat[name].values))[2:]:
            del contenders[name]
    return race(contenders, ROUNDS)


def mean_of(ratios: Sequence[Samples]) -> float:
    return geometric_mean(ratio.median for ratio in ratios)


def best(rates: Mapping[str, Samples], *prefixes: str) -> Samples:
    return rates[fastest(rates, [name for name in rates if name.startswith(prefixes)])]


def race_forward(
    layer: Layer, others: Mapping[str, Mode], forward: Callable[..., Mode] = ours.forward
) -> dict[str, Samples]:
    modes = {"auto": forward(layer), **others}
    modes |= peers.torch_forward(layer) | peers.onnx_forward(layer)
    expected = as_array(modes["PyTorch"](), layer.y_shape)
    for name, mode in modes.items():
        check_agreement(f"{layer}, {name}", as_array(mode(), layer.y_shape), expected, TOLERANCE)
    modes["channels last"] = forward(layer, channels_last=True)
    channels_first = np.moveaxis(np.asarray(modes["channels last"]()), -1, 1)
    check_agreement(f"{layer}, channels last", channels_first, expected, TOLERANCE)
    return rates_of(modes, layer.gflop)


def direct_peer(rates: Mapping[str, Samples]) -> Samples:
    return best(rates, "PyTorch", "ONNX Runtime")


def winograd_forward(
    title: str, layers: Sequence[Layer], over_direct: float | None, over_ncnn: float | None = None
) -> Iterator[Result]:
    against_direct, against_ncnn = [], []
    for layer in layers:
        others = {name: ours.forward(layer, name) for name in FORCED}
        rates = race_forward(layer, others | (peers.ncnn_forward(layer) if layer.axes == 2 else {}))
        auto = rates["auto"]
        against_direct.append(auto / direct_peer(rates))
        yield Result(f"{title} {layer}", auto, "GFLOP/s")
        yield Result("  of the FMA peak", auto / fma_peak(), "%")
        yield Result("  against PyTorch or ONNX Runtime", against_direct[-1], "x")
        yield Result("  the same, channels last", rates["channels last"] / direct_peer(rates), "x")
        if layer.axes == 2:
            against_ncnn.append(auto / best(rates, "ncnn"))
            yield Result("  against ncnn", against_ncnn[-1], "x")
        forced = fastest(rates, FORCED)
        yield Result(
            f"  against the best forced, {forced}", auto / rates[forced], "x", at_least=0.9
        )
    mean = mean_of(against_direct)
    yield Result(f"{title}, mean against PyTorch or ONNX Runtime", mean, "x", over_direct)
    if against_ncnn:
        yield Result(f"{title}, mean against ncnn", mean_of(against_ncnn), "x", over_ncnn)


def direct_forward(layer: Layer) -> Iterator[Result]:
    rates = race_forward(layer, {"run": ours.forward(layer)}, ours.bound_forward)
    yield Result(f"direct {layer}", rates["auto"], "GFLOP/s")
    peer = direct_peer(rates)
    yield Result("  against PyTorch or ONNX Runtime", rates["auto"] / peer, "x", at_least=0.95)
    yield Result("  the same, channels last", rates["channels last"] / peer, "x", at_least=0.95)
    yield Result("  the same, channels first, through `run`", rates["run"] / peer, "x")


def training(title: str, layers: Sequence[Layer], target: float | None) -> Iterator[Result]:
    ratios = []
    for layer in layers:
        modes = {"auto": ours.training(layer), **peers.torch_training(layer)}
        for own, theirs in zip(modes["auto"](), modes["PyTorch"](), strict=True):
            check_agreement(f"{layer}, a gradient", own, theirs.reshape(own.shape), TOLERANCE)
        rates = race({name: timed(mode, 3 * layer.gflop) for name, mode in modes.items()}, ROUNDS)
        ratios.append(rates["auto"] / best(rates, "PyTorch"))
        yield Result(f"{title} {layer}", rates["auto"], "GFLOP/s")
        yield Result("  against PyTorch", ratios[-1], "x")
    yield Result(f"{title}, mean against PyTorch", mean_of(ratios), "x", target)


def run() -> Iterator[Result]:
    yield from winograd_forward("2D forward", cases.images(), 2.2, 1.15)
    yield from winograd_forward("other 2D forward", cases.unlisted_images(), None)
    yield from winograd_forward("1D forward", cases.signals(), 1.4)
    yield from training("2D forward and backward", cases.images(), 2)
    yield from training("other 2D forward and backward", cases.unlisted_images(), None)
    yield from training("1D forward and backward", cases.signals(), 1.4)
    for layer in cases.direct_layers():
        yield from direct_forward(layer)
