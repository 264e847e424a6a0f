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


@pytest.fixture(scope="module", params=hr.networks.names())
def headless(request):
    """A network's name, and weights for all but its head. Their zeros take no memory."""
    g, x = images()
    g.output("y", g.network(request.param, x, 0))
    shapes = {name: value.shape for name, value in hr.Model(g).parameters().items()}
    return request.param, {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


def test_further_layers_are_refused(headless):
    name, weights = headless
    further = ["features.31.weight"]
    if name.startswith("resnet"):
        further = ["layer3.22.conv1.weight", "layer5.0.conv1.weight", "layer1.0.se.fc1.bias"]
    g, x = images()
    for extra in further:
        for prefix in None, "body":
            with pytest.raises(hr.UnknownNameError, match=f"deeper.*no '{extra}'$"):
                g.network(name, x, 0, weights | {extra: np.zeros(1)}, name=prefix)
    g.output("x", x)
    assert hr.Model(g).parameters() == {}


def test_a_deeper_networks_file_is_refused(resnet, tmp_path):
    weights = resnet.parameters()
    block = {k.replace("2.1.", "2.2."): v for k, v in weights.items() if k.startswith("layer2.1.")}
    hr.write_safetensors(tmp_path / "deeper", weights | block)
    with pytest.raises(hr.UnknownNameError, match="'layer2.2.conv1.weight', nor 5 more"):
        hr.networks.create("resnet18", 7, tmp_path / "deeper")


@pytest.mark.parametrize("headless", ["alexnet"], indirect=True)
def test_layers_past_the_head_are_refused_unless_it_is_left_out(headless):
    weights = headless[1] | {"classifier.6.weight": np.zeros((2, 4096))}
    weights |= {"classifier.6.bias": np.zeros(2), "classifier.8.weight": np.zeros((2, 2))}
    g, x = images()
    with pytest.raises(hr.UnknownNameError, match="'classifier.8.weight'"):
        g.network("alexnet", x, 2, weights)
    assert g.network("alexnet", x, 0, weights).shape == ("batch", 4096)


def test_tensors_that_are_no_part_of_the_network_are_ignored(headless):
    name, weights = headless
    heads = ["fc.weight", "fc.1.weight", "classifier.6.0.bias", "features.weight", "layer5.weight"]
    counters = ["layer1.0.bn1.num_batches_tracked", "features.0.total_ops"]
    others = ["layer_norm_1.weight", "twin.layer1.2.conv1.weight", "twin.features.31.weight"]
    g, x = images()
    extras = dict.fromkeys(heads + counters + others, np.zeros(1))
    assert g.network(name, x, 0, weights | extras, name="body").ndim == 2


def test_a_checkpoint_serves_as_weights(tmp_path):
    g = hr.Graph()
    g.output("loss", g.mean(g.network("resnet18", g.input("image", ("batch", 3, 32, 32)), 7)))
    model = hr.Model(g)
    trainer = hr.Trainer(model, hr.Adam(), parameters=["layer1.0.conv1.weight", "fc.bias"])
    trainer.step(IMAGES)
    trainer.save(tmp_path / "checkpoint")
    loaded = hr.networks.create("resnet18", 7, tmp_path / "checkpoint")
    np.testing.assert_array_equal(loaded.parameters()["fc.bias"], model.parameters()["fc.bias"])


def test_weights_may_be_float16(resnet):
    halves = {name: value.numpy().astype(np.float16) for name, value in resnet.parameters().items()}
    for name, value in hr.networks.create("resnet18", 7, halves).parameters().items():
        assert np.array_equal(value, halves[name]), name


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
