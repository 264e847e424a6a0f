"""Batch norm that keeps to its running statistics. tests/peers trains it beside PyTorch."""

import pickle

import numpy as np
import pytest

import headrace as hr

X = {"x": np.random.default_rng(0).normal(3, 2, (5, 2)).astype(np.float32)}


def three_norms():
    g = hr.Graph()
    x = g.batch_norm(g.input("x", ("batch", 2)), name="first")
    with g.scope("block"):
        x = g.batch_norm(g.batch_norm(x + 1, name="twice"), name="twice", reuse=True)
    g.output("loss", g.mean(g.tanh(g.batch_norm(x + 1, name="last"))))
    return g


def moved_layers(model):
    hr.Trainer(model, hr.SGD(0.1)).step(X)
    means = {n: t for n, t in model.parameters().items() if n.endswith(".running_mean")}
    return [name.removesuffix(".running_mean") for name, t in means.items() if t.numpy().any()]


def test_patterns_choose_layers_with_all_their_uses_and_files_keep_that(device):
    g = three_norms()
    assert moved_layers(hr.Model(g, device)) == ["first", "block.twice", "last"]
    g.freeze_batch_norm("block.twice")
    assert moved_layers(pickle.loads(pickle.dumps(hr.Model(g, device)))) == ["first", "last"]
    g.freeze_batch_norm()
    assert moved_layers(hr.Model(g, device)) == []


def test_a_frozen_layer_trains_on_one_row_and_gives_what_evaluation_does(device):
    g = hr.Graph()
    g.output("loss", g.sum(g.batch_norm(g.input("x", ("batch", 2)), frozen=True)))
    model, row = hr.Model(g, device), {"x": X["x"][:1]}
    evaluated = model.run(row)["loss"].item()
    assert hr.Trainer(model, hr.SGD(0.1)).step(row, ["loss"])["loss"].item() == evaluated
    assert model.run(row)["loss"].item() < evaluated


def test_a_pattern_without_a_match_freezes_nothing():
    g = three_norms()
    with pytest.raises(hr.UnknownNameError, match="'add_0' matches no batch norm layer.*'first'"):
        g.freeze_batch_norm(["first", "add_0"])
    assert moved_layers(hr.Model(g)) == ["first", "block.twice", "last"]
