"""Imports of ONNX's picking ops, in the forms that its node tests do not have."""

import numpy as np
import pytest
from onnx_support import assert_imports, make_model, node, normal, saved

import headrace as hr

RNG = np.random.default_rng(0)
X = normal(RNG, 3, 4, 5)
LENGTHS = np.array([4, 0, 2])


def model_of(op, inputs, constants=(), outputs="y", opset=18, **attributes):
    """The inputs' first two axes are dynamic."""
    inputs = {f"x{index}": x for index, x in enumerate(inputs)}
    weights = {f"constant{index}": x for index, x in enumerate(constants)}
    shapes = {
        name: [f"{name}_{a}" if a < 2 else n for a, n in enumerate(x.shape)]
        for name, x in inputs.items()
    }
    nodes = [node(op, [*inputs, *weights], list(outputs), **attributes)]
    return make_model(nodes, inputs, weights, outputs, opset, shapes), inputs


CASES = {
    "TopK of opset 9": model_of("TopK", [X], outputs="vi", opset=9, k=2, axis=1),
    "Scatter": model_of("Scatter", [X, RNG.integers(3, size=(1, 4, 2)), X[:1, :, 3:]], opset=10),
    "GatherND": model_of("GatherND", [X, RNG.integers(-4, 4, (3, 6, 2))], batch_dims=1),
    "CumSum": model_of("CumSum", [LENGTHS], [np.int32(-1)], reverse=1),
    "Split": model_of("Split", [X], outputs="ab", axis=0, num_outputs=2),
    "OneHot": model_of(
        "OneHot", [np.array([[0, -1], [3, -4]])], [np.int64(3), np.float32([2, 5])], axis=1
    ),
    "EyeLike": model_of("EyeLike", [X[0]], k=-1),
    "ReverseSequence": model_of("ReverseSequence", [X, LENGTHS], batch_axis=0, time_axis=1),
    "TensorScatter": model_of(
        "TensorScatter", [X, -X[:, :2], LENGTHS + 1], opset=24, mode="circular"
    ),
    "Compress": model_of("Compress", [X, LENGTHS > 0], axis=-1),
    "NonZero": model_of("NonZero", [X > 0]),
}


@pytest.mark.parametrize("case", CASES)
def test_a_node_with_dynamic_axes(case, tmp_path):
    model, inputs = CASES[case]
    assert_imports(saved(model, tmp_path), inputs)


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (model_of("CumSum", [X], [np.array([0, 1])]), "one number"),
        (model_of("OneHot", [LENGTHS], [np.int64(3), X[0, 0]]), "list of two"),
        (model_of("ReverseSequence", [X, LENGTHS], time_axis=1), "first two axes"),
        (model_of("TensorScatter", [X, X], axis=0, opset=24), "batch's"),
        (model_of("ScatterND", [X], [LENGTHS[None], X[0, 0, :1]], reduction="sum"), "reduction"),
        (model_of("EyeLike", [X]), "no matrix"),
        (model_of("Compress", [X, X > 0]), "no vector"),
    ],
)
def test_an_invalid_node_is_refused(case, cause, tmp_path):
    with pytest.raises(hr.FormatError, match=cause):
        hr.load(saved(case[0], tmp_path))
