"""Whole networks at batch 1, beside ONNX Runtime."""

import io
import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import headrace as hr
from benchmarks.harness import (
    Result,
    Samples,
    UnavailableError,
    check_agreement,
    race,
    timed,
)
from benchmarks.machine import import_torch

# The least speed, as a multiple of ONNX Runtime's.
TARGETS = {"alexnet": 1.0, "vgg16": 1.8, "resnet18": 1.3, "resnet50": 1.0}


def onnx_runtime(twin: Any, image: np.ndarray) -> Callable[[], np.ndarray]:
    """A fully optimised session over PyTorch's own export, with fixed shapes and bound buffers."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read as the library loads.
    try:
        import onnxruntime
    except ImportError as error:
        raise UnavailableError("onnxruntime is not installed") from error
    onnxruntime.disable_telemetry_events()

    torch, exported = import_torch(), io.BytesIO()
    names = {"input_names": ["image"], "output_names": ["logits"]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The newer exporter needs onnxscript.
        torch.onnx.export(twin, (torch.tensor(image),), exported, dynamo=False, **names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = hr.get_num_threads()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(exported.getvalue(), options, ["CPUExecutionProvider"])

    logits = np.empty((1, 1000), np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("image", image)
    binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)

    def run() -> np.ndarray:
        session.run_with_iobinding(binding)
        return logits

    return run


def milliseconds(rates: Samples) -> Samples:
    return Samples(tuple(1000 / rate for rate in rates.values))


def compare(name: str) -> Iterator[Result]:
    from benchmarks import torch_networks

    twin = torch_networks.create(name)
    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    model, inputs = (
        hr.networks.create(name, weights=twin.state_dict()),
        {"image": hr.asarray(image)},
    )
    theirs = onnx_runtime(twin, image)
    check_agreement(name, model.run(inputs)["logits"], theirs(), tolerance=1e-4)

    calls = {"headrace": lambda: model.run(inputs), "onnxruntime": theirs}
    rates = race({key: timed(call, seconds=0.3) for key, call in calls.items()})
    yield Result(name, milliseconds(rates["headrace"]), "ms")
    yield Result("  ONNX Runtime", milliseconds(rates["onnxruntime"]), "ms")
    ratio = rates["headrace"] / rates["onnxruntime"]
    yield Result("  against ONNX Runtime", ratio, "x", at_least=TARGETS[name])
    if name == "vgg16":
        profiles = [model.profile(inputs) for _ in range(5)]
        sums = Samples(tuple(profile.forward_ms / profile.total_ms for profile in profiles))
        yield Result("  the layers' times, of the untimed pass", sums, "%", 0.95, 1.05)


def run() -> Iterator[Result]:
    import_torch()
    for name in TARGETS:
        yield from compare(name)
