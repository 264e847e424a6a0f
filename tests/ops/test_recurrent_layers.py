"""Recurrent layers and cells, fused and unfused, against the float64 reference."""

import os
from dataclasses import replace

import numpy as np
import pytest
from op_checks import STEP, directions
from recurrent_cases import (
    ALGORITHMS,
    KINDS,
    LANDMARKS,
    Layer,
    assert_all_close,
    assert_same_bits,
    random_layers,
)

import headrace as hr

CASES = int(os.environ.get("HEADRACE_OP_CASES", "60")) // 4

each_kind = pytest.mark.parametrize("kind", KINDS)
each_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)


def check(layer, device, algorithm):
    model, (outputs, gradients) = layer.model(device, algorithm), layer.reference()
    found = model.run(layer.inputs, layer.outputs)
    slopes = model.gradients(layer.inputs, "score", layer.variables)
    assert_all_close(found, outputs, layer)
    assert_all_close(slopes, gradients(), layer)
    assert not found["y"].numpy()[layer.padding].any(), layer
    assert not slopes["x"].numpy()[layer.padding].any(), layer


@each_kind
def test_the_reference_s_gradients_match_its_finite_differences(kind):
    layer = Layer(kind, steps=3, hidden=3, num_layers=2, bidirectional=True, ragged=True)

    def score(name, step):
        outputs, _ = layer.reference({name: layer.variables[name] + step})
        return sum((value * layer.seeds[key]).sum() for key, value in outputs.items())

    for name, gradient in layer.reference()[1]().items():
        *_, last, everywhere = directions(layer.generator(name), gradient)
        for step in STEP * last, STEP * everywhere:
            slope = (score(name, step) - score(name, -step)) / 2
            assert (gradient * step).sum() == pytest.approx(slope, abs=1e-7 * STEP), name


@each_kind
@each_algorithm
def test_random_layers_match_the_reference(device, kind, algorithm):
    for layer in random_layers(kind, CASES):
        check(layer, device, algorithm)


@each_kind
@pytest.mark.parametrize("landmark", LANDMARKS)
def test_each_path_of_the_fused_kernels_matches_the_reference(device, kind, landmark):
    check(Layer(kind, **LANDMARKS[landmark]), device, "fused")


@each_kind
@each_algorithm
@pytest.mark.parametrize("empty", ["steps", "batch"])
def test_nothing_to_do_keeps_the_state(device, kind, algorithm, empty):
    for ragged in False, True:
        layer = Layer(kind, num_layers=2, bidirectional=True, ragged=ragged, **{empty: 0})
        check(layer, device, algorithm)


@each_kind
@each_algorithm
def test_lengths_that_are_all_zero_keep_the_state(device, kind, algorithm):
    layer = Layer(kind, ragged=True, bidirectional=True)
    model, inputs = layer.model(device, algorithm), layer.inputs | {"lengths": np.zeros(3, int)}
    kept = {name: inputs[f"{name}0"] for name in layer.states}
    assert_all_close(model.run(inputs, layer.outputs), kept | {"y": 0 * layer.seeds["y"]})
    zeros = {name: np.zeros(value.shape) for name, value in layer.variables.items()}
    passed = {f"{name}0": layer.seeds[name] for name in layer.states}
    assert_all_close(model.gradients(inputs, "score", layer.variables), zeros | passed)


@each_kind
@each_algorithm
def test_any_one_output_or_gradient_may_be_asked_for_alone(device, kind, algorithm):
    layer = Layer(kind, steps=3, num_layers=2, ragged=True)
    model, (outputs, gradients) = layer.model(device, algorithm), layer.reference()
    for name, expected in outputs.items():
        assert_all_close(model.run(layer.inputs, [name]), {name: expected})
    for name, expected in gradients().items():
        assert_all_close(model.gradients(layer.inputs, "score", [name]), {name: expected})


@each_kind
@each_algorithm
def test_one_model_takes_batches_of_any_size_and_length(device, kind, algorithm):
    first = Layer(kind, ragged=True, bidirectional=True)
    model = first.model(device, algorithm)
    for batch, steps in (3, 5), (1, 2), (14, 3), (2, 0), (3, 5):
        layer = replace(first, batch=batch, steps=steps)
        outputs, _ = layer.reference(first.parameters)
        assert_all_close(model.run(layer.inputs, layer.outputs), outputs, layer)


@pytest.mark.parametrize("kind", ["lstm", "gru", "gru_reset_first", "tanh"])
@pytest.mark.filterwarnings("ignore:overflow")  # In the reference.
def test_saturated_gates_stay_finite(device, kind):
    layer = Layer(kind)
    huge = {"x": np.float32(1e30) * layer.inputs["x"]}
    model, (outputs, _) = layer.model(device), layer.reference(huge)
    assert_all_close(model.run(layer.inputs | huge, layer.outputs), outputs)
    for name, gradient in model.gradients(layer.inputs | huge, "score", layer.variables).items():
        assert np.isfinite(gradient.numpy()).all(), name


@each_kind
@each_algorithm
@pytest.mark.float32
def test_a_nan_spoils_only_the_rest_of_its_own_sequence(device, kind, algorithm):
    layer = Layer(kind)
    x, spoiled = layer.inputs["x"].copy(), np.zeros(layer.seeds["y"].shape, bool)
    x[1, 2, 0], spoiled[1, 2:] = np.nan, True
    y = layer.model(device, algorithm).run(layer.inputs | {"x": x}, ["y"])["y"]
    np.testing.assert_array_equal(np.isnan(y.numpy()), spoiled)


@each_kind
def test_auto_is_the_fused_algorithm(device, kind):
    layer = Layer(kind, hidden=35)
    auto, fused = (layer.model(device, name).run(layer.inputs) for name in ("auto", "fused"))
    assert_same_bits(auto, fused)


@pytest.mark.parametrize("kind", ["lstm", "gru", "gru_reset_first"])
@pytest.mark.parametrize(("bias", "given"), [(True, "hc"), (False, "")])
def test_a_chain_of_cells_is_a_layer(device, kind, bias, given):
    layer = Layer(kind, steps=3, hidden=19, bias=bias, given=given, batch_first=False, scored="hc")
    g, (op, own, _) = hr.Graph(), KINDS[kind]
    inputs = {name: g.input(name, array.shape) for name, array in layer.inputs.items()}
    state = [g.squeeze(inputs[f"{name}0"], 0) if given else None for name in layer.states]
    for t in range(layer.steps):
        x = g.squeeze(g.slice(inputs["x"], 0, t, t + 1), 0)
        shared = {"bias": bias, "name": "r", "reuse": t > 0, **own}
        if op == "lstm":
            state = g.lstm_cell(x, layer.hidden, state, **shared)
        else:
            state = [g.gru_cell(x, layer.hidden, *state, **shared)]
    final = {name: g.unsqueeze(value, 0) for name, value in zip(layer.states, state, strict=True)}
    for name, value in final.items():
        g.output(name, value)
    g.output("score", sum(g.sum(value * layer.seeds[name]) for name, value in final.items()))

    def as_a_cell_s(arrays):
        return {name.removesuffix("_l0"): value for name, value in arrays.items()}

    model, (outputs, gradients) = hr.Model(g, device=device), layer.reference()
    model.load_parameters(as_a_cell_s(layer.parameters))
    assert_all_close(model.run(layer.inputs, final), {name: outputs[name] for name in final})
    expected = as_a_cell_s(gradients())
    assert_all_close(model.gradients(layer.inputs, "score", expected), expected)


@each_kind
def test_dropout_is_the_same_fused_and_unfused_and_only_in_training(device, kind):
    layer = Layer(kind, num_layers=3, bidirectional=True, ragged=True, dropout=0.4)
    models = [layer.model(device, algorithm) for algorithm in ALGORITHMS]
    fused, unfused = (m.gradients(layer.inputs, "score", layer.variables, True) for m in models)
    assert_all_close(fused, {name: value.numpy() for name, value in unfused.items()})
    outputs, gradients = layer.reference()
    assert_all_close(models[0].run(layer.inputs, layer.outputs), outputs)
    assert np.abs(fused["x"].numpy() - gradients()["x"]).max() > 1e-3


@each_algorithm
def test_dropout_draws_a_new_mask_between_each_two_layers_and_at_each_update(device, algorithm):
    layer = Layer("relu", 20, 5, 30, 30, num_layers=3, bias=False, given="", dropout=0.5)
    model = layer.model(device, algorithm)
    model.load_parameters({name: np.eye(30) * ("_ih" in name) for name in layer.parameters})
    trainer = hr.Trainer(model, hr.SGD(lr=0), loss="score")
    ones = {"x": np.ones_like(layer.inputs["x"])}
    first, second = (trainer.step(ones, ["y"])["y"].numpy() for _ in range(2))
    assert set(np.unique(first)) == {0, 4}
    assert (first > 0).mean() == pytest.approx(1 / 4, abs=0.04)
    assert (first * second > 0).mean() == pytest.approx(1 / 16, abs=0.02)
