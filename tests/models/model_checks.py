"""What a whole model must do: load, agree with ONNX Runtime, and survive both file formats."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx_support import assert_same, run, run_in_peer, session_of

import headrace as hr

TOLERANCE = 1e-4  # Of the largest magnitude in each output.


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


def check_model(path, examples, folder, twin=None):
    """Gives the errors against ONNX Runtime, which runs the same file or its `twin`.

    `folder` is for the copies that are saved.
    """
    model, peer, errors = hr.load(path), session_of(twin or path), Errors()
    results = [run(model, inputs) for inputs in examples]
    for inputs, actual in zip(examples, results, strict=True):
        expected = run_in_peer(peer, inputs)
        assert_informative(expected)
        assert_same(actual, expected, TOLERANCE, "against ONNX Runtime:")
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
            assert_same(run(from_onnx, inputs), own, TOLERANCE, "from its export:")
            assert_same(run_in_peer(peer, inputs), own, TOLERANCE, "its export in ONNX Runtime:")
    finally:  # They are large, and pytest keeps its folders.
        native.unlink(missing_ok=True)
        exported.unlink(missing_ok=True)
    return errors
