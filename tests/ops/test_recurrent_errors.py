"""What recurrent layers refuse, and how they say so."""

import numpy as np
import pytest
from recurrent_cases import ALGORITHMS, KINDS, Layer, assert_all_close

import headrace as hr


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("batch_first", [True, False])
def test_a_bad_length_is_named_and_changes_nothing(device, kind, algorithm, batch_first):
    layer = Layer(kind, ragged=True, bidirectional=True, batch_first=batch_first)
    model = layer.model(device, algorithm)
    trainer = hr.Trainer(model, hr.SGD(lr=1), loss="score")
    for length in -1, layer.steps + 1, -(2**63), 2**32 + 1:
        inputs = layer.inputs | {"lengths": np.array([0, length, 0])}
        with pytest.raises(hr.OutOfRangeError, match=rf"'r'.*length.* {length}\b"):
            model.run(inputs, ["h"])["h"].numpy()
        with pytest.raises(hr.OutOfRangeError, match=rf"'r'.*length.* {length}\b"):
            trainer.step(inputs, ["score"])["score"].item()
    assert_all_close(model.run(layer.inputs, layer.outputs), layer.reference()[0])


@pytest.mark.parametrize("shape", [(3, 7), (2, 3, 7), (1, 2, 7), (1, 3, 8), (3, 1, 7)])
@pytest.mark.parametrize(
    ("op", "name"), [("lstm", "h0"), ("lstm", "c0"), ("gru", "h0"), ("rnn", "h0")]
)
def test_a_state_of_the_wrong_shape_is_named(device, op, name, shape):
    def build(declared):
        g = hr.Graph()
        state = g.input("carried", declared)
        if op == "lstm":
            state = (state, None) if name == "h0" else (None, state)
        g.output("y", getattr(g, op)(g.input("x", (3, 5, 4)), 7, state=state, name="r")[0])
        return hr.Model(g, device=device)

    with pytest.raises(hr.ShapeError, match=rf"'r'.*state '{name}'.*\(1, 3, 7\)") as raised:
        build(shape)
    assert str(shape) in str(raised.value)
    if len(shape) == 3:  # The same, when the extents are not known until the call.
        model = build(("a", "b", "c"))
        with pytest.raises(hr.ShapeError, match=rf"'r'.*state '{name}'.*\(1, 3, 7\)"):
            model.run({"x": zeros(3, 5, 4), "carried": zeros(*shape)})


@pytest.mark.parametrize(
    ("op", "arguments", "error", "message"),
    [
        ("lstm", {"hidden_size": 0}, hr.InvalidArgumentError, "hidden_size.* 0"),
        ("gru", {"hidden_size": 2**40}, hr.InvalidArgumentError, "hidden_size"),
        ("rnn", {"num_layers": 0}, hr.InvalidArgumentError, "num_layers.* 0"),
        ("lstm", {"num_layers": 10**9}, hr.InvalidArgumentError, "num_layers"),
        ("lstm", {"dropout": 1.5}, hr.InvalidArgumentError, "dropout.*1.5"),
        ("gru", {"algorithm": "fast"}, hr.InvalidArgumentError, "algorithm.*unfused"),
        ("rnn", {"nonlinearity": "gelu"}, hr.InvalidArgumentError, "nonlinearity.*relu"),
        ("lstm", {"x": zeros(3, 4)}, hr.ShapeError, r"\(batch, steps, features\)"),
        ("gru", {"x": zeros(3, 5, 4, dtype=int)}, hr.DTypeError, "float32"),
        ("gru", {"lengths": zeros(5, dtype=int)}, hr.ShapeError, r"lengths.*\(5,\)"),
        ("gru", {"lengths": zeros(3, dtype=int), "batch_first": False}, hr.ShapeError, "lengths"),
        ("lstm", {"lengths": zeros(3)}, hr.DTypeError, "lengths"),
        ("lstm", {"state": zeros(2, 3, 7)}, hr.ArgumentTypeError, r"state.*pair \(h, c\)"),
        ("lstm", {"state": (zeros(1, 3, 7),)}, hr.InvalidArgumentError, r"state.*pair \(h, c\)"),
        ("lstm_cell", {}, hr.ShapeError, r"\(batch, features\)"),
        ("gru_cell", {"x": zeros(3, 4), "state": zeros(1, 3, 7)}, hr.ShapeError, r"h0.*\(3, 7\)"),
    ],
)
def test_a_bad_argument_is_named_and_leaves_no_parameter(op, arguments, error, message):
    g = hr.Graph()
    with pytest.raises(error, match=message):
        getattr(g, op)(**{"x": zeros(3, 5, 4), "hidden_size": 7} | arguments, name="r")
    g.output("y", g.dense(zeros(1, 1), 1, name="r"))
    assert list(hr.Model(g).parameters()) == ["r.weight", "r.bias"]


def test_a_gru_refuses_an_lstm_s_state():
    g = hr.Graph()
    y, state = g.lstm(zeros(3, 5, 4), 7)
    with pytest.raises(hr.ArgumentTypeError, match="state"):
        g.gru(y, 7, state=state)


def test_the_number_of_features_must_be_fixed():
    g = hr.Graph()
    with pytest.raises(hr.ShapeError, match="fixed number of features"):
        g.lstm(g.input("x", ("batch", "steps", "features")), 7)
