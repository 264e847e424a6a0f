"""Image ops together: what fusion, the layout kept between layers, and threads must not change."""

import itertools

import numpy as np
import pytest
from image_networks import check_network, normal
from op_checks import build_model
from test_convolution import BOUNDS, TILES

import headrace as hr

# (the algorithm, the layer's other attributes): each has an epilogue of its own.
KERNELS = {
    "direct": ("direct", {"kernel_size": 3, "padding": 1}),
    "1x1": ("auto", {"kernel_size": 1}),
    "depthwise": ("auto", {"kernel_size": 3, "padding": 1, "groups": 18}),
    "narrow groups": ("auto", {"kernel_size": 3, "padding": 1, "groups": 9}),
    "groups": ("auto", {"kernel_size": 3, "padding": 1, "groups": 2}),
    **{tile: (tile, {"kernel_size": 3, "padding": 1}) for tile in TILES},
}
EPILOGUES = [
    (True, False, False, "relu"),
    (False, True, False, None),
    (False, False, True, None),
    (True, True, False, "silu"),
    (False, True, True, "relu6"),
    (True, True, True, "tanh"),
]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("bias", "norm", "residual", "activation"), EPILOGUES)
def test_an_epilogue(device, kernel, inner, bias, norm, residual, activation):
    algorithm, attributes = KERNELS[kernel]

    def network(g, x):
        x = g.avg_pool2d(x, kernel_size=1) if inner else x
        y = g.conv2d(x, out_channels=18, bias=bias, algorithm=algorithm, name="c", **attributes)
        y = g.batch_norm(y, name="n") if norm else y
        y = x + y if residual else y
        y = getattr(g, activation)(y) if activation else y
        return g.avg_pool2d(y, kernel_size=1) if inner else y

    check_network(device, network, (2, 18, 5, 7), bound=BOUNDS[algorithm])


@pytest.mark.parametrize(
    ("shape", "filters", "kernel", "groups"),
    [
        ((2, 3, 23, 25), 19, 3, 1),
        ((2, 19, 23, 25), 19, 1, 1),
        ((1, 32, 71, 73), 32, 3, 1),
        ((2, 3, 141, 133), 3, 3, 3),
    ],
    ids=["first-layer", "1x1", "large", "depthwise"],
)
def test_an_epilogue_on_a_large_plane(device, shape, filters, kernel, groups):
    def network(g, x):
        y = conv(g, x, "c", filters, kernel, groups=groups)
        y = g.batch_norm(y, name="n")
        return g.elu(y + x if filters == shape[1] else y)

    check_network(device, network, shape)


def test_an_epilogue_on_whole_vectors_of_depthwise_channels(device):
    def network(g, x):
        x = g.avg_pool2d(x, kernel_size=1)
        y = g.batch_norm(conv(g, x, "c", 368, groups=368, dilation=2), name="n")
        return g.avg_pool2d(g.elu(y + x), kernel_size=1)

    check_network(device, network, (2, 368, 5, 6))


def conv(g, x, name, out_channels, kernel_size=3, **attributes):
    layer = g.conv2d if len(x.shape) == 4 else g.conv1d
    attributes = {"padding": "same"} | attributes
    return layer(x, out_channels=out_channels, kernel_size=kernel_size, name=name, **attributes)


def residual_network(g, x):
    x = g.relu(g.batch_norm(conv(g, x, "stem", 17, 5, stride=2), name="stem_norm"))
    x = g.max_pool2d(x, kernel_size=3, stride=2, padding=1)
    y = g.relu(g.batch_norm(conv(g, x, "a", 20, bias=False), name="a_norm"))
    y = g.batch_norm(conv(g, y, "b", 20, algorithm="winograd"), name="b_norm")
    y = g.relu(y + g.batch_norm(conv(g, x, "shortcut", 20, 1), name="shortcut_norm"))
    return g.dense(g.global_avg_pool(y), units=4, name="head")


def branching_network(g, x):
    x = g.local_response_norm(conv(g, x, "stem", 6, activation="relu"), size=3, alpha=0.5)
    pooled = g.avg_pool2d(x, kernel_size=3, stride=1, padding=1)
    x = g.concat(
        [conv(g, x, "a", 5, 1), pooled, conv(g, x, "b", 3, algorithm="winograd_4")], axis=1
    )
    x = g.elu(g.batch_norm(x, affine=False, name="norm"))
    return g.dense(g.flatten(g.adaptive_avg_pool2d(x, output_size=(2, 3))), units=4, name="head")


def gated_network(g, x):
    """Its arithmetic broadcasts operands of every rank against images."""
    y = conv(g, x, "a", 3)
    gate = g.sigmoid(conv(g, g.adaptive_avg_pool2d(y, output_size=1), "gate", 3, 1))
    y = y * gate + g.mean(x, axis=(0, 1, 2)) * 2 + g.mean(x, axis=(0, 1)) - g.mean(x, axis=0)
    y = g.concat([y, x], axis=-1)
    return g.softmax(conv(g, y, "b", 4), axis=1) + g.max(y, axis=1, keepdims=True)


def padded_network(g, x):
    x = g.pad(conv(g, x, "a", 5), padding=[(2, 1), (-1, 3)], mode="reflect")
    x = g.pad(conv(g, x, "b", 4, padding=0), padding=[(1, 2), (0, 1), (2, -1)], mode="replicate")
    x = g.pad(x, padding=[(1, 0), (-1, 1), (0, 0), (1, 1)], value=0.5)
    return g.global_max_pool(conv(g, x, "c", 3))


def shared_network(g, x):
    """A convolution's result that is read twice must not be fused away."""
    y = conv(g, x, "a", 3)
    normal = g.batch_norm(y, name="norm")
    again = conv(g, g.tanh(normal) + y, "a", 3, reuse=True)
    return g.batch_norm(again + again, name="norm", reuse=True) * normal


def sequence_network(g, x):
    x = g.transpose(x, axes=(0, 2, 1))
    for name, dilation in ("a", 1), ("b", 2):
        y = conv(g, x, name, 9, padding="causal", dilation=dilation)
        x = x + g.gelu(g.batch_norm(y, name=f"{name}_norm"))
    x = g.avg_pool1d(g.max_pool1d(x, kernel_size=2), kernel_size=3, stride=1)
    return g.layer_norm(g.transpose(x, axes=(0, 2, 1)), name="out")


NETWORKS = {
    residual_network: (3, 3, 17, 14),
    branching_network: (2, 2, 7, 8),
    gated_network: (2, 3, 4, 5),
    padded_network: (2, 2, 5, 6),
    shared_network: (2, 3, 4, 5),
    sequence_network: (2, 21, 9),
}


@pytest.mark.parametrize("training", [False, True], ids=["evaluating", "training"])
@pytest.mark.parametrize("network", NETWORKS)
def test_a_network_matches_its_reference(device, network, training):
    check_network(device, network, NETWORKS[network], training)


@pytest.fixture
def restored_threads():
    count = hr.get_num_threads()
    yield
    hr.set_num_threads(count)


@pytest.mark.parametrize("algorithm", ["direct", *TILES])
def test_no_bit_depends_on_the_number_of_threads(restored_threads, algorithm):
    def network(g, x):
        x = g.batch_norm(conv(g, x, "a", 37, algorithm=algorithm), name="norm")
        x = g.local_response_norm(conv(g, g.relu(x), "depthwise", 37, groups=37), size=5)
        x = g.pad(g.max_pool2d(x, kernel_size=3, stride=1), padding=[(1, 1)] * 2, mode="reflect")
        x = g.avg_pool2d(conv(g, x, "b", 40, algorithm=algorithm), kernel_size=2, stride=1)
        return conv(g, conv(g, x, "pointwise", 70, 1), "strided", 8, stride=2)

    inputs = {"x": normal(np.random.default_rng(0), 5, 19, 31, 29)}
    results = []
    for threads in 1, 2, 5:
        hr.set_num_threads(threads)
        model = build_model("cpu", network, inputs, weights=np.ones(14, np.float32))
        found = model.run(inputs) | model.gradients(inputs, "score", training=True)
        results.append({name: tensor.numpy().tobytes() for name, tensor in found.items()})
    for first, second in itertools.pairwise(results):
        assert [name for name in first if first[name] != second[name]] == []
