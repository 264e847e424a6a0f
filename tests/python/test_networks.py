"""The model library. tests/peers compares its results with PyTorch's."""

import sys
import types

import numpy as np
import pytest

import headrace as hr

IMAGES = {"image": np.random.default_rng(0).standard_normal((2, 3, 32, 32), np.float32)}


@pytest.fixture(scope="module")
def resnet():
    return hr.networks.create("resnet18", num_classes=7, seed=1, image_shape=(3, "height", "width"))


def images():
    g = hr.Graph()
    return g, g.input("image", ("batch", 3, 224, 224))


@pytest.mark.parametrize(
    ("name", "features", "parameter", "shape"),
    [
        ("alexnet", 4096, "classifier.1.weight", (4096, 9216)),
        ("vgg16", 4096, "features.28.weight", (512, 512, 3, 3)),
        ("resnet18", 512, "layer4.0.downsample.1.running_var", (512,)),
        ("resnet50", 2048, "layer3.5.conv3.weight", (1024, 256, 1, 1)),
    ],
)
def test_a_network_gives_logits_or_features(name, features, parameter, shape):
    assert name in hr.networks.names()
    g, x = images()
    assert g.network(name, x).shape == ("batch", 1000)
    assert g.parameter(parameter).shape == shape
    assert g.network(name, x, num_classes=0, name="other").shape == ("batch", features)
    assert g.parameter(f"other.{parameter}").shape == shape


def test_filters_start_as_in_torchvision(resnet):
    parameters = resnet.parameters()
    filters = parameters["layer2.0.conv1.weight"].numpy()
    assert filters.std() == pytest.approx(np.sqrt(2 / (128 * 9)), rel=0.02)
    assert (parameters["bn1.running_var"].numpy() == 1).all()


def test_a_new_head_goes_on_weights_from_a_file(resnet, tmp_path):
    extra = {"bn1.num_batches_tracked": np.array(3)}
    hr.write_safetensors(tmp_path / "w.safetensors", resnet.parameters() | extra)
    g = hr.Graph()
    x = g.input("image", ("batch", 3, 32, 32))
    features = g.network("resnet18", x, 0, tmp_path / "w.safetensors", name="body")
    g.output("y", g.dense(features, 7, name="head"))
    g.output("again", g.network("resnet18", x, 0, name="body", reuse=True))
    g.output("features", features)
    model = hr.Model(g)
    head = {f"head.{name}": resnet.parameters()[f"fc.{name}"] for name in ("weight", "bias")}
    model.load_parameters(head, strict=False)
    results = model.run(IMAGES)
    np.testing.assert_array_equal(results["y"], resnet.run(IMAGES)["logits"])
    np.testing.assert_array_equal(results["again"], results["features"])


def test_a_refused_network_leaves_the_graph_as_it_was(resnet):
    g, x = images()
    weights = resnet.parameters()
    with pytest.raises(hr.UnknownNameError, match="'vgg19'.*'vgg16'"):
        g.network("vgg19", x)
    with pytest.raises(hr.ShapeError, match=r"'fc.weight' has shape \(7, 512\).*new head"):
        g.network("resnet18", x, weights=weights)
    with pytest.raises(hr.UnknownNameError, match="no 'features.0.weight'"):
        g.network("alexnet", x, weights=weights)
    with pytest.raises(hr.DTypeError, match="fc.bias"):
        g.network("resnet18", x, 7, weights | {"fc.bias": np.zeros(7, int)})
    with pytest.raises(hr.ShapeError, match="alexnet"):
        g.network("alexnet", g.input("tiny", (1, 3, 20, 20)))
    with pytest.raises(hr.InvalidArgumentError, match="num_classes"):
        g.network("resnet18", x, -1)
    with pytest.raises(hr.FileMissingError):
        g.network("resnet18", x, weights="absent.safetensors")
    g.output("x", x)
    assert hr.Model(g).nodes() == []
    assert hr.Model(g).parameters() == {}
    g.network("resnet18", x)
    with pytest.raises(hr.UnknownNameError, match="already has a layer 'conv1'"):
        g.network("resnet18", x)


def test_downloading_names_the_package_that_it_lacks(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(hr.Error, match="pip install huggingface_hub"):
        hr.networks.download("timm/resnet18.a1_in1k")


@pytest.mark.parametrize(("status", "kind"), [(404, hr.FileMissingError), (503, hr.FileError)])
def test_a_failed_download_is_a_file_error(monkeypatch, status, kind):
    def fail(*_, **__):
        error = RuntimeError("the hub's reason")
        error.response = types.SimpleNamespace(status_code=status)
        raise error

    errors = types.SimpleNamespace(HFValidationError=ValueError)
    hub = types.SimpleNamespace(hf_hub_download=fail, errors=errors)
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    with pytest.raises(hr.Error, match="'some/name': the hub's reason") as caught:
        hr.networks.download("some/name")
    assert caught.type is kind
