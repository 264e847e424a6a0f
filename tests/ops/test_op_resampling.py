"""What the table's random cases do not reach: layouts, crops, extremes and refusals."""

from functools import partial

import numpy as np
import op_resampling as ref
import pytest
from op_cases import floats
from op_checks import assert_close, build_model, gradients, in_float64, run

import headrace as hr

RNG = np.random.default_rng(0)
IMAGES = floats(RNG, (2, 20, 6, 4))
GRID = floats(RNG, (2, 3, 5, 2)) / 2
BETWEEN_LAYERS = {
    "resize": lambda g, x: g.resize(x, (4, 9), mode="cubic", antialias=True),
    "dynamic_resize": lambda g, x: g.dynamic_resize(x, [7, 23], "linear", axes=[-1, 1]),
    "group_norm": lambda g, x: g.silu(g.group_norm(x, 4)),
    "instance_norm": lambda g, x: g.relu(g.instance_norm(x + 1000)),
    "grid_sample": lambda g, x: g.grid_sample(x, GRID),
    "pixel_shuffle": lambda g, x: g.pixel_shuffle(x, 2),
    "pixel_shuffle DCR": lambda g, x: g.pixel_shuffle(x, 2, mode="DCR"),
    "pixel_unshuffle": lambda g, x: g.pixel_unshuffle(x, 2),
    "pixel_unshuffle DCR": lambda g, x: g.pixel_unshuffle(x, 2, mode="DCR"),
}


def between_pools(build):
    """A pool of single pixels changes nothing, but gives images the back end's own layout."""
    return lambda g, x: g.avg_pool2d(build(g, g.avg_pool2d(x, 1)), 1)


@pytest.mark.parametrize("name", BETWEEN_LAYERS)
def test_the_layout_does_not_change_values_or_gradients(device, name):
    plain = BETWEEN_LAYERS[name]
    expected = run(device, plain, x=IMAGES)
    np.testing.assert_allclose(run(device, between_pools(plain), x=IMAGES), expected, atol=3e-6)
    weights = floats(np.random.default_rng(1), expected.shape)
    found, wanted = (gradients(device, f, weights, x=IMAGES) for f in (between_pools(plain), plain))
    np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize(
    "build",
    [
        lambda g, x: g.resize(x, scale_factor=1.1, mode="linear"),
        lambda g, x: g.silu(g.group_norm(x, 4)),
        lambda g, x: g.instance_norm(x),
    ],
)
def test_between_layers_only_the_result_is_written(build):
    def written(build):
        model = build_model("cpu", between_pools(build), {"x": IMAGES})
        return sum(layer.memory_bytes for layer in model.profile({"x": IMAGES}, repeats=1).layers)

    assert written(build) == written(lambda g, x: x) + IMAGES.nbytes


def test_group_norm_takes_its_weights_in_the_own_layout(device):
    x, weight, bias = floats(RNG, (3, 6, 31, 37)), floats(RNG, 6), floats(RNG, 6)
    model = build_model(device, between_pools(lambda g, x: g.group_norm(x, 2, name="n")), {"x": x})
    model.load_parameters({"n.weight": weight, "n.bias": bias})
    expected, scale = (
        in_float64(partial(f, num_groups=2), [x, weight, bias])
        for f in (ref.group_norm, ref.group_norm_scale)
    )
    assert_close(model.run({"x": x})["y"].numpy(), expected, 4, scale)


@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((9,), {"size": 4, "axes": 0, "mode": "linear", "antialias": True}),
        ((2, 3, 40), {"size": 1, "mode": "cubic", "antialias": True}),
        ((2, 3, 4, 5, 6), {"scale_factor": 1.5, "mode": "cubic", "exclude_outside": True}),
        ((3, 4, 5), {"size": (5, 2), "axes": (0, 1), "mode": "linear"}),
        ((1, 2, 7), {"scale_factor": 1.1, "mode": "linear"}),
        ((1, 2, 7), {"size": 7, "mode": "cubic"}),
    ],
)
def test_any_axes_can_be_resized(device, shape, settings):
    x = floats(RNG, shape)
    listed = settings | ({"axes": np.ravel(settings["axes"])} if "axes" in settings else {})
    expected, scale = (
        in_float64(partial(f, **listed), [x]) for f in (ref.resize, ref.resize_scale)
    )
    assert_close(run(device, lambda g, x: g.resize(x, **settings), x=x), expected, 4, scale)


def test_resizing_to_nothing_has_a_gradient_of_zeros(device):
    (dx,) = gradients(device, lambda g, x: g.resize(x, (0, 3)), np.ones((2, 20, 0, 3)), x=IMAGES)
    np.testing.assert_array_equal(dx, np.zeros_like(IMAGES))


def cropped(g, x, roi):
    return g.dynamic_resize(x, 7, "linear", roi=roi, extrapolation_value=9)


@pytest.mark.parametrize("roi", [(0.25, 0.75), (1, 0), (-0.5, 1), (1.25, -0.25), (0.5, 0.5)])
def test_a_crop_may_go_backwards_or_outside(device, roi):
    x, dy = floats(RNG, (2, 3, 5)), floats(RNG, (2, 3, 7))
    at = np.linspace(*roi, 7)[:, None] * 4
    inside = (at >= 0) & (at <= 4)
    matrix = np.maximum(1 - np.abs(at - np.arange(5)), 0) * inside
    inputs = {"x": x, "roi": np.float32(roi)}
    expected = np.where(inside.T, x @ matrix.T, 9)
    np.testing.assert_allclose(run(device, cropped, **inputs), expected, atol=2e-6)
    np.testing.assert_allclose(gradients(device, cropped, dy, **inputs)[0], dy @ matrix, atol=3e-6)


@pytest.mark.parametrize("wild", [np.nan, np.inf, -np.inf, 3e38, -3e38, 1e-38, 0])
def test_wild_coordinates_read_only_the_input(device, wild):
    """The input is all ones, so anything else in a result would have come from beyond it."""

    def build(g, x, wild):
        numbers = g.concat([g.constant(np.float32([0, 1])), wild, wild])
        results = [
            g.dynamic_resize(x, 3, "cubic", antialias=True, scales=g.slice(numbers, 0, 2)),
            g.dynamic_resize(x, 3, "linear", roi=numbers),
            g.grid_sample(x, g.reshape(numbers, (1, 1, 2, 2)), padding_mode="reflection"),
            g.roi_align(x, g.reshape(numbers, (1, 4)), np.zeros(1, np.int64), 2),
        ]
        return g.concat([g.reshape(y, -1) for y in results])

    inputs = {"x": np.ones((1, 1, 8, 8), np.float32), "wild": np.float32([wild])}
    y = run(device, build, **inputs)
    assert np.all(np.isnan(y) | (np.abs(y - 0.5) < 0.501))
    assert gradients(device, build, np.ones_like(y), **inputs)[0].shape == (1, 1, 8, 8)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("sides", [1, 3])
def test_signals_and_volumes_are_sampled_in_every_mode(device, mode, sides):
    x, grid = floats(RNG, (2, 3, *[4] * sides)), floats(RNG, (2, *[2] * sides, sides))
    settings = {"mode": mode, "padding_mode": "reflection"}
    y = run(device, lambda g, *values: g.grid_sample(*values, **settings), x=x, grid=grid)
    np.testing.assert_allclose(y, ref.grid_sample(x, grid.astype(float), **settings), atol=1e-5)


@pytest.mark.parametrize("mode", ["bilinear", "nearest", "bicubic"])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
def test_training_samples_what_inference_does(device, mode, padding_mode):
    """The gradient of a factor on the result is that result, as the training pass has it."""

    def build(g, x, factor):
        return g.grid_sample(x, GRID * 3, mode, padding_mode) * factor

    ones = np.ones((2, 20, 3, 5), np.float32)
    _, trained = gradients(device, build, ones, x=IMAGES, factor=ones)
    np.testing.assert_allclose(trained, run(device, build, x=IMAGES, factor=ones), atol=3e-6)


def test_a_box_in_no_image_is_an_error(device):
    def build(g, x, indices):
        return g.roi_align(x, np.ones((2, 4), np.float32), indices, 2, name="boxes")

    with pytest.raises(hr.Error, match=r"'boxes': the batch index 2"):
        run(device, build, x=IMAGES, indices=np.array([1, 2]))


def test_the_first_and_the_middle_bin_are_exactly_real(device):
    y = run(device, lambda g, x: g.stft(x, 20, 5), x=floats(RNG, (2, 100)))
    assert not y[:, [0, 10], :, 1].any()
    assert not np.signbit(y[:, [0, 10], :, 1]).any()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: g.resize(x), "either size or scale_factor"),
        (lambda g, x: g.resize(x, 3, 2), "not both"),
        (lambda g, x: g.resize(x, (1, 2, 3)), "one for each of the 2 axes"),
        (lambda g, x: g.resize(x, -1), "size must be from 0"),
        (lambda g, x: g.resize(x, scale_factor=0), "finite and positive"),
        (lambda g, x: g.resize(x, scale_factor=1e30), "cannot be resized"),
        (lambda g, x: g.resize(x, 3, axes=(2, -2)), "twice"),
        (lambda g, x: g.resize(x, 3, antialias=True), "antialias needs"),
        (lambda g, x: g.resize(g.slice(x, 2, 0, 0), 3), "0 elements"),
        (lambda g, x: g.dynamic_resize(x, 3, roi=np.ones(2, "f")), r"shape \(4"),
        (lambda g, x: g.group_norm(x, 3), "do not divide"),
        (lambda g, x: g.group_norm(x, 0), "at least 1"),
        (lambda g, x: g.pixel_shuffle(x, 3), "multiple of 9"),
        (lambda g, x: g.pixel_unshuffle(x, 4), "multiple of 4"),
        (lambda g, x: g.grid_sample(x, x), "last axis of 2"),
        (lambda g, x: g.roi_align(x, np.ones((2, 4), "f"), np.arange(3), 2), r"\(count, 4\)"),
        (lambda g, x: g.stft(g.flatten(x), 1000), "at least 501 samples"),
        (lambda g, x: g.stft(g.flatten(x), 1 << 20), "n_fft must be from 1 to 8192"),
        (lambda g, x: g.stft(g.flatten(x), 8, window=np.ones(7, "f")), "win_length"),
    ],
)
def test_bad_arguments_are_refused(build, message):
    with pytest.raises(hr.Error, match=message):
        build_model("cpu", build, {"x": IMAGES})
