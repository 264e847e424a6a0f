"""What joins a convolution's step: pads before it, arithmetic after it, and its neighbours."""

import numpy as np
import pytest
from image_networks import check_network, normal, unsettle_norms

import headrace as hr


@pytest.fixture
def restored_threads():
    count = hr.get_num_threads()
    yield
    hr.set_num_threads(count)


def model_of(device, network, shape):
    """The sides are named. Every value that the network gives is an output, and the last is y."""
    g = hr.Graph()
    *others, y = network(g, g.input("x", ("batch", shape[1], *"hw"[: len(shape) - 2])))
    g.output("y", y)
    for number, value in enumerate(others):
        g.output(f"other{number}", value)
    model = hr.Model(g, device)
    rng = np.random.default_rng(0)
    unsettle_norms(model, rng)
    return model, {"x": normal(rng, *shape)}


def steps_of(model, inputs):
    """The layers of each row of the profile."""
    return [
        {row.name, *row.fused} for row in model.profile(inputs, outputs=["y"], repeats=1).layers
    ]


def last(network):
    return lambda g, x: network(g, x)[-1]


# ---- Pads

# (the pad's attributes, the layer's, whether they make one step)
PADS = {
    "one-sided": ({"padding": [(0, 1), (0, 1)]}, {"stride": 2}, True),
    "added": ({"padding": [(1, 0)]}, {"padding": [(1, 1), (0, 1)]}, True),
    "valid": ({"padding": [(1, 1), (1, 1)]}, {"padding": "valid"}, True),
    "same": ({"padding": [(0, 1), (0, 1)]}, {"padding": "same", "stride": 2}, False),
    "ones": ({"padding": [(1, 1)], "value": 1.0}, {}, False),
    "reflected": ({"padding": [(1, 1)], "mode": "reflect"}, {}, False),
    "cropping": ({"padding": [(-1, 1)]}, {}, False),
    "channels": ({"padding": [(1, 0), (1, 1), (1, 1)]}, {}, False),
    "wider than the window": ({"padding": [(2, 2)]}, {}, False),
}


@pytest.mark.parametrize("case", PADS)
def test_a_pad_of_zeros_becomes_the_layers_padding(device, inner, case):
    pad, layer, fused = PADS[case]

    def network(g, x):
        x = g.pad(g.avg_pool2d(x, kernel_size=1) if inner else x, name="pad", **pad)
        return [g.conv2d(x, out_channels=6, kernel_size=3, name="conv", **layer)]

    shape = (2, 4, 7, 8)
    check_network(device, last(network), shape)
    assert ({"pad", "conv"} in steps_of(*model_of(device, network, shape))) == fused


# ---- Arithmetic


@pytest.mark.parametrize("op", ["conv2d", "conv_transpose2d"])
@pytest.mark.parametrize("scaled", [False, True], ids=["bias", "scale-and-shift"])
@pytest.mark.parametrize(
    ("shape", "fused"),
    [((1, 5, 1, 1), True), ((5, 1, 1), True), ((5,), False), ((5, 1), False), ((), False)],
    ids=str,
)
def test_arithmetic_for_each_channel_joins_the_epilogue(device, op, scaled, shape, fused):
    """The sides are as long as the channels, so that an operand along them fits too."""
    rng = np.random.default_rng(0)
    scale, shift = np.asarray(normal(rng, *shape)), np.asarray(normal(rng, *shape))
    g = hr.Graph()
    x = g.input("x", (2, 3, 5, 5))
    sums = getattr(g, op)(x, 5, 3, padding=1, bias=scaled, name="conv")
    y = g.mul(g.parameter("scale", value=scale), sums, name="mul") if scaled else sums
    g.output("y", g.relu(g.add(y, g.parameter("shift", value=shift), name="add"), name="act"))
    g.output("sums", sums)
    model, inputs = hr.Model(g, device), {"x": normal(rng, 2, 3, 5, 5)}
    plain = model.run(inputs, ["sums"])["sums"].numpy()
    expected = np.maximum(plain * (scale if scaled else 1) + shift, 0)
    np.testing.assert_allclose(model.run(inputs, ["y"])["y"].numpy(), expected, atol=1e-5)
    assert any({"conv", "add", "act"} <= step for step in steps_of(model, inputs)) == fused


# ---- Blocks


def conv(g, x, name, out_channels, kernel_size=1, **attributes):
    attributes = {"padding": "same"} | attributes
    return g.conv2d(x, out_channels=out_channels, kernel_size=kernel_size, name=name, **attributes)


def inverted_residual(g, x):
    x = g.avg_pool2d(x, kernel_size=1)
    wide = g.relu6(g.batch_norm(conv(g, x, "a", 100), name="norm"))
    filtered = g.hardswish(conv(g, wide, "b", 100, 3, groups=100))
    return wide, filtered, conv(g, filtered, "c", 10) + x


def strided(g, x):
    wide = g.silu(conv(g, x, "a", 144))
    filtered = g.relu(conv(g, wide, "b", 144, 5, stride=2, groups=144))
    return wide, filtered, conv(g, filtered, "c", 24)


def stem(g, x):
    wide = g.relu(conv(g, x, "a", 72, 3, stride=2))
    return wide, conv(g, wide, "b", 72, 3, dilation=3, groups=72)


def separable(g, x):
    filtered = conv(g, x, "a", 10, 3, groups=10)
    return filtered, g.relu(conv(g, filtered, "b", 33))


def feed_forward(g, x):
    x = g.avg_pool2d(x, kernel_size=1)
    wide = g.gelu(conv(g, x, "a", 130))
    return wide, conv(g, wide, "b", 10) + x


def sparse(g, x):
    """Some rows are skipped, and some windows see only padding."""
    wide = conv(g, x, "a", 200)
    filtered = conv(g, wide, "b", 200, 2, stride=3, padding=[(40, 40), (1, 0)], groups=200)
    return wide, filtered, conv(g, filtered, "c", 7)


BLOCKS = [inverted_residual, strided, stem, separable, feed_forward, sparse]


@pytest.mark.parametrize("network", BLOCKS)
def test_a_block_matches_its_reference(device, network):
    check_network(device, last(network), (2, 10, 13, 9))


@pytest.mark.parametrize("network", BLOCKS)
@pytest.mark.parametrize("shape", [(1, 10, 83, 77), (3, 10, 31, 150), (1, 10, 3, 5), (0, 10, 8, 8)])
def test_a_block_gives_the_bits_of_its_layers_one_by_one(restored_threads, network, shape):
    model, inputs = model_of("cpu", network, shape)
    expected = model.run(inputs)["y"].numpy()  # As outputs, the images in between are kept.
    for threads in 1, 2, 5:
        hr.set_num_threads(threads)
        np.testing.assert_array_equal(model.run(inputs, ["y"])["y"].numpy(), expected)


@pytest.mark.parametrize("network", BLOCKS)
def test_a_block_is_one_step_on_the_cpu_and_names_its_layers(device, network):
    model, inputs = model_of(device, network, (1, 10, 8, 8))
    layers = set("abc"[: len(model.outputs())])
    assert any(layers <= step for step in steps_of(model, inputs)) == (device == "cpu")


# ---- Squeeze-and-excite


def excited(g, x):
    x = g.silu(conv(g, conv(g, x, "expand", 530), "filter", 530, 3, groups=530))
    means = g.reshape(g.global_avg_pool(x, name="squeeze"), shape=(-1, 530, 1, 1))
    gate = g.sigmoid(conv(g, g.relu(conv(g, means, "down", 9)), "up", 530))
    return [conv(g, g.mul(gate, x, name="excite"), "project", 70)]


@pytest.mark.parametrize("shape", [(3, 10, 13, 9), (1, 10, 3, 5)])
def test_squeeze_and_excite_takes_no_pass_of_its_own(device, shape):
    check_network(device, last(excited), shape)
    steps = steps_of(*model_of(device, excited, shape))
    for layers in {"expand", "filter", "squeeze"}, {"excite", "project"}:
        assert any(layers <= step for step in steps) == (device == "cpu")


def test_the_profile_shows_a_squeezed_layer_with_its_own_result():
    model, inputs = model_of("cpu", excited, (2, 10, 6, 7))
    rows = {row.name: row for row in model.profile(inputs, repeats=1).layers}
    assert (rows["filter"].kind, rows["filter"].shape) == ("convolution", (2, 530, 6, 7))


def test_no_bit_of_squeeze_and_excite_depends_on_the_threads(restored_threads):
    model, inputs = model_of("cpu", excited, (1, 10, 23, 31))
    results = set()
    for threads in 1, 2, 5:
        hr.set_num_threads(threads)
        results.add(model.run(inputs)["y"].numpy().tobytes())
    assert len(results) == 1


@pytest.mark.parametrize(("images", "gates"), [(3, 3), (3, 1), (1, 3)])
def test_a_gate_and_its_images_broadcast(images, gates):
    rng = np.random.default_rng(0)
    inputs = {"x": normal(rng, images, 20, 4, 5), "gate": normal(rng, gates, 20, 1, 1)}
    g = hr.Graph()
    x = g.avg_pool2d(g.input("x", ("images", 20, 4, 5)), 1)
    product = x * g.input("gate", ("gates", 20, 1, 1))
    g.output("y", g.conv2d(product, 7, 1))
    g.output("product", product)
    model = hr.Model(g)
    expected = model.run(inputs)["y"].numpy()
    np.testing.assert_array_equal(model.run(inputs, ["y"])["y"].numpy(), expected)
