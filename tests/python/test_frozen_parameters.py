"""Parameters that are trained only if they are named."""

import numpy as np
import pytest

import headrace as hr

X = {"x": np.ones((2, 3), np.float32)}


def body_and_head():
    g = hr.Graph()
    with g.scope("body"):
        x = g.dense(g.input("x", ("batch", 3)), 2, name="first")
        g.parameter("unread", (2,))
        g.freeze_parameters()
    g.parameter("spare", (2,))
    g.output("loss", g.sum(g.dense(x, 1, name="head")))
    return g


def moved(model, **options):
    before = model.parameters()
    hr.Trainer(model, hr.SGD(0.1, weight_decay=0.1), **options).step(X)
    return [n for n, x in model.parameters().items() if (x.numpy() != before[n].numpy()).any()]


def included(model):
    g = hr.Graph()
    g.output("loss", g.include(model, {"x": g.input("x", ("batch", 3))})["loss"])
    return hr.Model(g, model.device)


@pytest.mark.parametrize("copy", [lambda m: m, lambda m: hr.load(m.to_bytes(), m.device), included])
def test_they_are_left_out_unless_named(device, copy):
    model = copy(hr.Model(body_and_head(), device))
    assert moved(model) == ["head.weight", "head.bias"]
    assert [name for name in model.gradients(X) if name != "spare"] == ["head.weight", "head.bias"]
    assert model.gradients(X, wrt=["body.first.bias"])["body.first.bias"].numpy().all()
    assert moved(model, parameters=["body.first.bias"]) == ["body.first.bias"]


def test_include_keeps_an_unread_parameter_only_if_it_is_frozen():
    names = included(hr.Model(body_and_head())).parameters()
    assert "body.unread" in names and "spare" not in names


def test_a_pattern_that_matches_nothing_freezes_nothing():
    g = body_and_head()
    with pytest.raises(hr.UnknownNameError, match="'tail.*' matches no parameter"):
        g.freeze_parameters(["head.*", "tail.*"])
    assert moved(hr.Model(g)) == ["head.weight", "head.bias"]
    g.freeze_parameters()
    with pytest.raises(hr.InvalidArgumentError, match="no parameter that is to be trained"):
        hr.Trainer(hr.Model(g), hr.SGD())
