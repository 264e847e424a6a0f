"""Gradients at bounds and masks, where a product with zero would let infinity or NaN through."""

import numpy as np
import pytest
from op_checks import assert_close, gradients, run

INF, NAN = np.inf, np.nan


def array(*values):
    return np.array(values, np.float32)


def test_clip_gives_x_the_gradient_on_its_bounds(device):
    x = array(-1, 0, 0.5, 1, 2)
    found = gradients(
        device, lambda g, *v: g.clip(*v), [1, 2, 4, 8, 16], x=x, a=array(0), b=array(1)
    )
    assert [slope.tolist() for slope in found] == [[0, 2, 4, 8, 0], [1], [16]]


def test_clip_with_crossed_bounds_follows_the_upper_one(device):
    x = array(-1, 0.5, 2)
    found = gradients(device, lambda g, *v: g.clip(*v), [1, 2, 4], x=x, a=array(1), b=array(0))
    assert [slope.tolist() for slope in found] == [[0, 0, 0], [0], [7]]


@pytest.mark.parametrize(
    "floor",
    [
        lambda g, x: g.maximum(x, 0),
        lambda g, x: -g.minimum(0, -x),
        lambda g, x: g.clip(x, 0),
        lambda g, x: -g.clip(-x, max=0),
        lambda g, x: g.max(g.pad(g.unsqueeze(x, 1), [(0, 1)]), axis=1),
    ],
)
def test_what_is_not_chosen_gets_none_of_an_infinite_gradient(device, floor):
    (slope,) = gradients(device, lambda g, x: g.sqrt(floor(g, x)), 1, x=array(-3, 4))
    assert slope.tolist() == [0, 0.25]


def test_a_factor_beside_a_zero_has_no_slope_even_if_the_others_overflow(device):
    (slope,) = gradients(device, lambda g, x: g.prod(x), 1, x=array(0, 1e30, 1e30))
    assert slope.tolist() == [INF, 0, 0]


def test_a_power_of_zero_has_no_slope(device):
    (slope,) = gradients(device, lambda g, x: x**0, INF, x=array(0, 2))
    assert slope.tolist() == [0, 0]


def test_a_norm_has_no_gradient_at_zero_behind_a_relu(device):
    x = array([0, 0], [3, 4])
    (slope,) = gradients(device, lambda g, x: g.sqrt(g.relu(g.sum(x * x, 1))), 1, x=x)
    assert_close(slope, array([0, 0], [0.6, 0.8]), 2)


@pytest.mark.parametrize(("name", "slope"), [("softmax", 0.25), ("log_softmax", 0.5)])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_masked_row_that_is_discarded_has_no_gradient(device, name, slope, axis):
    def guarded(g, x):
        y = getattr(g, name)(x, axis)
        return g.where(y != y, 0, y)

    x, dy, expected = (
        np.moveaxis(rows, 1, axis).copy()
        for rows in (array([-INF, -INF], [3, 3]), array([1, 0], [1, 0]), array([0, 0], [1, -1]))
    )
    assert_close(gradients(device, guarded, dy, x=x)[0], expected * slope, 4)
    (unguarded,) = gradients(device, lambda g, x: getattr(g, name)(x, axis), dy, x=x)
    assert np.isnan(unguarded[np.isinf(x)]).all()


def losses(g, logits, target):
    return g.cross_entropy(logits, target, reduction="none")


def test_a_masked_class_of_probability_zero_adds_nothing(device):
    inputs = {
        "logits": array([-INF, 0, 0], [0, 0, -INF], [-INF, -INF, -INF]),
        "target": array([0, 0.25, 0.75], [1, 0, 0], [0, 0, 0]),
    }
    assert_close(run(device, losses, **inputs), np.log([2, 2, 1]), 2)
    of_logits, of_target = gradients(device, losses, 1, **inputs)
    assert_close(of_logits, array([0, 0.25, -0.25], [-0.5, 0.5, 0], [0, 0, 0]), 4)
    assert_close(of_target, np.log([[1, 2, 2], [2, 2, 1], [1, 1, 1]]), 2)


def test_a_masked_target_or_a_nan_still_shows_in_the_loss(device):
    logits, target = array([-INF, 0], [NAN, 0], [0, 0]), array([0.5, 0.5], [0, 1], [NAN, 1])
    assert_close(run(device, losses, logits=logits, target=target), array(INF, NAN, NAN), 0)
