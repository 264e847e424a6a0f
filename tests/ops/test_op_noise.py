"""Noise has its distribution, changes with each call, and follows from the model's seed."""

import math

import numpy as np
import pytest

import headrace as hr

COUNT = 20001
X = {"x": np.zeros((COUNT, 1), np.float32)}
normal_cdf = np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)


def noisy_model(device, seed=0):
    g = hr.Graph()
    x = g.input("x", ("n", 1))
    g.output("rand", g.rand(g.shape(x)))
    g.output("randn", g.randn([COUNT, 1]))
    g.output("rand_like", g.rand_like(g.cast(x, "bool")))
    g.output("randn_like", g.randn_like(x))
    g.output("bernoulli", g.bernoulli(x + 0.3))
    return hr.Model(g, device, seed=seed)


def drawn(model, outputs=None):
    return {name: y.numpy().ravel() for name, y in model.run(X, outputs).items()}


def test_noise_has_its_distribution(device):
    noise = drawn(noisy_model(device))
    assert set(noise["bernoulli"]) == {0, 1}
    assert abs(noise.pop("bernoulli").mean() - 0.3) < 4 * math.sqrt(0.21 / COUNT)
    for name, y in noise.items():
        ranks = np.sort(normal_cdf(y) if name.startswith("randn") else y)
        assert ranks[0] >= 0 and ranks[-1] < 1
        # Kolmogorov and Smirnov's bound, which 1 sample in 1,000 exceeds.
        assert np.abs(ranks - np.arange(COUNT) / COUNT).max() < 1.95 / math.sqrt(COUNT), name


def test_nodes_calls_seeds_and_neighbours_are_independent(device):
    model = noisy_model(device)
    calls = drawn(model), drawn(model), drawn(noisy_model(device, seed=1))
    series = [y for call in calls for y in call.values()]
    series.append(np.roll(series[0], 1))
    correlations = np.corrcoef(series) - np.eye(len(series))
    assert np.abs(correlations).max() < 4.5 / math.sqrt(COUNT)


def test_the_seed_decides_the_noise_on_every_device_and_for_any_outputs(device):
    model, twin = noisy_model(device, seed=7), noisy_model("cpu", seed=7)
    for name in "randn", "rand", "bernoulli":
        tolerance = 4e-6 if name == "randn" else 0
        np.testing.assert_allclose(drawn(model, [name])[name], drawn(twin)[name], 0, tolerance)


def test_a_bound_call_draws_anew(device):
    y = hr.asarray(np.zeros((COUNT, 1), np.float32)).to(device)
    call = noisy_model(device).bind({"x": hr.asarray(X["x"]).to(device)}, {"rand": y})
    twin = noisy_model(device)
    for _ in range(2):
        call.run()
        np.testing.assert_array_equal(y.numpy().ravel(), drawn(twin)["rand"])


def test_the_backward_pass_sees_the_forward_passes_noise(device):
    def model():
        g = hr.Graph()
        x = g.input("x", (COUNT, 1))
        noise = g.randn_like(x)
        g.output("noise", noise)
        g.output("loss", g.sum(x * noise))
        return hr.Model(g, device)

    slopes = model().gradients(X, wrt=["x"])["x"].numpy().ravel()
    np.testing.assert_array_equal(slopes, drawn(model())["noise"])


def test_runs_leave_a_trainers_noise_alone(device):
    def losses(runs):
        g = hr.Graph()
        y = g.dense(g.input("x", (COUNT, 1)), 1, name="layer")
        g.output("loss", g.mean(y * 0 + g.rand_like(y)))
        model = hr.Model(g, device)
        for _ in range(runs):
            model.run(X)
        trainer = hr.Trainer(model, hr.SGD(lr=0.1))
        return [float(trainer.step(X, ["loss"])["loss"].numpy()) for _ in range(2)]

    first, second = losses(runs=0)
    assert first != second
    assert losses(runs=2) == [first, second]


def test_empty_and_scalar_shapes(device):
    g = hr.Graph()
    g.output("empty", g.randn([3, 0]))
    g.output("scalar", g.rand_like(g.constant(np.float32(0))))
    results = hr.Model(g, device).run({})
    assert (results["empty"].shape, results["scalar"].shape) == ((3, 0), ())


def test_bad_arguments_are_refused():
    g = hr.Graph()
    with pytest.raises(hr.ShapeError, match="negative extent -2"):
        g.rand([3, -2])
    with pytest.raises(hr.DTypeError, match="'p' must be float32"):
        g.bernoulli(g.input("p", (2,), "int64"))
