"""Resize and the normalizations, in the forms that exporters write and the node tests lack."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from onnx import TensorProto
from onnx_support import assert_exports, assert_imports, make_model, node, normal, run, saved

import headrace as hr

RNG = np.random.default_rng(0)
EXAMPLES = [{"x": normal(RNG, 2, 3, 7, 10)}, {"x": normal(RNG, 1, 3, 12, 5)}]
DYNAMIC = {"x": ["batch", 3, "height", "width"]}
NOTHING = np.zeros(0, np.float32)


def imported(folder, nodes, weights, opset):
    """It agrees with ONNX Runtime at two sizes, and so does its export."""
    path = saved(make_model(nodes, EXAMPLES[0], weights, opset=opset, shapes=DYNAMIC), folder)
    model = assert_imports(path, *EXAMPLES)
    assert_exports(model, folder / "again.onnx", *EXAMPLES)
    return model


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_the_old_opsets(mode, tmp_path):
    grow, both = np.float32([1, 1, 1.5, 2]), np.float32([1, 1, 0.6, 2.5])
    imported(tmp_path, [node("Upsample", ["x"], ["y"], mode=mode, scales=grow)], {}, 7)
    imported(tmp_path, [node("Upsample", ["x", "s"], ["y"], mode=mode)], {"s": grow}, 9)
    model = imported(tmp_path, [node("Resize", ["x", "s"], ["y"], mode=mode)], {"s": both}, 10)
    assert not model.parameters()


@pytest.mark.parametrize("rounding", ["floor", "round_prefer_floor"])
def test_tensorflows_rule_for_nearest(rounding, tmp_path):
    settings = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": rounding}
    nodes = [node("Resize", ["x", "none", "none", "sizes"], ["y"], **settings)]
    path = saved(
        make_model(nodes, EXAMPLES[0], {"none": NOTHING, "sizes": [2, 3, 9, 4]}, opset=11), tmp_path
    )
    assert_imports(path, EXAMPLES[0])


def test_sizes_from_shapes_keep_the_batch_and_the_channels(tmp_path):
    nodes = [
        node("Shape", ["x"], ["front"], end=2),
        node("Shape", ["x"], ["sides"], start=2),
        node("Add", ["sides", "more"], ["larger"]),
        node("Concat", ["front", "larger"], ["sizes"], axis=0),
        node("Resize", ["x", "", "", "sizes"], ["y"], mode="cubic"),
    ]
    model = imported(tmp_path, nodes, {"more": [3, -2]}, 18)
    assert model.outputs()[0].shape[:2] == ("batch", 3)


@pytest.mark.parametrize(("opset", "mode"), [(10, "nearest"), (11, "linear")])
def test_scales_from_shapes(opset, mode, tmp_path):
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "last"], ["sides"]),
        node("Cast", ["sides"], ["floats"], to=TensorProto.FLOAT),
        node("Div", ["wanted", "floats"], ["ratios"]),
        node("Concat", ["ones", "ratios"], ["scales"], axis=0),
        node("Resize", ["x", *["none"] * (opset > 10), "scales"], ["y"], mode=mode),
    ]
    weights = {"last": [2, 3], "wanted": np.float32(8.7), "ones": np.ones(2, "f"), "none": NOTHING}
    assert imported(tmp_path, nodes, weights, opset).outputs()[0].shape[:2] == ("batch", 3)


def test_a_crop_is_not_a_parameter(tmp_path):
    settings = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 4.0}
    nodes = [
        node("Resize", ["x", "roi", "", "sizes"], ["y"], mode="linear", axes=[2, 3], **settings)
    ]
    weights = {"roi": np.float32([0.1, -0.3, 0.8, 0.9]), "sizes": [4, 6]}
    assert not imported(tmp_path, nodes, weights, 18).parameters()


def test_a_mask_of_bytes_is_resized(tmp_path):
    inputs = {"x": RNG.integers(256, size=(1, 1, 3, 4), dtype=np.uint8)}
    nodes = [node("Resize", ["x", "", "", "sizes"], ["y"])]
    assert_imports(saved(make_model(nodes, inputs, {"sizes": [1, 1, 7, 3]}), tmp_path), inputs)


def test_the_norms_become_layers(tmp_path):
    nodes = [
        node("InstanceNormalization", ["x", "a", "b"], ["n"]),
        node("GroupNormalization", ["n", "b", "a"], ["y"], num_groups=1),
    ]
    model = imported(tmp_path, nodes, {"a": normal(RNG, 3), "b": normal(RNG, 3)}, 21)
    assert sorted(model.parameters()) == ["a", "b"]


def test_a_batch_norm_with_computed_statistics_and_dynamic_channels(device, tmp_path):
    """tf2onnx spells a layer norm so, with the rows as the channels."""
    nodes = [
        node("Unsqueeze", ["x", "first"], ["rows"]),
        node("ReduceMean", ["x"], ["kept"], axes=[1]),
        node("Squeeze", ["kept", "second"], ["mean"]),
        node("Sub", ["x", "kept"], ["centred"]),
        node("Mul", ["centred", "centred"], ["squares"]),
        node("ReduceMean", ["squares"], ["variance"], axes=[1], keepdims=0),
        node("Shape", ["mean"], ["count"]),
        node("Expand", ["one", "count"], ["ones"]),
        node("BatchNormalization", ["rows", "ones", "ones", "mean", "variance"], ["y"]),
    ]
    weights = {"first": [0], "second": [1], "one": np.float32(1)}
    x, dy = normal(RNG, 3, 8), normal(RNG, 1, 3, 8)
    path = saved(make_model(nodes, {"x": x}, weights, opset=15, shapes={"x": ["n", 8]}), tmp_path)
    model, g = assert_imports(path, {"x": x}, {"x": x[:1]}), hr.Graph()
    g.output("loss", g.sum(g.include(model, {"x": g.input("x", ("n", 8))})["y"] * dy))
    theirs = torch.tensor(x, requires_grad=True)
    F.layer_norm(theirs, [8]).backward(torch.tensor(dy[0]))
    found = hr.Model(g, device).gradients({"x": x}, wrt=["x"])["x"].numpy()
    np.testing.assert_allclose(found, theirs.grad, atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("dynamo", "opset"), [(False, 13), (False, 17), (True, 18)])
def test_a_batch_norm_exported_in_training_mode_trains_as_in_pytorch(dynamo, opset, tmp_path):
    torch.manual_seed(0)
    theirs = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4, momentum=0.25))
    x, path = EXAMPLES[0]["x"], tmp_path / "model.onnx"
    options = {"input_names": ["x"], "output_names": ["y"], "opset_version": opset}
    if dynamo:
        options |= {"optimize": False}  # Or else it folds the norm into the convolution.
    else:
        options |= {"training": torch.onnx.TrainingMode.TRAINING, "do_constant_folding": False}
    torch.onnx.export(
        theirs.train(), (torch.tensor(x),), path, dynamo=dynamo, verbose=False, **options
    )
    g, target = hr.Graph(), normal(RNG, 2, 4, 5, 8)
    y = g.include(hr.load(path), {"x": g.input("x", x.shape)})["y"]
    g.output("y", y)
    g.output("loss", g.mse_loss(y, target))
    model = hr.Model(g)
    # Tracing has moved the module's statistics, so it starts again from the file's.
    stored = {name: torch.tensor(value.numpy()) for name, value in model.parameters().items()}
    assert theirs.load_state_dict(stored, strict=False).unexpected_keys == []
    assert "1.running_var" in stored

    trainer, optimizer = (
        hr.Trainer(model, hr.SGD(lr=0.1)),
        torch.optim.SGD(theirs.parameters(), 0.1),
    )
    for _ in range(3):
        trainer.step({"x": x})
        optimizer.zero_grad()
        F.mse_loss(theirs(torch.tensor(x)), torch.tensor(target)).backward()
        optimizer.step()
    for name, value in model.parameters().items():
        np.testing.assert_allclose(
            value.numpy(), theirs.state_dict()[name], atol=1e-5, err_msg=name
        )
    evaluated = theirs.eval()(torch.tensor(x)).detach()
    np.testing.assert_allclose(run(model, {"x": x})["y"], evaluated, atol=1e-5)


# The manual's table, with each row's name in F.interpolate.
INTERPOLATIONS = [
    (
        {"mode": "nearest"},
        {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"},
    ),
    ({"mode": "nearest-exact"}, {"nearest_mode": "round_prefer_ceil"}),
    ({"mode": "bilinear"}, {"mode": "linear"}),
    ({"mode": "bicubic"}, {"mode": "cubic"}),
    (
        {"mode": "bilinear", "align_corners": True},
        {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
    ),
    (
        {"mode": "bicubic", "antialias": True},
        {"mode": "cubic", "antialias": True, "exclude_outside": True, "cubic_coeff_a": -0.5},
    ),
]


@pytest.mark.parametrize(("theirs", "ours"), INTERPOLATIONS)
def test_resize_can_be_each_of_pytorchs_interpolations(theirs, ours):
    g, x = hr.Graph(), EXAMPLES[0]["x"]
    g.output("y", g.resize(g.input("x", x.shape), (3, 23), **ours))
    expected = F.interpolate(torch.tensor(x), (3, 23), **theirs)
    np.testing.assert_allclose(run(hr.Model(g), {"x": x})["y"], expected, atol=1e-5)
