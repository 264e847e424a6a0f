"""What a whole model must do: load, agree with ONNX Runtime, and survive both file formats."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx_support import assert_same, describe, run, run_in_peer, session_of

import headrace as hr

TOLERANCE = 1e-4


@dataclass
class Errors:
    """The worst of any element, in any output and call."""

    absolute: float = 0
    scaled: float = 0  # Over the largest magnitude in its output.

    def add(self, actual, expected):
        for name, wanted in expected.items():
            error = float(np.abs(actual[name] - wanted).max())
            self.absolute = max(self.absolute, error)
            self.scaled = max(self.scaled, error / float(np.abs(wanted).max()))


def assert_informative(outputs):
    """Outputs that have died away, or that are all one number, would match whatever went wrong."""
    for name, y in outputs.items():
        assert np.isfinite(y).all(), f"{name} is not finite"
        assert np.abs(y).max() > 100 * TOLERANCE, f"{name} is all near zero"
        assert y.size == 1 or np.ptp(y) > 100 * TOLERANCE * np.abs(y).max(), f"{name} is flat"


def cut_at(path, names, examples, folder):
    """A copy of the file, with its examples, whose parts can be compared one by one.

    Each named value becomes an output. The nodes that read it get ONNX Runtime's value as an input
    instead, so both runtimes start each part from the same bits.
    """
    model, copy = onnx.load(path), folder / "cut.onnx"
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    onnx.save(model, copy)
    peer = session_of(copy)
    values = [run_in_peer(peer, inputs) for inputs in examples]
    given = {name: f"given_{index}" for index, name in enumerate(names)}
    for node in model.graph.node:
        node.input[:] = [given.get(name, name) for name in node.input]
    for name in names:
        first, second = (found[name] for found in values)
        shape = [a if a == b else None for a, b in zip(first.shape, second.shape, strict=True)]
        model.graph.input.append(describe(given[name], first, shape))
    onnx.save(model, copy)
    return copy, [
        inputs | {given[name]: found[name] for name in names}
        for inputs, found in zip(examples, values, strict=True)
    ]


def check_model(path, examples, folder, twin=None, full_scale=None):
    """Gives the errors against ONNX Runtime, which runs the same file or its `twin`.

    `folder` is for the copies that are saved. The tolerance is a share of `full_scale`, or by
    default of each output's largest magnitude.
    """

    def assert_close(actual, expected, context):
        largest = max(np.abs(y).max() for y in expected.values())
        assert_same(actual, expected, TOLERANCE * (full_scale or largest) / largest, context)

    model, peer, errors = hr.load(path), session_of(twin or path), Errors()
    results = [run(model, inputs) for inputs in examples]
    for inputs, actual in zip(examples, results, strict=True):
        expected = run_in_peer(peer, inputs)
        assert_informative(expected)
        assert_close(actual, expected, "against ONNX Runtime:")
        errors.add(actual, expected)
    del peer

    native, exported = folder / "copy.safetensors", folder / "copy.onnx"
    try:
        model.save(native)
        model.save(exported)
        onnx.checker.check_model(exported, full_check=True)
        from_native, from_onnx, peer = hr.load(native), hr.load(exported), session_of(exported)
        for inputs, own in zip(examples, results, strict=True):
            assert_same(run(from_native, inputs), own, 0, "from safetensors:")
            assert_close(run(from_onnx, inputs), own, "from its export:")
            assert_close(run_in_peer(peer, inputs), own, "its export in ONNX Runtime:")
    finally:  # They are large, and pytest keeps its folders.
        native.unlink(missing_ok=True)
        exported.unlink(missing_ok=True)
    return errors
