"""Each initializer draws from the distribution of its namesake in torch.nn.init."""

import inspect
import math

import numpy as np
import pytest
import torch

import headrace as hr

SHAPE = (96, 40, 5, 5)
CASES = [
    *((name, {}) for name in hr.init.__all__ if name != "constant"),
    ("constant", {"val": -0.3}),
    ("uniform", {"a": -3, "b": -1}),
    ("normal", {"mean": 2, "std": 0.1}),
    ("trunc_normal", {"std": 0.02}),
    ("trunc_normal", {"mean": 1, "std": 2, "a": 0, "b": math.inf}),
    ("trunc_normal", {"a": -4, "b": -2}),
    ("xavier_uniform", {"gain": 3}),
    ("xavier_normal", {"gain": 0.5}),
    ("kaiming_uniform", {"a": math.sqrt(5)}),
    ("kaiming_normal", {"mode": "fan_out", "nonlinearity": "relu"}),
    *(("kaiming_uniform", {"nonlinearity": f}) for f in ("tanh", "selu", "sigmoid", "linear")),
    ("orthogonal", {"gain": 2}),
]


@pytest.mark.parametrize(("name", "settings"), CASES, ids=str)
def test_the_distribution_is_pytorchs(name, settings):
    g = hr.Graph()
    g.output("w", g.parameter("w", SHAPE))
    g.initialize("w", getattr(hr.init, name)(**settings))
    ours = np.sort(hr.Model(g).parameters()["w"].numpy(), axis=None)
    torch.manual_seed(0)
    theirs = getattr(torch.nn.init, f"{name}_")(torch.empty(SHAPE), **settings)
    theirs = np.sort(theirs.numpy(), axis=None)

    # The Kolmogorov-Smirnov test: samples of one distribution differ by this once in 1,000 times.
    both = np.concatenate([ours, theirs])
    gaps = np.searchsorted(ours, both, "right") - np.searchsorted(theirs, both, "right")
    assert np.abs(gaps).max() / ours.size < 1.95 * math.sqrt(2 / ours.size)
    assert ours.std() == pytest.approx(theirs.std(), rel=0.015)


@pytest.mark.parametrize("name", hr.init.__all__)
def test_the_arguments_are_pytorchs(name):
    ours, theirs = (
        [(p.name, p.default) for p in inspect.signature(function).parameters.values()]
        for function in (getattr(hr.init, name), getattr(torch.nn.init, f"{name}_"))
    )
    assert ours == [pair for pair in theirs if pair[0] not in ("tensor", "generator")]
