"""An exported loss treats a masked class as the model does."""

import numpy as np
from onnx_support import assert_exports

import headrace as hr


def test_a_masked_class_of_probability_zero_adds_nothing(tmp_path):
    g = hr.Graph()
    logits, target = g.input("logits", (2, 3)), g.input("target", (2, 3))
    g.output("losses", g.cross_entropy(logits, target, reduction="none"))
    batch = {"logits": np.float32([[-np.inf, 0, 0]] * 2), "target": np.eye(3, dtype="f")[:2]}
    loaded = assert_exports(hr.Model(g), tmp_path / "model.onnx", batch)
    np.testing.assert_allclose(loaded.run(batch)["losses"].numpy(), [np.inf, np.log(2)], 1e-6)
