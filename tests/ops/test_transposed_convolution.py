"""What the small random cases of the op table do not reach, in transposed and 3D layers."""

import numpy as np
import op_images as img
import op_transposed as up
import pytest
from op_checks import build_model, gradients, run

import headrace as hr


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_near(actual, expected):
    np.testing.assert_allclose(actual, expected, 0, 1e-5 * np.abs(expected).max())
    assert actual.shape == expected.shape


# The CPU cuts each of these into several bands.
LARGE = {
    "vocoder": ((1, 4, 1500), (4, 20, 16), {"stride": 8, "padding": 4}),
    "no_overlap": ((1, 3, 48, 40), (3, 20, 2, 2), {"stride": 2}),
    "overlap": ((2, 3, 70, 30), (3, 17, 4, 3), {"stride": 2, "padding": [(3, 0), (1, 1)]}),
    "gaps": ((1, 2, 2500), (2, 9, 2), {"stride": 7, "dilation": 2, "output_padding": 6}),
    "empty_bands": ((1, 2, 9000), (2, 20, 3), {"stride": 2, "padding": (9000, 4000)}),
    "one_row": ((1, 2, 1, 3000), (2, 9, 3, 3), {"stride": 2}),
}


@pytest.mark.parametrize("case", LARGE)
def test_a_large_result_has_no_seams(case):
    x, weight, window = normal(*LARGE[case][0]), normal(*LARGE[case][1]), LARGE[case][2]
    inputs = {"x": x, "weight": weight, "bias": normal(weight.shape[1])}
    y = run("cpu", lambda g, *values: g.convolve_transposed(*values, **window), **inputs)
    assert_near(y, up.convolve(*inputs.values(), **window))


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel_size": 4, "stride": 2, "padding": 1},
        {"kernel_size": 2, "stride": 2, "groups": 20},
        {"kernel_size": 2, "stride": 2, "groups": 2},
        {"kernel_size": 1},
        {"kernel_size": 3, "padding": 1, "algorithm": "winograd"},
    ],
    ids=["direct", "depthwise", "grouped", "pointwise", "winograd"],
)
@pytest.mark.parametrize("with_norm", [True, False])
def test_what_follows_the_layer_is_one_step_with_it(device, settings, with_norm):
    side = settings.get("stride", 1)
    inputs = {"x": normal(2, 20, 5, 6), "skip": normal(2, 20, 5 * side, 6 * side)}

    def build(g, x, skip):
        y = g.conv_transpose2d(x, 20, **settings, bias=with_norm, name="up")
        return g.tanh((g.batch_norm(y, name="norm") if with_norm else y) + skip, name="last")

    model, rng = build_model(device, build, inputs), np.random.default_rng(0)
    own = {name: rng.uniform(0.05, 0.3, x.shape) for name, x in model.parameters().items()}
    model.load_parameters(own)
    arrays = list(own.values())
    y = up.layer(inputs["x"], *arrays[:2], out_channels=20, **settings)
    y = img.batch_norm(y, *arrays[2:]) if with_norm else y
    error = np.abs(model.run(inputs)["y"].numpy() - np.tanh(y + inputs["skip"]))
    assert error.max() < 1e-5 * np.abs(y).max()
    layers = {layer.name: layer for layer in model.profile(inputs).layers}
    assert "last" in layers["up"].fused


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_winograd_serves_all_three_passes(device, axes):
    inputs = {"x": normal(2, 5, *[6] * axes), "weight": normal(5, 7, *[3] * axes)}
    dy = normal(2, 7, *[6] * axes)

    def results(algorithm):
        def build(g, x, weight):
            return g.convolve_transposed(x, weight, padding=1, algorithm=algorithm)

        return [run(device, build, **inputs), *gradients(device, build, dy, **inputs)]

    for fast, direct in zip(results("winograd"), results("direct"), strict=True):
        assert_near(fast, direct)
        assert not np.array_equal(fast, direct)


def test_a_kernel_of_one_can_still_shift_its_input(device):
    x, weight = normal(1, 3, 5), normal(3, 2, 1)
    window = {"padding": (1, 0), "dilation": 2, "output_padding": 1}
    y = run(device, lambda g, x, w: g.convolve_transposed(x, w, **window), x=x, weight=weight)
    assert_near(y, up.convolve(x, weight, **window))


def test_a_network_of_volumes_takes_any_size_and_has_its_gradients(device):
    g = hr.Graph()
    x = g.input("x", ("batch", 2, "depth", "height", "width"))
    top = g.relu(g.batch_norm(g.conv3d(x, 3, 3, padding="same", name="in"), name="norm"))
    low = g.conv3d(g.max_pool3d(top, 2), 4, 3, stride=2, padding="same", name="low")
    y = g.concat([g.conv_transpose3d(low, 2, 4, stride=4, name="up"), top], 1)
    g.output("y", g.avg_pool3d(y, 2))
    g.output("score", g.sum(g.global_avg_pool(y * y)))
    model = hr.Model(g, device)
    own = {name: x.numpy().astype(float) for name, x in model.parameters().items()}

    def reference(x):
        def of(layer):
            return [value for name, value in own.items() if name.startswith(f"{layer}.")]

        top = img.batch_norm(img.convolve(x, *of("in"), padding="same"), *of("norm")).clip(0)
        low = img.convolve(img.max_pool(top, kernel_size=2), *of("low"), stride=2, padding="same")
        return np.concatenate([up.convolve(low, *of("up"), stride=4), top], 1)

    def score(x):
        return np.square(reference(x)).mean((2, 3, 4)).sum()

    for x in normal(1, 2, 4, 8, 4), normal(2, 2, 8, 4, 4):
        y = model.run({"x": x}, ["y"])["y"].numpy()
        assert_near(y, img.avg_pool(reference(x), kernel_size=2))
        dx = model.gradients({"x": x}, "score", ["x"])["x"].numpy()
        step = 1e-7 * np.sign(dx, dtype=float)
        assert_near(np.abs(dx).sum(), (score(x + step) - score(x - step)) / 2e-7)


def test_a_window_that_steps_over_a_whole_volume(device):
    x = normal(1, 2, 1, 2, 2)
    window = {"kernel_size": (2, 1, 1), "stride": 1, "dilation": 2, "padding": (1, 0, 0)}
    for op, expected in ("max_pool3d", -np.inf), ("avg_pool3d", 0), ("max_pool_indices", -1):
        y = run(device, lambda g, x, op=op: getattr(g, op)(x, **window), x=x)
        assert y.shape == x.shape
        assert (y == expected).all()


def test_the_weights_start_as_pytorchs_do():
    g = hr.Graph()
    g.output("y", g.conv_transpose2d(g.input("x", (1, 40, 3, 3)), 18, 2, groups=2, name="up"))
    weight = hr.Model(g).parameters()["up.weight"].numpy()
    assert weight.shape == (40, 9, 2, 2)
    assert 0.99 / 6 < np.abs(weight).max() <= 1 / 6


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"stride": 2, "output_padding": 2}, hr.InvalidArgumentError, "less than the stride"),
        ({"output_padding": -1}, hr.InvalidArgumentError, "output_padding must be from 0"),
        ({"padding": 3}, hr.ShapeError, "takes 6 off the result's height, which is only 6"),
        ({"padding": "causal"}, hr.InvalidArgumentError, "only for 1D"),
        ({"groups": 3}, hr.ShapeError, "4 input channels do not divide"),
        ({"stride": (1, 2, 3)}, hr.InvalidArgumentError, "one number or two"),
        ({"stride": 2, "algorithm": "winograd"}, hr.InvalidArgumentError, "a stride of 1"),
    ],
)
def test_impossible_settings_are_refused(settings, error, message):
    g = hr.Graph()
    with pytest.raises(error, match=message):
        g.conv_transpose2d(g.input("x", (1, 4, 4, 4)), 6, 3, **settings)
