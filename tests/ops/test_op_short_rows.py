"""Many short rows, which the CPU transposes a tile at a time, beside those just too long for it."""

import numpy as np
import op_losses
import op_references
import pytest
from op_checks import assert_close, gradients, in_float64, run

SHAPES = [(rows, length) for rows in (17, 64, 203) for length in (1, 2, 5, 9, 16, 17, 33)]


def scores(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_reductions_and_softmax(device, shape):
    x, dy = scores(shape), scores(shape, 1)
    logarithms = in_float64(op_references.log_softmax, [x])
    np.testing.assert_array_equal(run(device, lambda g, x: g.max(x, 1), x=x), x.max(1))
    assert_close(run(device, lambda g, x: g.sum(x, 1), x=abs(x)), abs(x).sum(1, float), 2)
    assert_close(run(device, lambda g, x: g.softmax(x), x=x), np.exp(logarithms), 8)
    (found,) = gradients(device, lambda g, x: g.log_softmax(x), dy, x=x)
    wanted = dy - np.exp(logarithms) * dy.sum(1, float, keepdims=True)
    np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_cross_entropy_keeps_padding_out_of_its_neighbours(device, shape):
    steps, classes = shape
    rng = np.random.default_rng(2)
    clean, dy = scores((3, steps, classes)), scores((3, steps), 1)
    label, lengths = rng.integers(classes, size=(3, steps)), np.array([steps // 2, 0, steps])
    valid = np.arange(steps) < lengths[:, None]
    inputs = {"x": np.where(valid[..., None], clean, np.nan), "label": label, "lengths": lengths}

    def losses(g, *values):
        return g.cross_entropy(*values, reduction="none")

    wanted = op_losses.cross_entropy(clean.astype(float), label, reduction="none") * valid
    np.testing.assert_allclose(run(device, losses, **inputs), wanted, atol=2e-6)
    slopes = op_references.softmax(clean.astype(float)) - np.eye(classes)[label]
    found = gradients(device, losses, dy, **inputs)[0]
    np.testing.assert_allclose(found, slopes * (dy * valid)[..., None], atol=2e-6)
