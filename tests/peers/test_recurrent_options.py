"""Recurrent layers with other activations, clipping, coupled gates and peepholes."""

import numpy as np
import pytest
from onnx_support import assert_exports, assert_imports, make_model, node, normal, run, saved

import headrace as hr

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


def layer_file(folder, op, directions, peepholes=None, **attributes):
    """A file with one node that has lengths and states, and its inputs."""
    rng = np.random.default_rng(0)
    states, rows = ["h", "c"][: 1 + (op == "LSTM")], 5 * GATES[op]
    inputs = {"x": normal(rng, 6, 4, 3), "lengths": np.int32([3, 1, 6, 4])}
    inputs |= {f"{state}0": normal(rng, directions, 4, 5) for state in states}
    shapes = {"W": (rows, 3), "R": (rows, 5), "B": (2 * rows,)}
    weights = {name: normal(rng, directions, *shape, scale=0.4) for name, shape in shapes.items()}
    reads = ["x", *weights, *list(inputs)[1:]]
    if peepholes is not None:
        weights["P"] = normal(rng, directions, 15, scale=peepholes)
        reads.append("P")
    attributes.setdefault("direction", "bidirectional" if directions == 2 else "forward")
    layer = node(op, reads, ["y", *states], "r", hidden_size=5, **attributes)
    shapes = {"x": ("steps", 4, 3)}
    return saved(make_model([layer], inputs, weights, layer.output, shapes=shapes), folder), inputs


def functions(names, alpha=(), beta=()):
    lists = {"activations": names.split(), "activation_alpha": alpha, "activation_beta": beta}
    return {name: values for name, values in lists.items() if values}


@pytest.mark.parametrize(
    ("op", "directions", "attributes"),
    [
        ("LSTM", 1, functions("HardSigmoid Relu Softsign")),
        ("LSTM", 1, functions("Sigmoid Elu LeakyRelu") | {"direction": "reverse"}),
        (
            "LSTM",
            2,
            functions("Sigmoid Tanh Tanh Sigmoid ScaledTanh Affine", [1.5, 0.7], [0.6, 0.1]),
        ),
        ("LSTM", 1, functions("HardSigmoid ThresholdedRelu Softplus", [0.3, 0.2], [0.4])),
        ("LSTM", 1, {"clip": 0.5}),
        ("LSTM", 1, {"input_forget": 1}),
        ("LSTM", 2, {"peepholes": 0.5}),
        ("LSTM", 1, {"peepholes": 0.5, "input_forget": 1, "clip": 1.0, "direction": "reverse"}),
        ("GRU", 2, functions("HardSigmoid Elu Sigmoid LeakyRelu", [0.25, 0.5, 0.3], [0.4])),
        ("GRU", 1, functions("Sigmoid Softsign") | {"linear_before_reset": 1, "clip": 0.7}),
        ("RNN", 2, functions("Relu Tanh")),
        ("RNN", 2, functions("Tanh LeakyRelu", [0.3, 0.3])),
        ("RNN", 1, functions("ScaledTanh", [1.5], [0.6]) | {"clip": 0.9}),
    ],
)
def test_import_and_export_agree_with_onnx_runtime(op, directions, attributes, tmp_path):
    path, inputs = layer_file(tmp_path, op, directions, **attributes)
    longer = inputs | {"x": np.concatenate([inputs["x"]] * 2), "lengths": np.int32([12, 2, 7, 9])}
    model = assert_imports(path, inputs, longer)
    again = assert_exports(model, tmp_path / "again.onnx", inputs)
    assert set(again.parameters()) == set(model.parameters())
    model.save(tmp_path / "again.safetensors")
    restored = hr.load(tmp_path / "again.safetensors")
    np.testing.assert_array_equal(run(restored, inputs)["y"], run(model, inputs)["y"])


@pytest.mark.parametrize(
    ("op", "attributes", "algorithm"),
    [
        ("LSTM", functions("Sigmoid Tanh Tanh Sigmoid Tanh Tanh") | {"peepholes": 0}, "fused"),
        ("GRU", functions("Sigmoid Relu Sigmoid Relu"), "unfused"),
        ("RNN", functions("Relu Elu"), "fused"),
        ("RNN", {"clip": 1.0}, "unfused"),
    ],
)
def test_a_direction_with_the_usual_arithmetic_stays_fused(op, attributes, algorithm, tmp_path):
    path, inputs = layer_file(tmp_path, op, 2, **attributes)
    layers = {layer.name: layer for layer in hr.load(path).profile(inputs, repeats=1).layers}
    assert layers["r"].algorithm == algorithm


def test_peepholes_that_are_zero_survive_an_export(tmp_path):
    g = hr.Graph()
    x = g.input("x", ("batch", "steps", 3))
    g.output("y", g.lstm(x, 4, 2, True, bias=False, peepholes=True, name="r")[0])
    model = hr.Model(g)
    model.load_parameters({"r.peephole_l1": np.zeros(12, np.float32)}, strict=False)
    model.load_parameters({"r.peephole_l1_reverse": np.zeros(12, np.float32)}, strict=False)
    inputs = {"x": normal(np.random.default_rng(0), 2, 3, 3)}
    again = assert_exports(model, tmp_path / "model.onnx", inputs)
    assert set(again.parameters()) == set(model.parameters())


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        (functions("Sigmoid Tanh"), "as many functions as"),
        (functions("Sigmoid Elu Tanh", [float("nan")]), "finite arguments"),
        ({"clip": -1.0}, "clip must be positive"),
    ],
)
def test_invalid_nodes_are_refused(attributes, message, tmp_path):
    with pytest.raises(hr.FormatError, match=message):
        hr.load(layer_file(tmp_path, "LSTM", 1, **attributes)[0])
