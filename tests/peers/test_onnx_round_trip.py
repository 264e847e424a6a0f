"""An export has exactly the model's parameters, under their names, whatever reads them."""

import numpy as np
import onnx
import pytest
from onnx_support import assert_exports, assert_same, make_model, node, normal, run, saved

import headrace as hr

INPUTS = {"x": normal(np.random.default_rng(0), 2, 3, 4)}


def cells(g, x):
    h, _ = g.lstm_cell(g.mean(x, 1), 4, name="first")
    return g.gru_cell(h, 4, bias=False, name="second")


def layer_named_as_parameter(g, x):
    return g.relu(x, name="scale") * g.parameter("scale", shape=4)


def output_named_as_parameter(g, x):
    return x * g.parameter("y", shape=4)


def names_that_an_export_makes_up(g, x):
    x = g.relu(g.gru(x, 4, num_layers=2, name="stack")[0] + 1, name="constant")
    x = g.tanh(g.tanh(x, name="stack_2"), name="stack/GRU")
    return x * g.parameter("stack.W_l0", shape=4) * g.parameter("constant", shape=4)


def scalars(g, x):
    low, high = (g.parameter(name, value=np.array(v, "f")) for name, v in [("a", 0), ("b", 6)])
    return g.clip(x, low, high) * g.parameter("temperature", shape=())


def long_name(g, x):
    return g.dense(x, 2, name="layer" * 190)


def norms_without_weights(g, x):
    return g.layer_norm(g.batch_norm(x, affine=False), elementwise_affine=False)


def constant_weights(g, x):
    return g.matmul(x, np.ones((4, 4), np.float32)) + g.parameter("bias", shape=4)


def layers_used_twice(g, x):
    for reuse in False, True:
        x = g.batch_norm(g.rnn(x, 4, name="rnn", reuse=reuse)[0], name="norm", reuse=reuse)
    return x


def only_a_second_use(g, x):
    g.gru(x, 4, name="gru")
    return g.gru(-x, 4, name="gru", reuse=True)[0]


def recurrent_weight_used_elsewhere(g, x):
    weight = g.parameter("lstm.weight_hh_l0", shape=(16, 4))
    return g.lstm(x, 4, bidirectional=True, name="lstm", reuse=True)[0] + g.mean(weight)


def layers_that_share_some_weights(g, x):
    y, _ = g.gru(x, 4, num_layers=2, name="gru")
    return g.gru(y, 4, bias=False, name="gru", reuse=True)[0]


def parameters_that_nothing_reads(g, x):
    g.lstm(x, 2, name="unused")
    return g.reshape(x, (-1,)) + g.cast(g.shape(g.parameter("ruler", shape=3)), "float32")


def parameter_as_output(g, x):
    g.output("copy", g.detach(weight := g.parameter("weight", shape=4)))
    return x * weight


def zero_state(g, x):
    return g.gru(x, 4, state=g.parameter("h0", shape=(1, 2, 4), init="zeros"))[0]


def arrays(model):
    return {name: value.numpy() for name, value in sorted(model.parameters().items())}


def assert_round_trip(model, fresh, path):
    loaded = assert_exports(model, path, INPUTS)
    assert_same(arrays(loaded), arrays(model), 0)
    fresh.load_parameters({name: value + 1 for name, value in arrays(model).items()})
    fresh.load_parameters(path)
    assert_same(arrays(fresh), arrays(model), 0)
    return loaded


def graph_of(make):
    graph = hr.Graph()
    graph.output("y", make(graph, graph.input("x", (2, 3, 4))))
    return graph


@pytest.mark.parametrize(
    "make",
    [
        cells,
        layer_named_as_parameter,
        output_named_as_parameter,
        names_that_an_export_makes_up,
        scalars,
        long_name,
        norms_without_weights,
        constant_weights,
        layers_used_twice,
        only_a_second_use,
        recurrent_weight_used_elsewhere,
        layers_that_share_some_weights,
        parameters_that_nothing_reads,
        parameter_as_output,
        zero_state,
    ],
)
def test_a_model_loads_its_own_export(make, tmp_path):
    graph, path = graph_of(make), tmp_path / "m.onnx"
    model = hr.Model(graph)
    loaded = assert_round_trip(model, hr.Model(graph), path)
    assert_round_trip(loaded, hr.load(path), tmp_path / "again.onnx")

    # What was shared is still shared, so it follows new values everywhere.
    moved = {name: value + 0.25 for name, value in arrays(model).items()}
    model.load_parameters(moved)
    loaded.load_parameters(moved)
    assert_same(run(loaded, INPUTS), run(model, INPUTS))


def test_layers_and_initializers_keep_their_names(tmp_path):
    model = hr.Model(graph_of(names_that_an_export_makes_up))
    model.save(tmp_path / "m.onnx")
    graph = onnx.load(tmp_path / "m.onnx").graph
    ops = {layer.name: layer.op_type for layer in graph.node}
    names = ["stack", "constant", "stack_2", "stack/GRU"]
    assert [ops[name] for name in names] == ["GRU", "Relu", "Tanh", "Tanh"]
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    assert (shapes["stack.W_l0"], shapes["constant"]) == ([4], [4])


@pytest.mark.parametrize("direction", ["forward", "reverse"])
def test_an_imported_model_loads_its_own_export(direction, tmp_path):
    rng = np.random.default_rng(0)
    weights = {"W": normal(rng, 1, 6, 4), "R": normal(rng, 1, 6, 2), "lengths": np.int32([2, 1, 2])}
    layer = node("GRU", ["x", "W", "R", "", "lengths"], ["y"], hidden_size=2, direction=direction)
    path = saved(make_model([layer], INPUTS, weights), tmp_path)
    assert_round_trip(hr.load(path), hr.load(path), tmp_path / "again.onnx")


def test_an_export_without_its_list_of_parameters_is_an_ordinary_file(tmp_path):
    model = hr.Model(graph_of(lambda g, x: g.dense(g.gru(x, 4, num_layers=2)[0], 2)))
    model.save(tmp_path / "m.onnx")
    file = onnx.load(tmp_path / "m.onnx")
    (entry,) = file.metadata_props
    entry.value = entry.value[:-1]
    with pytest.raises(hr.FormatError, match="its metadata 'headrace.parameters'"):
        hr.load(saved(file, tmp_path))
    file.ClearField("metadata_props")
    assert_same(arrays(hr.load(saved(file, tmp_path))), arrays(model), 0)
