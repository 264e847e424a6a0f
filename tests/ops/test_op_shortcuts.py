"""Products that read bytes in place, and those that SGD adds straight to the weights."""

import numpy as np
import pytest

import headrace as hr

SIZES = [(1, 70, 3), (5, 1, 1), (17, 33, 130), (64, 784, 200), (301, 530, 67), (3, 600, 1)]


def assert_close(actual, expected):
    assert np.abs(np.asarray(actual) - expected).max() <= 2e-6 * np.abs(expected).max()


@pytest.mark.parametrize(("rows", "depth", "columns"), SIZES)
@pytest.mark.parametrize("flip", [False, True])
def test_a_product_of_bytes_is_that_of_their_floats(device, rows, depth, columns, flip):
    random = np.random.default_rng(rows)
    a = random.integers(0, 256, (2, rows, depth), np.uint8)
    b = random.integers(0, 256, (2, depth, columns), np.uint8)
    given = {name: x.swapaxes(1, 2) if flip else x for name, x in {"a": a, "b": b}.items()}
    g = hr.Graph()
    operands = [
        g.cast(g.input(name, x.shape, "uint8"), "float32") * scale
        for (name, x), scale in zip(given.items(), (0.5, -0.25), strict=True)
    ]
    g.output("y", g.matmul(*(g.transpose(x, (0, 2, 1)) if flip else x for x in operands)))
    assert_close(hr.Model(g, device).run(given)["y"].numpy(), (a * 0.5) @ (b * -0.25))


@pytest.mark.parametrize(("rows", "features", "units"), SIZES)
def test_an_sgd_step_subtracts_the_gradients_of_the_old_weights(device, rows, features, units):
    g = hr.Graph()
    x = g.cast(g.input("x", (rows, features), "uint8"), "float32") * (1 / 256)
    hidden = g.dense(x, units, activation="tanh", name="first")
    for _ in range(2):
        hidden = g.dense(hidden, units, activation="tanh", name="shared", reuse=True)
    # Each of these two gradients is a product that reads the other's parameter.
    left, right = g.parameter("left", shape=(units, 4)), g.parameter("right", shape=(4, units))
    y = g.matmul(g.dense(hidden, units, name="last"), g.matmul(left, right))
    g.output("loss", g.mean(y * y))
    model = hr.Model(g, device)
    batch = {"x": np.random.default_rng(0).integers(0, 256, (rows, features), np.uint8)}
    before, gradients = model.parameters(), model.gradients(batch)
    hr.Trainer(model, hr.SGD(lr=4, weight_decay=0.01)).step(batch)
    for name, after in model.parameters().items():
        old, gradient = (found[name].numpy().astype(float) for found in (before, gradients))
        assert_close(after.numpy(), old - 4 * (gradient + 0.01 * old))
