"""Recurrent layers on the CPU that are wide enough for paired products, where it has those.

Pairing adds inputs to weights, so these are the operands that it would round away if it did not
scale them. The bounds are those of plain products, and hold on every instruction set.
"""

from dataclasses import replace

import numpy as np
import pytest
from recurrent_cases import KINDS, Layer, assert_all_close

import headrace as hr

WIDE = {"batch": 13, "steps": 6, "features": 263, "hidden": 259}
SIZES = {
    "odd": {},
    "whole turns and vectors": {"features": 288, "hidden": 288},
    "ragged": {"batch": 23, "ragged": True, "bidirectional": True, "batch_first": False},
    "no initial state": {"given": "", "bias": False},
    "one sequence": {"batch": 1, "steps": 101},
    "deep": {"steps": 5, "features": 1231, "hidden": 409},
    "many rows": {"batch": 211, "steps": 5},
}
LAYER = Layer("lstm", **WIDE | {"steps": 15})  # With rows enough for the weights' gradients too.
W_IH, W_HH = "r.weight_ih_l0", "r.weight_hh_l0"


def compute(layer, replaced):
    """The outputs and the gradients, and the reference's, with some arrays replaced."""
    replaced = {name: value.astype(np.float32) for name, value in replaced.items()}
    model = layer.model("cpu")
    model.load_parameters({k: replaced.get(k, v) for k, v in layer.parameters.items()})
    inputs = {k: replaced.get(k, v) for k, v in layer.inputs.items()}
    found = {
        **model.run(inputs, layer.outputs),
        **model.gradients(inputs, "score", layer.variables),
    }
    outputs, gradients = layer.reference(replaced)
    return found, outputs | gradients()


def assert_close_in_units(found, expected, units):
    """Some arrays are first divided by their `units`, so that their small parts count too."""
    for name, unit in units.items():
        found[name] = hr.asarray((found[name].numpy() / unit).astype(np.float32))
        expected[name] = expected[name] / unit
    assert_all_close(found, expected)


@pytest.mark.parametrize("kind", ["lstm", "gru", "gru_reset_first", "tanh"])
@pytest.mark.parametrize("size", SIZES)
def test_wide_layers_match_the_reference(kind, size):
    assert_all_close(*compute(Layer(kind, **WIDE | SIZES[size]), {}))


@pytest.mark.parametrize("share", [0.01, 1])
def test_each_feature_may_have_its_own_unit(share):
    rng = np.random.default_rng(0)
    exponents = rng.uniform(-8, 8, LAYER.features)
    exponents[max(2, int(share * LAYER.features)) :] = 0
    units = 10**exponents
    x = LAYER.inputs["x"] * units * (rng.random(LAYER.inputs["x"].shape) < 0.5)
    found, expected = compute(LAYER, {"x": x, W_IH: LAYER.parameters[W_IH] / units})
    assert_close_in_units(found, expected, {"x": 1 / units, W_IH: units})


def test_each_sequence_may_have_its_own_scale():
    layer = replace(LAYER, kind="relu", bias=False, given="")
    scales = np.logspace(-25, 25, layer.batch)[:, None, None]
    found, expected = compute(layer, {"x": layer.inputs["x"] * scales})
    assert_close_in_units(found, expected, {"y": scales})


@pytest.mark.filterwarnings("ignore:overflow")  # In the reference.
def test_a_huge_weight_leaves_the_other_units_accurate():
    weights = LAYER.parameters[W_IH].copy()
    weights[5, 7] = 1e8
    found, expected = compute(LAYER, {W_IH: weights})
    assert_all_close({"y": found["y"]}, {"y": expected["y"]})


def test_positive_inputs_lose_no_digits():
    layer = replace(LAYER, features=4096, steps=5)
    assert_all_close(*compute(layer, {"x": 1 + layer.inputs["x"] / 10}))


def test_one_hot_inputs_and_an_identity_matrix():
    layer = replace(LAYER, kind="relu")
    x = np.eye(layer.features)[layer.inputs["x"].argmax(-1)]
    found, expected = compute(layer, {"x": x, W_HH: np.eye(layer.hidden)})
    assert_all_close(found, expected)
    unused = ~x.any((0, 1))
    assert unused.any()
    assert not found[W_IH].numpy()[:, unused].any()


def test_zeros_give_exact_zeros():
    layer = replace(LAYER, kind="tanh", bias=False, given="")
    x = layer.inputs["x"].copy()
    x[3] = 0
    assert not compute(layer, {"x": x})[0]["y"].numpy()[3].any()


@pytest.mark.parametrize("kind", KINDS)
def test_a_nan_spoils_only_the_rest_of_its_own_sequence(kind):
    layer = replace(LAYER, kind=kind)
    model, x = layer.model("cpu"), layer.inputs["x"].copy()
    expected = model.run(layer.inputs, ["y"])["y"].numpy().copy()
    x[1, 2, 0], expected[1, 2:] = np.nan, np.nan
    np.testing.assert_array_equal(model.run(layer.inputs | {"x": x}, ["y"])["y"].numpy(), expected)


def test_one_model_takes_few_rows_and_many_and_new_weights():
    model = LAYER.model("cpu")
    for factor in 1, -0.3:
        parameters = {name: factor * value for name, value in LAYER.parameters.items()}
        model.load_parameters(parameters)
        for layer in LAYER, replace(LAYER, batch=2, steps=2):
            assert_all_close(model.run(layer.inputs, layer.outputs), layer.reference(parameters)[0])
