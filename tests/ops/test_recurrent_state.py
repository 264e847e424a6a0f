"""What lasts from call to call: carried state and packed weights, on one thread and on many."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from recurrent_cases import ALGORITHMS, KINDS, Layer, assert_all_close, assert_same_bits

import headrace as hr

pytestmark = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def set_threads():
    before = hr.get_num_threads()
    yield hr.set_num_threads
    hr.set_num_threads(before)


def stream(model, layer, cuts):
    """Runs x in pieces, with the state updated in place."""
    state = {k: hr.asarray(layer.inputs[f"{k}0"], copy=True).to(model.device) for k in layer.states}
    carried, pieces = {f"{name}0": tensor for name, tensor in state.items()}, []
    for x in np.split(layer.inputs["x"], cuts, axis=1):
        pieces.append(model.run({"x": x, **carried}, layer.outputs, into=state)["y"].numpy())
    return {"y": hr.asarray(np.concatenate(pieces, axis=1)), **state}


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("batch", "num_layers"), [(1, 1), (5, 1), (2, 2)])
def test_streaming_in_place_equals_one_long_call(device, kind, algorithm, batch, num_layers):
    layer = Layer(kind, batch, steps=7, hidden=37, num_layers=num_layers)
    model = layer.model(device, algorithm)
    whole = {name: value.numpy() for name, value in model.run(layer.inputs, layer.outputs).items()}
    assert_all_close(stream(model, layer, [1, 2, 2, 6]), whole)


def test_packed_weights_follow_updates_and_loads(device, kind):
    layer = Layer(kind, hidden=19, bidirectional=True)
    model = layer.model(device)

    def check(parameters):
        outputs, gradients = layer.reference(parameters)
        assert_all_close(model.run(layer.inputs, layer.outputs), outputs)
        assert_all_close(model.gradients(layer.inputs, "score", layer.variables), gradients())
        return gradients()

    slopes = check(layer.parameters)
    hr.Trainer(model, hr.SGD(lr=0.05), loss="score").step(layer.inputs)
    current = {name: value - 0.05 * slopes[name] for name, value in layer.parameters.items()}
    check(current)
    for name in list(current)[:4]:
        current[name] = -layer.parameters[name]
        model.load_parameters({name: current[name]}, strict=False)
        check(current)


def test_one_layer_s_weights_serve_both_layouts(device, kind):
    layer, g = Layer(kind, given=""), hr.Graph()
    layer.add_to(g, "fused")
    op, own, _ = KINDS[kind]
    x = g.input("time_first", ("steps", "batch", layer.features))
    y, _ = getattr(g, op)(x, layer.hidden, batch_first=False, name="r", reuse=True, **own)
    g.output("again", g.transpose(y, (1, 0, 2)))
    model = hr.Model(g, device=device)
    model.load_parameters(layer.parameters)
    inputs = layer.inputs | {"time_first": layer.relaid(layer.inputs["x"])}
    expected = layer.reference()[0]["y"]
    assert_all_close(model.run(inputs, ["y", "again"]), {"y": expected, "again": expected})


def test_threads_stream_through_one_model_at_once(device, kind):
    layers = [Layer(kind, batch, steps=6, hidden=67) for batch in (1, 1, 2, 9)]
    model = layers[0].model(device)
    with ThreadPoolExecutor(len(layers)) as pool:
        together = list(pool.map(lambda layer: stream(model, layer, range(1, 6)), layers * 2))
    alone = [stream(model, layer, range(1, 6)) for layer in layers]
    for found, expected in zip(together, alone * 2, strict=True):
        assert_same_bits(found, expected)


def test_a_run_sees_one_whole_version_of_weights_that_keep_changing(device, kind):
    layer = Layer(kind, steps=2, hidden=35, num_layers=2)
    model = layer.model(device)
    versions = [layer.parameters, {name: -value for name, value in layer.parameters.items()}]

    def run():
        return model.run(layer.inputs, ["y"])["y"].numpy().tobytes()

    def load_and_run(turn):
        model.load_parameters(versions[turn % 2])
        return run()

    possible = {load_and_run(0), load_and_run(1)}
    with ThreadPoolExecutor(3) as pool:
        assert set(pool.map(load_and_run, range(30))) <= possible


@pytest.mark.parametrize("batch", [1, 29])
def test_the_number_of_threads_does_not_change_a_bit(kind, batch, set_threads):
    layer = Layer(kind, batch, steps=15, features=70, hidden=197, ragged=batch > 1)

    def compute(threads):
        set_threads(threads)
        model = layer.model("cpu")
        outputs = model.run(layer.inputs, layer.outputs)
        return outputs | model.gradients(layer.inputs, "score", layer.variables)

    alone = compute(1)
    for threads in 2, 3, 5:
        assert_same_bits(compute(threads), alone)
