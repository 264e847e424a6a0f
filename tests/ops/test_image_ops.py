"""Pools, norms and pad at their edges: ties, values that are not finite, and refusals."""

import numpy as np
import pytest
from op_checks import gradients, run

import headrace as hr

NAN, INF = np.nan, np.inf


def signal(*values):
    return np.array([[values]], np.float32)


def test_a_max_pool_passes_nan_and_never_picks_its_padding(device):
    x = signal(-3, -2, NAN, 5, -INF, -INF, -INF)
    y = run(device, lambda g, x: g.max_pool1d(x, 2, 1, padding=1), x=x)
    np.testing.assert_array_equal(y, signal(-3, -2, NAN, NAN, 5, -INF, -INF, -INF))


def test_the_first_of_equals_gets_a_max_pools_gradient(device):
    x = np.array([[[[1, 7, 0, 0, -INF, -INF], [7, 7, 0, 0, -INF, -INF]]]], np.float32)
    (dx,) = gradients(device, lambda g, x: g.max_pool2d(x, 2), [2, INF, 4], x=x)
    np.testing.assert_array_equal(dx, [[[[0, 2, INF, 0, 4, 0], [0] * 6]]])


@pytest.mark.parametrize(
    ("op", "options", "result"),
    [("max_pool1d", {}, -INF), ("avg_pool1d", {"count_include_pad": False}, 0)],
)
def test_a_dilated_window_may_miss_every_input(device, op, options, result):
    def pool(g, x):
        return getattr(g, op)(x, 2, padding=1, dilation=2, **options)

    assert run(device, pool, x=signal(5)).item() == result
    assert gradients(device, pool, 1, x=signal(5))[0].item() == 0


def test_nan_in_one_pixel_reaches_no_other_through_a_response_norm(device):
    x = np.ones((1, 18, 5), np.float32)
    x[0, [0, 17], 2] = NAN
    y = run(device, lambda g, x: g.local_response_norm(x, 3), x=x)
    assert np.argwhere(np.isnan(y[0])).tolist() == [[0, 2], [1, 2], [16, 2], [17, 2]]


def test_one_pair_pads_the_last_axis(device):
    y = run(device, lambda g, x: g.pad(x, (2, -1), value=-INF), x=signal(1, 2, 3))
    np.testing.assert_array_equal(y, signal(-INF, -INF, 1, 2))


def test_shapes_that_are_known_stay_known():
    g = hr.Graph()
    x = g.input("x", ("batch", 3, "height", 9))
    assert g.max_pool2d(x, 3, 1, padding=1).shape == ("batch", 3, "height", 9)
    assert g.pad(x, [(0, 0), (1, 2)]).shape == ("batch", 3, "height", 12)
    assert g.adaptive_avg_pool2d(x, (4, 2)).shape == ("batch", 3, 4, 2)
    assert g.global_avg_pool(x).shape == ("batch", 3)


IMAGES = (2, 3, 4, 4)
SHAPE, VALUE = hr.ShapeError, hr.InvalidArgumentError


@pytest.mark.parametrize(
    ("op", "shape", "arguments", "error", "phrase"),
    [
        ("max_pool2d", IMAGES, {"kernel_size": 5}, SHAPE, "window's height is 5"),
        ("max_pool2d", IMAGES, {"kernel_size": 2, "padding": 2}, VALUE, "a whole window"),
        ("max_pool1d", IMAGES, {"kernel_size": 2}, SHAPE, "channels, length"),
        ("avg_pool2d", IMAGES, {"kernel_size": 2, "stride": 0}, VALUE, "stride must be from 1"),
        ("avg_pool1d", (2, 3, 4), {"kernel_size": (2, 2)}, VALUE, "must have one number"),
        ("adaptive_avg_pool2d", IMAGES, {"output_size": 0}, VALUE, "output_size must be from 1"),
        ("adaptive_avg_pool2d", (2, 3, 0, 4), {"output_size": 1}, SHAPE, "nothing to pool"),
        ("global_avg_pool", (2, 3, 0), {}, SHAPE, "nothing to pool"),
        ("global_max_pool", (2, 3), {}, SHAPE, "at least 3 axes"),
        ("batch_norm", (4,), {}, SHAPE, r"must be \(batch, channels\)"),
        ("batch_norm", (4, "c"), {}, SHAPE, "must be fixed"),
        ("batch_norm", IMAGES, {"eps": -1}, VALUE, "eps must be finite and not negative"),
        ("batch_norm", IMAGES, {"momentum": NAN}, VALUE, "momentum must be from 0 to 1"),
        ("local_response_norm", IMAGES, {"size": 0}, VALUE, "size must be at least 1"),
        ("local_response_norm", IMAGES, {"size": 3, "before": 3}, VALUE, "from 0 to 2"),
        ("local_response_norm", IMAGES, {"size": 3, "beta": INF}, VALUE, "beta must be finite"),
        ("pad", IMAGES, {"padding": (1, 1, 2, 2)}, VALUE, r"\(top, bottom\), \(left, right\)"),
        ("pad", (4,), {"padding": [(1, 1)] * 2}, SHAPE, "has 4 numbers"),
        ("pad", (4,), {"padding": (-3, -2)}, SHAPE, "crops more than there is"),
        ("pad", (4,), {"padding": (2**62, 2**62)}, VALUE, "padding must be from"),
        ("pad", (4,), {"padding": (0, 4), "mode": "reflect"}, SHAPE, "narrower than the axis"),
        ("pad", (0,), {"padding": (0, 1), "mode": "replicate"}, SHAPE, "it is empty"),
        ("pad", (4,), {"padding": (1, 1), "mode": "reflect", "value": 2}, VALUE, "takes a value"),
        ("pad", (4,), {"padding": (1, 1), "mode": "wrap"}, VALUE, "one of 'constant'"),
        ("pad", (4,), {"padding": (1, 1), "value": 1e300}, hr.DTypeError, "does not fit float32"),
    ],
)
def test_bad_arguments_are_refused_with_the_reason(op, shape, arguments, error, phrase):
    g = hr.Graph()
    with pytest.raises(error, match=phrase):
        getattr(g, op)(g.input("x", shape), **arguments)
