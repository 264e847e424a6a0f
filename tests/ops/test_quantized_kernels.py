"""The CPU's kernels for quantized weights. Each instruction set must give numpy's integers."""

import os
import subprocess
import sys

import numpy as np
import pytest
import quantized_reference as ref

import headrace as hr

# (rows, depth, channels): around the strips, the runs, the panels and the tiles.
SIZES = [
    *[(1, 1, 1), (1, 5, 3), (1, 131, 200), (2, 4, 16), (5, 33, 17), (6, 64, 64), (7, 63, 65)],
    *[(13, 258, 47), (25, 100, 130), (200, 37, 20), (3, 1500, 3300), (260, 700, 70)],
]
PRECISIONS = ("float16", "bfloat16", "int8")


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def product_model(weight, transposed=False):
    g = hr.Graph()
    x = g.input("x", ("rows", weight.shape[1]))
    stored = np.ascontiguousarray(weight.T) if transposed else weight
    w = g.parameter("w", stored.shape)
    g.output("y", g.matmul(x, w) if transposed else g.linear(x, w))
    model = hr.Model(g)
    model.load_parameters({"w": stored})
    return model


def output(model, x):
    return model.run({"x": x})["y"].numpy()


def algorithms(model, x):
    return {layer.algorithm for layer in model.profile({"x": x}, repeats=1).layers} - {""}


@pytest.mark.parametrize("reduced", [False, True])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("rows", "depth", "channels"), SIZES)
def test_int8_products_are_exact(rows, depth, channels, transposed, reduced):
    x, weight = normal(rows, depth, seed=1) + np.float32(0.5), normal(channels, depth)
    model = product_model(weight, transposed).quantize(reduce_range=reduced)
    expected = ref.int8_product(x, weight, 63 if reduced else 127)
    np.testing.assert_array_equal(output(model, x), expected, strict=True)


@pytest.mark.parametrize("reduced", [False, True])
@pytest.mark.parametrize("depth", [4, 1000, 32768])
def test_the_largest_products_neither_saturate_nor_wrap(depth, reduced):
    signs = np.float32([[1], [-1]]) * np.ones(depth, np.float32)
    x = np.concatenate([signs, np.sign(normal(5, depth))])
    y = output(product_model(x).quantize(reduce_range=reduced), x)
    np.testing.assert_array_equal(y, ref.int8_product(x, x, 63 if reduced else 127))
    np.testing.assert_allclose(y[:2, :2], [[depth, -depth], [-depth, depth]], 1e-6)


@pytest.mark.parametrize(("depth", "algorithm"), [(70_000, {"widened"}), (140_000, set())])
def test_sums_too_deep_for_32_bits_are_made_in_floats(depth, algorithm):
    ones = np.ones((14, depth), np.float32)
    model = product_model(ones[:2]).quantize()
    assert algorithms(model, ones) == algorithm
    np.testing.assert_allclose(output(model, ones), depth, 1e-5)


def test_unusual_rows_give_the_documented_results_and_spare_the_others():
    x, weight = normal(10, 37), normal(20, 37, seed=1)
    x[0] = 0
    x[1, 5] = 1e6
    x[2] *= np.float32(1e-41)
    x[3, :2] = 3e38, -3e38
    x[4, 36], x[5, 0], x[6, 17] = np.nan, np.inf, -np.inf
    weight[7] = 0
    weight[:, :2] *= np.float32(0.1)
    y = output(product_model(weight).quantize(), x)
    assert (y[0] == 0).all()
    np.testing.assert_allclose(y[1], 1e6 * ref.rounded(weight, "int8")[:, 5], 1e-5)
    assert np.isnan(y[4:7]).all()
    finite = [0, 1, 2, 3, 7, 8, 9]
    assert np.isfinite(y[finite]).all()
    assert (y[finite, 7] == 0).all()
    np.testing.assert_array_equal(y[finite], ref.int8_product(x[finite], weight))


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("rows", "depth", "channels"), SIZES)
def test_16_bit_weights_are_only_rounded(rows, depth, channels, transposed, precision):
    x, weight = normal(rows, depth, seed=1), normal(channels, depth)
    model = product_model(weight, transposed).quantize(precision)
    assert algorithms(model, x) == {"widened"}
    exact = np.float64(x) @ ref.rounded(weight, precision).T
    scale = np.abs(x) @ np.abs(weight).T
    assert (np.abs(output(model, x) - exact) <= 4 * 2.0**-23 * scale).all()


@pytest.mark.parametrize("precision", ["float16", "bfloat16"])
def test_every_finite_float16_and_each_tie_between_two_is_rounded_right(precision):
    steps = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
    ties = (steps[:-1] + steps[1:]) / 2
    values = np.concatenate([steps, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    weight = np.concatenate([values, -values])[:, None]
    model = product_model(weight).quantize(precision)
    expected = ref.rounded(weight, precision)
    np.testing.assert_array_equal(model.parameters()["w"].numpy(), expected)
    np.testing.assert_array_equal(output(model, np.float32([[1], [1]]))[1], expected[:, 0])


@pytest.mark.parametrize("activation", ["relu", "gelu"])
@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_bias_a_residual_and_an_activation_are_fused(precision, activation):
    g = hr.Graph()
    x = g.input("x", ("batch", "steps", 70))
    g.output("y", getattr(g, activation)(g.dense(x, 70, name="dense") + x))
    model, x = hr.Model(g), normal(3, 9, 70)
    weight, bias = (value.numpy() for value in model.parameters().values())
    rows = x.reshape(-1, 70)
    sums = (
        ref.int8_product(rows, weight)
        if precision == "int8"
        else rows @ ref.rounded(weight, precision).T
    )
    g = hr.Graph()
    g.output("y", getattr(g, activation)(g.input("x", rows.shape)))
    expected = output(hr.Model(g), sums + bias + rows).reshape(x.shape)
    small = model.quantize(precision)
    np.testing.assert_allclose(output(small, x), expected, 1e-5, 1e-5)
    assert [layer.name for layer in small.profile({"x": x}, repeats=1).layers] == ["dense"]
    assert output(small, x[:0]).shape == (0, 9, 70)


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(("batch", "hidden"), [(1, 150), (3, 5), (20, 72)])
@pytest.mark.parametrize("kind", ["lstm", "gru", "gru, reset first", "rnn"])
def test_recurrent_layers_round_each_step(kind, batch, hidden, precision):
    cell, _, reset_first = kind.partition(", ")
    g = hr.Graph()
    form = {"linear_before_reset": False} if reset_first else {}
    layer = getattr(g, cell)(g.input("x", (batch, 3, 11)), hidden, bidirectional=True, **form)
    g.output("y", layer[0])
    model, x = hr.Model(g), normal(batch, 3, 11)
    weights = [value.numpy() for value in model.parameters().values()]

    def product(rows, weight):
        int8 = precision == "int8"
        return ref.int8_product(rows, weight) if int8 else rows @ ref.rounded(weight, precision).T

    zeros = np.zeros((batch, hidden), np.float32)
    forward = ref.recurrent(cell, x, zeros, weights[:4], product, reset_first)
    backward = ref.recurrent(cell, x[:, ::-1], zeros, weights[4:], product, reset_first)[:, ::-1]
    errors = np.abs(output(model.quantize(precision), x) - np.concatenate([forward, backward], 2))
    # A state within rounding of a tie may take the other byte, which moves that sequence a little.
    assert np.median(errors) < 2e-7
    assert errors.max() < (2e-3 if precision == "int8" else 2e-6)


@pytest.mark.parametrize(
    ("shape", "kernel", "options"),
    [
        ((2, 130, 5, 6), 1, {}),
        ((1, 130, 7, 7), 1, {"stride": 2}),
        ((2, 17, 9, 8), 3, {"stride": 2, "padding": 1}),
        ((1, 30, 9, 9), (2, 3), {"dilation": 2, "padding": (0, 3)}),
        ((3, 50, 1, 30), (1, 3), {"stride": (1, 2), "padding": (0, 1)}),
    ],
)
def test_a_convolution_rounds_each_patch(shape, kernel, options):
    def convolution(x, weight=None):
        g = hr.Graph()
        channels = 70 if weight is None else len(weight)
        y = g.conv2d(g.input("x", x.shape), channels, kernel, bias=False, name="conv", **options)
        g.output("y", y)
        model = hr.Model(g)
        if weight is not None:
            model.load_parameters({"conv.weight": weight})
        return model

    x = normal(*shape)
    model = convolution(x)
    weight = model.parameters()["conv.weight"].numpy()
    picking = np.eye(weight[0].size, dtype=np.float32).reshape(-1, *weight.shape[1:])
    patches = np.moveaxis(output(convolution(x, picking), x), 1, -1)
    expected = ref.int8_product(patches.reshape(-1, len(picking)), weight)
    y = np.moveaxis(output(model.quantize(), x), 1, -1)
    np.testing.assert_array_equal(y, expected.reshape(y.shape))


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_number_of_threads_changes_no_bit(precision):
    g = hr.Graph()
    x = g.dense(g.input("x", ("batch", "steps", 300)), 700, "tanh")
    g.output("y", g.dense(g.lstm(x, 200)[0], 4000))
    model, before = hr.Model(g).quantize(precision), hr.get_num_threads()
    try:
        for x in normal(1, 1, 300), normal(1, 7, 300), normal(13, 10, 300):
            results = set()
            for threads in 1, 2, 3, 7:
                hr.set_num_threads(threads)
                results.add(output(model, x).tobytes())
            assert len(results) == 1
    finally:
        hr.set_num_threads(before)


def test_the_same_holds_without_the_dot_product_instruction():
    x = normal(1, 4)
    own = algorithms(product_model(x).quantize(), x)
    if os.environ.get("HEADRACE_DOT_PRODUCT") == "0" or own == {hr.isa().removesuffix("_amd")}:
        assert own == {hr.isa().removesuffix("_amd")}
        return
    assert own < {"avx512_vnni", "avx_vnni", "neon_dotprod"}
    command = [sys.executable, "-m", "pytest", "-q", __file__]
    result = subprocess.run(
        command, env=os.environ | {"HEADRACE_DOT_PRODUCT": "0"}, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout
