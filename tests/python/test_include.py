"""Graph.include: a part of one model, with its weights, in another graph."""

import numpy as np
import pytest
from python_support import FEATURES, classifier, samples, weights

import headrace as hr


@pytest.fixture
def source():
    return hr.Model(classifier(), seed=5)


def with_input(features=FEATURES):
    g = hr.Graph()
    return g, g.input("x", ("rows", features))


def run(g, value, x):
    g.output("y", value)
    return hr.Model(g).run({"x": x})["y"].numpy()


def test_a_new_head_trains_on_a_frozen_backbone(device):
    source = hr.Model(classifier(), device, seed=5)
    hr.Trainer(source, hr.SGD(lr=0.1)).step(samples(16))
    before = weights(source)
    g, x = with_input()
    features = g.include(source, {"x": x}, ["hidden"])["hidden"]
    assert features.shape == ("rows", 16)
    logits = g.dense(features, 5, name="head")
    g.output("loss", g.cross_entropy(logits, g.input("label", ("rows",), "int64")))
    model = hr.Model(g, device)

    hr.Trainer(model, hr.SGD(lr=0.1), parameters=["head.weight"]).step(samples(16))
    assert weights(model)["hidden.weight"] == before["hidden.weight"]
    hr.Trainer(model, hr.SGD(lr=0.1)).step(samples(16))
    assert weights(model)["hidden.weight"] != before["hidden.weight"]
    assert weights(source) == before
    assert weights(hr.Model(g, device))["hidden.weight"] == before["hidden.weight"]


def test_two_halves_make_the_whole(source):
    g, x = with_input()
    middle = g.include(source, {"x": x}, "hidden")["hidden"]
    logits = g.include(source, {"hidden": middle}, ["logits"])["logits"]
    data = samples(4)
    np.testing.assert_array_equal(run(g, logits, data["x"]), source.run(data)["logits"].numpy())


def test_all_outputs_are_the_default(source):
    g, x = with_input()
    label = g.input("label", ("rows",), "int64")
    assert list(g.include(source, {"x": x, "label": label})) == ["logits", "loss", "accuracy"]


def test_a_prefix_keeps_copies_apart_and_reuse_shares_them(source):
    g, x = with_input()
    g.include(source, {"x": x}, ["hidden"])
    with pytest.raises(hr.UnknownNameError, match=r"'hidden\.weight'; give a prefix"):
        g.include(source, {"x": x}, ["hidden"])
    g.include(source, {"x": x}, ["hidden"], prefix="twin.")
    g.output("y", g.include(source, {"x": x}, ["hidden"], reuse=True)["hidden"])
    g.dense(x, 16, name="hidden", reuse=True)
    model = hr.Model(g)
    assert [node.name for node in model.nodes()] == [
        "hidden",
        "twin.hidden",
        "hidden:2",
        "hidden:3",
    ]
    assert sorted(weights(model)) == sorted(
        f"{layer}.{part}" for layer in ("hidden", "twin.hidden") for part in ("weight", "bias")
    )


def test_unnamed_ops_do_not_clash():
    inner, x = with_input()
    inner.output("y", x * 2)
    g, x = with_input()
    y = g.include(hr.Model(inner), {"x": x * 3})["y"] * 5
    assert run(g, y, np.ones((1, FEATURES), np.float32)).tolist() == [[30] * FEATURES]


def test_each_result_of_a_layer_can_be_taken_or_replaced():
    inner = hr.Graph()
    _, (h, c) = inner.lstm(inner.input("x", ("batch", 3, 2)), 4, name="r")
    inner.output("difference", h - c)
    source = hr.Model(inner)
    g = hr.Graph()
    x = g.input("x", (1, 7, 2))
    taken = g.include(source, {"x": x}, ["r", "r[1]"])
    assert (taken["r"].shape, taken["r[1]"].shape) == ((1, 7, 4), (1, 1, 4))
    y = g.include(source, {"x": x, "r[2]": taken["r[1]"]}, reuse=True)["difference"]
    assert not run(g, y, np.ones((1, 7, 2), np.float32)).any()


def test_running_statistics_stay_statistics(tmp_path):
    inner, x = with_input()
    inner.output("loss", inner.mean(inner.batch_norm(x, name="norm") ** 2))
    source = hr.Model(inner)
    hr.Trainer(source, hr.SGD(lr=0.1)).step(samples(16))
    source.save(tmp_path / "model")

    g, x = with_input()
    g.output("loss", g.include(hr.load(tmp_path / "model"), {"x": x})["loss"])
    model = hr.Model(g)
    assert sorted(model.gradients(samples(4))) == ["norm.bias", "norm.weight"]
    before = weights(model)
    for each in source, model:
        hr.Trainer(each, hr.SGD(lr=0.1)).step(samples(16, seed=1))
    assert weights(model) == weights(source)
    assert weights(model)["norm.running_mean"] != before["norm.running_mean"]


def test_a_refusal_names_the_cause_and_leaves_the_graph_alone(source):
    g, x = with_input()
    wide, flat = g.input("wide", ("rows", 7)), g.input("flat", (FEATURES,))
    label = g.input("label", (2, 2), "int64")
    for inputs, outputs, error, phrase in [
        ({"x": x}, ["hiden"], hr.UnknownNameError, "'hiden'.*its layers: 'hidden'"),
        ({"X": x}, ["hidden"], hr.UnknownNameError, "'X'; its inputs are: 'x'"),
        ({"x": x}, ["loss"], hr.UnknownNameError, "need the model's inputs 'label'"),
        ({"head": x, "logits": x}, ["logits"], hr.UnknownNameError, "given twice"),
        ({"x": label}, ["hidden"], hr.DTypeError, "'x' is float32"),
        ({"x": flat}, ["hidden"], hr.ShapeError, r"\(batch, 6\)"),
        ({"x": wide}, ["hidden"], hr.ShapeError, r"dense 'hidden'.*\(16, 7\)"),
        ({"x": with_input()[1]}, ["hidden"], hr.InvalidArgumentError, "another graph"),
        ({"x": 1.0}, ["hidden"], TypeError, "must be a Value"),
    ]:
        with pytest.raises(error, match=phrase):
            g.include(source, inputs, outputs)
    g.output("x", x)
    assert (hr.Model(g).nodes(), hr.Model(g).parameters()) == ([], {})
