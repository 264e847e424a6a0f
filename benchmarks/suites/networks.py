"""Whole networks at batch 1, beside ONNX Runtime."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import headrace as hr
from benchmarks.harness import (
    Result,
    Samples,
    check_agreement,
    milliseconds,
    race,
    timed,
)
from benchmarks.machine import import_torch
from benchmarks.models import peers

# The least speed, as a multiple of ONNX Runtime's.
TARGETS = {"alexnet": 1.0, "vgg16": 1.8, "resnet18": 1.3, "resnet50": 1.0}


def onnx_runtime(twin: Any, image: np.ndarray) -> peers.Run:
    """On PyTorch's own export, with fixed shapes."""
    torch, exported = import_torch(), io.BytesIO()
    names = {"input_names": ["image"], "output_names": ["logits"]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # The newer exporter needs onnxscript.
        torch.onnx.export(twin, (torch.tensor(image),), exported, dynamo=False, **names)
    return peers.bound_run(peers.session_of(exported.getvalue()), {"image": image})


def compare(name: str) -> Iterator[Result]:
    from benchmarks import torch_networks

    twin = torch_networks.create(name)
    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    model, inputs = (
        hr.networks.create(name, weights=twin.state_dict()),
        {"image": hr.asarray(image)},
    )
    theirs = onnx_runtime(twin, image)
    check_agreement(name, model.run(inputs)["logits"], theirs()["logits"], tolerance=1e-4)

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
