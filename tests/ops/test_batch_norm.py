"""Batch norm in training: the batch's moments, their gradient, and the running statistics."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from image_networks import batch_moments, normal, relative_error, unsettle_norms
from op_images import along_channels

import headrace as hr


def model_of(device, shape, uses=1, activation=None, **settings):
    g = hr.Graph()
    y = g.input("x", ("batch", *shape[1:]))
    for use in range(uses):
        y = g.batch_norm(y, name="n", reuse=use > 0, **settings)
    y = getattr(g, activation)(y) if activation else y
    g.output("y", y)
    g.output("loss", g.sum(y * g.input("dy", ("batch", *shape[1:]))))
    return hr.Model(g, device)


def values(model):
    return {name[2:]: x.numpy().astype(float) for name, x in model.parameters().items()}


def step(model, x, lr=0, **options):
    return hr.Trainer(model, hr.SGD(lr=lr, weight_decay=0.5), **options).step(
        {"x": x, "dy": x}, ["y"]
    )["y"]


def standardized(x, eps=1e-5):
    mean, variance = (along_channels(moment, x) for moment in batch_moments(x))
    return (x - mean) / np.sqrt(variance + eps), np.sqrt(variance + eps)


def moved(statistics, x, momentum=0.1):
    mean, variance = batch_moments(x)
    samples = x.size // x.shape[1]
    batch = {"running_mean": mean, "running_var": variance * samples / (samples - 1)}
    return {name: (1 - momentum) * statistics[name] + momentum * batch[name] for name in batch}


def assert_values(model, expected):
    actual = values(model)
    for name in expected:
        assert relative_error(actual[name], expected[name]) < 5e-7, name


SHAPES = [(7, 3), (1100, 37), (1, 5, 9), (6, 17, 1), (3, 1, 5, 4), (5, 70, 11, 13), (2, 3, 67, 41)]


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_training_pass_and_its_gradients(device, shape):
    rng = np.random.default_rng(shape)
    x, dy = 3 * normal(rng, *shape) + 1, normal(rng, *shape) + 0.5
    model = model_of(device, shape)
    unsettle_norms(model, rng)
    before = values(model)
    weight, bias = along_channels(before["weight"], x), along_channels(before["bias"], x)
    unit, deviation = standardized(x)
    axes = (0, *range(2, x.ndim))
    dunit = dy * weight
    dunit -= dunit.mean(axes, keepdims=True) + unit * (dunit * unit).mean(axes, keepdims=True)
    expected = {"x": dunit / deviation, "n.weight": (dy * unit).sum(axes)}
    expected["n.bias"] = dy.sum(axes, float)
    for names in list(expected), ["n.weight"], ["x"]:
        for name, found in model.gradients({"x": x, "dy": dy}, "loss", names, True).items():
            assert relative_error(found.numpy(), expected[name]) < 2e-6, name
    assert_values(model, before)  # Only a trainer moves the statistics.

    assert relative_error(step(model, x).numpy(), unit * weight + bias) < 5e-7
    assert_values(model, moved(before, x))


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_an_activation_after_it(device, activation):
    x = normal(np.random.default_rng(0), 3, 19, 7)
    function = np.tanh if activation == "tanh" else lambda y: y.clip(0)
    y = step(model_of(device, x.shape, activation=activation), x).numpy()
    assert relative_error(y, function(standardized(x)[0])) < 5e-7


SLOPES = {
    "relu": lambda y: y > 0,
    "relu6": lambda y: (y > 0) & (y < 6),
    "leaky_relu": lambda y: np.where(y > 0, 1, 0.01),
    "tanh": lambda y: 1 - np.tanh(y) ** 2,
    "silu": lambda y: (1 + y / (1 + np.exp(y))) / (1 + np.exp(-y)),
}


@pytest.mark.parametrize("shape", [(7, 3), (1100, 5), (3, 70, 5, 7)], ids=str)
@pytest.mark.parametrize("activation", SLOPES)
def test_the_gradient_through_an_activation_is_one_step_with_its_own(device, activation, shape):
    rng = np.random.default_rng(shape)
    x, dy = normal(rng, *shape), normal(rng, *shape)
    weights = {"n.weight": 4 * normal(rng, shape[1]), "n.bias": normal(rng, shape[1])}
    fused, plain = (model_of(device, shape, activation=name) for name in (activation, None))
    for model in fused, plain:
        model.load_parameters(weights, strict=False)
    y = step(plain, x).numpy().astype(float)
    names = ["x", *weights]
    expected = plain.gradients({"x": x, "dy": dy * SLOPES[activation](y)}, "loss", names, True)
    for name, found in fused.gradients({"x": x, "dy": dy}, "loss", names, True).items():
        assert relative_error(found.numpy(), expected[name].numpy()) < 2e-6, name
    rows = fused.profile({"x": x, "dy": dy}, backward=True, repeats=1).layers
    assert next(row.fused for row in rows if row.name == "n") == (f"{activation}_0",)


def test_an_offset_far_larger_than_the_spread_does_not_spoil_the_variance(device):
    x = normal(np.random.default_rng(0), 9, 3, 30, 20) + np.float32(1e5)
    model = model_of(device, x.shape, momentum=1)
    y = step(model, x).numpy()
    assert_values(model, moved(values(model), x, momentum=1))
    assert np.abs(y.std((0, 2, 3), float) - 1).max() < 1e-5


def test_a_constant_channel_gives_the_bias(device):
    x = np.full((4, 2, 300), 0.1, np.float32)
    assert not step(model_of(device, x.shape), x).numpy().any()


def test_the_optimizer_leaves_the_statistics_to_the_layer(device):
    x = normal(np.random.default_rng(0), 8, 3)
    model = model_of(device, x.shape, momentum=0.25)
    for options in {}, {"clip_grad_norm": 1e-3}, {"parameters": ["n.bias"]}:
        before = values(model)
        step(model, x, lr=0.1, **options)
        assert_values(model, moved(before, x, 0.25))


def test_a_layer_that_is_used_twice_moves_its_statistics_twice(device):
    x = 2 * normal(np.random.default_rng(0), 8, 3, 5) + 1
    model = model_of(device, x.shape, uses=2)
    before = values(model)
    step(model, x)
    assert_values(model, moved(moved(before, x), standardized(x)[0]))


def test_an_empty_batch_moves_nothing_and_one_value_is_refused(device):
    model = model_of(device, (1, 3))
    before = values(model)
    assert step(model, np.ones((0, 3), np.float32), lr=0).shape == (0, 3)
    with pytest.raises(hr.ShapeError, match="'n'.*more than one value in each channel"):
        step(model, np.ones((1, 3), np.float32))
    assert_values(model, before)
    assert model.run({"x": np.ones((1, 3), np.float32)}, ["y"])["y"].shape == (1, 3)


def test_its_parameters_are_pytorchs_and_the_statistics_have_no_gradient():
    model = model_of("cpu", (2, 1))
    first = {name: value.item() for name, value in values(model).items()}
    assert list(first.items()) == [
        ("weight", 1), ("bias", 0), ("running_mean", 0), ("running_var", 1)
    ]  # fmt: skip
    assert list(values(model_of("cpu", (2, 1), affine=False))) == ["running_mean", "running_var"]
    batch = dict.fromkeys(["x", "dy"], np.ones((2, 1), np.float32))
    assert list(model.gradients(batch)) == ["n.weight", "n.bias"]
    with pytest.raises(hr.InvalidArgumentError, match="running statistic"):
        model.gradients(batch, wrt=["n.running_var"])


def test_a_layer_used_again_before_its_activation_moves_the_statistics_twice(device):
    rng = np.random.default_rng(0)
    batch = {"first": normal(rng, 6, 3) + 2, "second": normal(rng, 6, 3) - 1}
    g = hr.Graph()
    first = g.batch_norm(g.input("first", (6, 3)), name="n")
    second = g.batch_norm(g.input("second", (6, 3)), name="n", reuse=True)
    g.output("loss", g.sum(g.relu(first) * g.relu(second)))
    model = hr.Model(g, device)
    expected = moved(moved(values(model), batch["first"]), batch["second"])
    hr.Trainer(model, hr.SGD(lr=0)).step(batch)
    for name, statistic in expected.items():
        np.testing.assert_allclose(values(model)[name], statistic, rtol=1e-5)


def test_loading_during_steps_never_makes_a_variance_negative():
    x = normal(np.random.default_rng(0), 4096, 64)
    model = model_of("cpu", x.shape)
    trainer = hr.Trainer(model, hr.SGD(lr=0))
    with ThreadPoolExecutor(1) as pool:
        steps = pool.submit(lambda: [trainer.step({"x": x, "dy": x}) for _ in range(100)])
        while not steps.done():
            for variance in (1e6, 1):
                model.load_parameters({"n.running_var": np.full(64, float(variance))}, strict=False)
                time.sleep(0.003)  # For the step that was under way to end.
                assert (values(model)["running_var"] > 0).all()
    assert len(steps.result()) == trainer.steps
