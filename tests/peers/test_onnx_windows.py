"""Transposed convolutions and pools, in the forms that the node tests leave out."""

import numpy as np
import pytest
from onnx_support import assert_exports, assert_imports, make_model, node, normal, run, saved
from op_checks import build_model

import headrace as hr

DYNAMIC = {"x": ("batch", 4, "height", "width")}


def images(*sides):
    return {"x": normal(np.random.default_rng(sides), 2, 4, *sides)}


def transposed(folder, shapes=None, **attributes):
    rng = np.random.default_rng(0)
    nodes = [node("ConvTranspose", ["x", "w", "b"], ["y"], group=2, strides=[2, 3], **attributes)]
    weights = {"w": normal(rng, 4, 3, 3, 4), "b": normal(rng, 6)}
    return saved(make_model(nodes, images(5, 4), weights, shapes=shapes), folder)


@pytest.mark.parametrize("shapes", [None, DYNAMIC], ids=["fixed", "dynamic"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"pads": [1, 0, 2, 3], "output_padding": [1, 2], "dilations": [2, 1]},
        {"auto_pad": "VALID"},
        {"auto_pad": "SAME_UPPER"},
        {"auto_pad": "SAME_LOWER"},
        {"output_shape": [10, 10]},
        {"output_shape": [10, 10], "auto_pad": "SAME_UPPER"},
        {"output_shape": [11, 12], "output_padding": [1, 0]},
        {"output_shape": [12, 15]},
    ],
    ids=str,
)
def test_each_way_of_padding_a_transposed_convolution(attributes, shapes, tmp_path):
    other = [images(3, 7)] if shapes and "output_shape" not in attributes else []
    model = assert_imports(transposed(tmp_path, shapes, **attributes), images(5, 4), *other)
    assert "conv_transpose2d" in [layer.op for layer in model.nodes()]
    assert_exports(model, tmp_path / "again.onnx", images(5, 4))


def test_an_output_shape_that_no_padding_gives_is_refused(tmp_path):
    with pytest.raises(hr.FormatError, match="no padding gives the side 13"):
        hr.load(transposed(tmp_path, output_shape=[13, 10]))
    model = hr.load(transposed(tmp_path, DYNAMIC, output_shape=[13, 10]))
    assert run(model, images(6, 4))["y"].shape == (2, 6, 13, 10)
    with pytest.raises(hr.ShapeError):
        run(model, images(5, 4))


def test_a_weight_that_is_computed_as_weight_norm_does(tmp_path):
    rng = np.random.default_rng(0)
    nodes = [
        node("ReduceL2", ["v", "axes"], ["norm"]),
        node("Div", ["v", "norm"], ["w"]),
        node("ConvTranspose", ["x", "w"], ["y"], strides=[4], pads=[2, 2]),
    ]
    weights = {"v": normal(rng, 4, 3, 8), "axes": np.array([1, 2])}
    model = assert_imports(saved(make_model(nodes, images(9), weights), tmp_path), images(9))
    assert list(model.parameters()) == ["v"]


@pytest.mark.parametrize("sides", [(7,), (7, 6), (5, 7, 6)], ids=str)
@pytest.mark.parametrize("storage_order", [0, 1])
def test_a_max_pool_s_indices_and_the_way_back(sides, storage_order, tmp_path):
    window = {"kernel_shape": [3] * len(sides), "strides": [2] * len(sides)}
    window["pads"] = [1] * len(sides) + [0] * len(sides)
    nodes = [node("MaxPool", ["x"], ["y", "i"], storage_order=storage_order, **window)]
    if not storage_order:
        nodes += [node("Shape", ["x"], ["s"]), node("MaxUnpool", ["y", "i", "s"], ["z"], **window)]
    shapes = {"x": ("batch", 4, *"abc"[: len(sides)])}
    model = make_model(nodes, images(*sides), outputs="yiz"[: 3 - storage_order], shapes=shapes)
    assert_imports(saved(model, tmp_path), images(*sides), images(*(n + 1 for n in sides)))


@pytest.mark.parametrize(
    "window",
    [
        {"kernel_size": 2, "dilation": 3, "padding": 2, "stride": 2, "ceil_mode": True},
        {"kernel_size": 2, "dilation": 2, "padding": "same"},
    ],
)
def test_exported_indices_leave_out_the_padding_of_a_pad_node(window, tmp_path):
    model = build_model("cpu", lambda g, x: g.max_pool_indices(x, **window), images(7, 6), True)
    assert_exports(model, tmp_path / "indices.onnx", images(7, 6))


@pytest.mark.parametrize("p", [1, 2, 3])
def test_lp_pools(p, tmp_path):
    window = {"kernel_shape": [3, 2], "strides": [2, 3], "pads": [1, 0, 0, 1], "p": p}
    nodes = [
        node("LpPool", ["x"], ["a"], **window),
        node("LpPool", ["x"], ["b"], ceil_mode=1, **window),
        node("GlobalLpPool", ["x"], ["c"], p=p),
    ]
    model = make_model(nodes, images(7, 7), outputs="abc", shapes=DYNAMIC)
    assert_imports(saved(model, tmp_path), images(7, 7), images(4, 8))
