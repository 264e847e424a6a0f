"""Every algorithm against a direct convolution in float64: the output and all three gradients."""

import itertools

import numpy as np
import pytest
from image_networks import normal, relative_error
from op_checks import gradients, run
from op_images import convolution_gradients, convolve

import headrace as hr

# Of max|error| / max|reference|. docs/reference/convolution.md promises these.
BOUNDS = {
    "auto": 1e-5,
    "direct": 1e-5,
    "winograd": 1e-5,
    "winograd_2": 1e-5,
    "winograd_4": 1e-5,
    "winograd_6": 5e-5,
}
TILES = ["winograd_2", "winograd_4", "winograd_6"]
WINOGRAD_KERNELS = [(3,), (5,), (3, 3), (5, 5), (1, 3), (1, 5)]


def tiles_for(kernel):
    return TILES[:2] if kernel == (5, 5) else TILES


def bound_of(algorithm, kernel):
    """The largest tile that a kernel takes is the least accurate."""
    return BOUNDS["winograd_6" if (algorithm, kernel) == ("winograd_4", (5, 5)) else algorithm]


def label(value):
    return str(value).replace(" ", "")


class Layer:
    """One convolution, for inputs of any batch and sides.

    With `inner`, pools that change nothing stand on both sides of it, so it meets the layout that
    it would inside a network, not the API's.
    """

    def __init__(self, device, channels, filters, kernel, algorithm="auto", inner=False, **window):
        self.rng = np.random.default_rng([channels, filters, *kernel])
        self.channels, self.algorithm, self.window = channels, algorithm, window
        self.weight = normal(self.rng, filters, channels // window.get("groups", 1), *kernel)
        self.bias = normal(self.rng, filters)
        g = hr.Graph()
        pool = g.avg_pool2d if len(kernel) == 2 else g.avg_pool1d
        through = (lambda x: pool(x, 1)) if inner else (lambda x: x)
        x = g.input("x", ("batch", channels, *"hw"[: len(kernel)]))
        weight, bias = g.parameter("w", value=self.weight), g.parameter("b", value=self.bias)
        y = through(g.convolve(through(x), weight, bias, algorithm=algorithm, **window))
        g.output("y", y)
        g.output("score", g.sum(y * g.input("dy", ("batch", filters, *"pq"[: len(kernel)]))))
        self.model = hr.Model(g, device)

    def errors(self, batch, *sides):
        x = normal(self.rng, batch, self.channels, *sides)
        exact = x.astype(float), self.weight.astype(float)
        y = convolve(*exact, self.bias, **self.window)
        dy = normal(self.rng, *y.shape)
        expected = [y, *convolution_gradients(*exact, dy.astype(float), **self.window)]
        actual = self.model.run({"x": x}, ["y"])
        actual |= self.model.gradients({"x": x, "dy": dy}, "score", ["x", "w", "b"])
        pairs = zip(actual.items(), expected, strict=True)
        return {name: relative_error(tensor.numpy(), wanted) for (name, tensor), wanted in pairs}

    def check(self, batch, *sides):
        errors = self.errors(batch, *sides)
        bound = bound_of(self.algorithm, self.weight.shape[2:])
        within = all(error <= bound for error in errors.values())
        assert within, f"{self.algorithm}, batch {batch}, sides {sides}: {errors}"


@pytest.mark.parametrize(
    ("kernel", "algorithm"),
    [(kernel, name) for kernel in WINOGRAD_KERNELS for name in ["direct", *tiles_for(kernel)]],
    ids=label,
)
def test_every_small_size(device, kernel, algorithm):
    """From less than a tile to more than two of the largest, along each axis."""
    layer = Layer(device, 5, 7, kernel, algorithm, inner=True, padding="same")
    sizes = [(side,) for side in range(1, 14)]
    if len(kernel) == 2:
        sizes = [(side, 14 - side) for side in range(1, 14)] + [(1, 1), (2, 2), (12, 12)]
    if kernel == (3, 3) and device == "cpu":  # The emulator is slow.
        sizes = itertools.product(range(1, 14), repeat=2)
    for sides in sizes:
        layer.check(2, *sides)


@pytest.mark.parametrize("algorithm", BOUNDS)
def test_channels_that_fill_no_vector_or_panel(device, inner, algorithm):
    for channels, filters in (1, 1), (1, 18), (3, 65), (17, 1), (33, 15), (67, 35):
        Layer(device, channels, filters, (3, 3), algorithm, inner, padding=1).check(2, 5, 7)
        Layer(device, channels, filters, (5,), algorithm, inner, padding=2).check(2, 19)


@pytest.mark.parametrize("kernel", WINOGRAD_KERNELS, ids=label)
@pytest.mark.parametrize(
    "padding",
    [[(0, 0), (0, 0)], [(0, 3), (2, 0)], [(1, 0), (0, 1)], [(6, 5), (5, 9)]],
    ids=["none", "asymmetric", "one-sided", "wider-than-the-kernel"],
)
def test_padding(device, kernel, padding):
    for algorithm in ["direct", "winograd", *tiles_for(kernel)]:
        layer = Layer(device, 3, 4, kernel, algorithm, padding=padding[-len(kernel) :])
        layer.check(2, *(6, 9)[-len(kernel) :])


# (channels, filters, kernel, sides, attributes)
DIRECT = {
    "1x1": (37, 21, (1, 1), (5, 7), {}),
    "1x1 strided": (18, 35, (1, 1), (8, 7), {"stride": 2}),
    "1x1 padded": (5, 6, (1, 1), (3, 4), {"padding": (1, 2)}),
    "1x1 grouped": (12, 18, (1, 1), (3, 4), {"groups": 3}),
    "first layer": (3, 33, (7, 7), (19, 22), {"stride": 2, "padding": 3}),
    "11x11": (3, 9, (11, 11), (23, 27), {"stride": 4, "padding": 2}),
    "patches": (3, 20, (4, 4), (12, 9), {"stride": 4}),
    "whole patches": (5, 20, (2, 3), (70, 69), {"stride": (2, 3)}),
    "stride 2": (17, 19, (3, 3), (10, 9), {"stride": 2, "padding": 1}),
    "stride past the kernel": (4, 5, (2, 2), (11, 12), {"stride": (3, 5), "padding": 1}),
    "dilated": (9, 7, (3, 3), (9, 11), {"dilation": 2, "padding": 2}),
    "dilated past the input": (3, 4, (3, 3), (2, 3), {"dilation": 4, "padding": "same"}),
    "strided and dilated": (6, 5, (3, 2), (13, 12), {"stride": 2, "dilation": (2, 3)}),
    "even kernel": (5, 6, (2, 4), (6, 7), {"padding": "same_lower"}),
    "column": (5, 6, (3, 1), (7, 5), {"padding": (1, 0)}),
    "whole image": (6, 17, (4, 5), (4, 5), {}),
    "groups": (10, 34, (3, 3), (6, 7), {"groups": 2, "padding": 1}),
    "many groups": (32, 32, (3, 3), (7, 6), {"groups": 8, "stride": 2, "padding": 1}),
    "depthwise": (83, 83, (3, 3), (9, 14), {"groups": 83, "padding": 1}),
    "depthwise strided": (19, 19, (3, 3), (11, 16), {"groups": 19, "stride": 2, "padding": "same"}),
    "depthwise 5x5": (7, 7, (5, 5), (8, 9), {"groups": 7, "dilation": 2, "padding": (9, 4)}),
    "depthwise bands": (3, 3, (3, 4), (139, 131), {"groups": 3, "stride": 2, "padding": (2, 1)}),
    "depthwise wide": (5, 5, (5, 1), (21, 37), {"groups": 5, "stride": (1, 2), "padding": 3}),
    "depthwise deep": (144, 144, (3, 3), (7, 9), {"groups": 144, "stride": 2, "padding": (1, 2)}),
    "depthwise multiplier": (7, 21, (3, 3), (5, 6), {"groups": 7, "padding": 1}),
    "depthwise 7x7": (35, 35, (7, 7), (9, 19), {"groups": 35, "padding": 3}),
    "depthwise by 3": (18, 18, (3, 6), (9, 31), {"groups": 18, "stride": 3, "padding": 2}),
    "depthwise with gaps": (9, 9, (2, 3), (17, 23), {"groups": 9, "stride": (5, 4), "dilation": 6}),
    "depthwise of many pixels": (70, 70, (3, 3), (31, 29), {"groups": 70, "padding": 1}),
    "depthwise rows in parts": (256, 256, (1, 3), (2, 301), {"groups": 256, "stride": (3, 2)}),
    "groups of 2": (22, 22, (3, 5), (6, 19), {"groups": 11, "padding": (1, 2)}),
    "groups of 8": (40, 40, (3, 3), (7, 11), {"groups": 5, "dilation": 2, "padding": 2}),
    "groups of 24": (72, 72, (3, 3), (5, 9), {"groups": 3, "padding": 1}),
    "far taps": (5, 7, (2, 3), (41, 90), {"dilation": (30, 41), "padding": (0, 2)}),
    "far windows": (5, 7, (2, 2), (9, 70), {"stride": (4, 13), "padding": 1}),
    "1D first layer": (2, 19, (10,), (2903,), {"stride": 5, "padding": (3, 8)}),
    "1D long": (40, 36, (64,), (50,), {"groups": 2, "padding": 32}),
    "1D depthwise long": (19, 19, (31,), (45,), {"groups": 19, "stride": 2, "padding": 15}),
    "1D strided": (9, 11, (7,), (45,), {"stride": 3, "padding": (4, 1)}),
    "1D causal dilated": (17, 5, (2,), (37,), {"dilation": 8, "padding": "causal"}),
    "1D depthwise": (21, 21, (4,), (29,), {"groups": 21, "padding": "causal"}),
    "1D pointwise": (21, 35, (1,), (13,), {}),
}


@pytest.mark.parametrize("case", DIRECT)
def test_geometry_that_only_the_direct_algorithm_takes(device, inner, case):
    channels, filters, kernel, sides, window = DIRECT[case]
    layer = Layer(device, channels, filters, kernel, inner=inner, **window)
    for batch in 0, 1, 3:
        layer.check(batch, *sides)


@pytest.mark.parametrize("groups", [1, 3])
@pytest.mark.parametrize("far", ["stride", "dilation"])
def test_the_largest_settings_cost_no_more_than_their_outputs(device, far, groups):
    """Only the middle output, or the middle tap, meets the input."""
    rng = np.random.default_rng(0)
    kernel = 1 if far == "stride" else 3
    x, weight = normal(rng, 2, 3, 4, 5), normal(rng, 3, 3 // groups, kernel, kernel)

    def layer(g, x, weight):
        return g.convolve(x, weight, padding=2**24, groups=groups, **{far: 2**24})

    middle = (..., slice(kernel // 2, kernel // 2 + 1), slice(kernel // 2, kernel // 2 + 1))
    y = convolve(x.astype(float), weight[middle], groups=groups)
    y = np.pad(y[..., :1, :1], [(0, 0), (0, 0), (1, 1), (1, 1)]) if far == "stride" else y
    assert relative_error(run(device, layer, x=x, weight=weight), y) <= BOUNDS["auto"]
    # The sum of y is linear in each operand, so each times its gradient gives it back.
    slopes = gradients(device, layer, 1, x=x, weight=weight)
    for operand, slope in zip((x, weight), slopes, strict=True):
        assert (operand * slope).sum() == pytest.approx(y.sum(), abs=1e-5 * np.abs(y).sum())


@pytest.mark.parametrize("algorithm", BOUNDS)
def test_an_empty_batch_has_gradients_of_zero(device, algorithm):
    layer = Layer(device, 16, 16, (3, 3), algorithm, padding=1)
    layer.check(1, 4, 4)  # What this leaves in the arena must not come back.
    layer.check(0, 4, 4)


# (batch, channels, filters, kernel, sides): many tiles, deep sums, many filters, long rows.
LARGE = [
    (3, 16, 24, (3, 3), (61, 67)),
    (2, 530, 40, (3, 3), (7, 8)),
    (1, 70, 530, (3, 3), (13, 6)),
    (37, 64, 64, (3, 3), (7, 7)),
    (2, 48, 72, (5, 5), (17, 15)),
    (2, 130, 70, (3,), (1031,)),
    (3, 64, 64, (5,), (517,)),
]


@pytest.mark.parametrize("case", LARGE, ids=label)
def test_sizes_that_cross_the_kernels_blocks(device, inner, case):
    batch, channels, filters, kernel, sides = case
    for algorithm in ["auto", "direct", *tiles_for(kernel)]:
        layer = Layer(device, channels, filters, kernel, algorithm, inner, padding="same")
        layer.check(batch, *sides)


# On these the CPU's `auto` takes its largest tiles, or comes nearest its bound, and a layer that
# stands alone is multiplied plane by plane. The emulator would take minutes.
@pytest.mark.parametrize(
    "case",
    [
        (1, 64, 64, (3, 3), (95, 101)),
        (2, 128, 128, (3, 3), (48, 48)),
        (1, 512, 256, (3, 3), (28, 28)),
        (1, 256, 256, (5, 5), (16, 16)),
        (1, 512, 256, (5,), (600,)),
        (2, 3, 35, (3, 3), (23, 29)),
        (2, 37, 21, (1, 1), (23, 29)),
        (2, 2, 19, (7,), (531,)),
    ],
    ids=label,
)
def test_auto_keeps_its_bound_on_layers_of_a_real_size(inner, case):
    batch, channels, filters, kernel, sides = case
    Layer("cpu", channels, filters, kernel, "auto", inner, padding="same").check(batch, *sides)


@pytest.mark.parametrize("algorithm", BOUNDS)
def test_new_weights_replace_the_transformed_ones(device, algorithm):
    layer = Layer(device, 16, 16, (3, 3), algorithm, padding=1)
    layer.check(1, 6, 6)
    layer.weight = normal(layer.rng, *layer.weight.shape)
    layer.model.load_parameters({"w": layer.weight}, strict=False)
    layer.check(1, 6, 6)


@pytest.mark.parametrize("algorithm", BOUNDS)
def test_weights_that_are_an_input_are_read_at_every_call(device, algorithm):
    rng = np.random.default_rng(0)
    inputs = {"x": normal(rng, 1, 16, 6, 6), "w": normal(rng, 16, 16, 3, 3)}
    g = hr.Graph()
    x, weight = (g.input(name, array.shape) for name, array in inputs.items())
    g.output("y", g.convolve(x, weight, algorithm=algorithm))
    g.output("computed", g.convolve(x, weight * 2, algorithm=algorithm) * 0.5)
    model = hr.Model(g, device)
    for _ in range(2):
        inputs["w"][:] = normal(rng, 16, 16, 3, 3)
        expected = convolve(*(array.astype(float) for array in inputs.values()))
        for y in model.run(inputs).values():
            assert relative_error(y.numpy(), expected) <= BOUNDS[algorithm]
