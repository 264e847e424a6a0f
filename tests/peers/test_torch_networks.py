"""The model library against its PyTorch twins, with random and with pretrained weights."""

import os

import classify_image
import fine_tune
import numpy as np
import pytest
import torch
from benchmarks import torch_networks
from huggingface_hub.errors import LocalEntryNotFoundError
from PIL import Image
from safetensors.torch import load_file

import headrace as hr


def images(batch, side):
    return np.random.default_rng(0).standard_normal((batch, 3, side, side), np.float32)


def pretrained(name):
    """Skips only where the hub is out of reach and the file is not cached, and never in CI."""
    try:
        return hr.networks.download(f"timm/{name}.a1_in1k")
    except hr.FileError as error:
        if os.environ.get("CI") or not isinstance(error.__cause__, LocalEntryNotFoundError):
            raise
        pytest.skip(str(error))


@pytest.mark.parametrize(
    ("ci", "cause", "outcome"),
    [
        ("", LocalEntryNotFoundError("offline"), pytest.skip.Exception),
        ("true", LocalEntryNotFoundError("offline"), hr.FileError),
        ("", OSError("the disk is full"), hr.FileError),
    ],
)
def test_a_failed_download_is_excused_only_offline_and_outside_ci(monkeypatch, ci, cause, outcome):
    def fail(*_, **__):
        raise cause

    monkeypatch.setenv("CI", ci)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    with pytest.raises((pytest.skip.Exception, hr.FileError)) as caught:
        pretrained("resnet18")
    assert caught.type is outcome


# At these sizes, the pools before AlexNet's and VGG's dense layers have work to do.
@pytest.mark.parametrize(
    ("name", "side"), [("alexnet", 100), ("vgg16", 64), ("resnet18", 70), ("resnet50", 64)]
)
def test_a_network_has_its_twins_parameters_and_logits(name, side):
    twin, x = torch_networks.create(name, classes=10), images(2, side)
    model = hr.networks.create(name, 10, twin.state_dict(), image_shape=x.shape[1:])
    names = [key for key in twin.state_dict() if not key.endswith("num_batches_tracked")]
    assert list(model.parameters()) == names
    expected = twin(torch.tensor(x)).numpy()
    logits = model.run({"image": x})["logits"]
    np.testing.assert_allclose(logits, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_a_pretrained_resnet_gives_pytorchs_logits(name):
    path, x = pretrained(name), images(2, 224)
    twin = torch_networks.create(name)
    twin.load_state_dict(load_file(path))
    logits = hr.networks.create(name, weights=path).run({"image": x})["logits"]
    np.testing.assert_allclose(logits, twin(torch.tensor(x)), rtol=0, atol=1e-4)


def stripes(rng, upright):
    line = 127 + 120 * np.sin(np.arange(48) * rng.uniform(0.4, 0.9) + rng.uniform(0, 6))
    picture = np.tile(line.astype(np.uint8), (48, 1))
    return Image.fromarray(picture if upright else picture.T)


def test_the_classifying_example_prints_five_named_classes(tmp_path, capsys):
    stripes(np.random.default_rng(0), True).save(tmp_path / "a.png")
    (tmp_path / "labels.txt").write_text("\n".join(f"name{index}" for index in range(1000)))
    path = pretrained("resnet18")
    classify_image.main([tmp_path / "a.png"], "resnet18", path, tmp_path / "labels.txt")

    twin = torch_networks.create("resnet18")
    twin.load_state_dict(load_file(path))
    pixels = classify_image.read_picture(tmp_path / "a.png").astype(np.float32) / 255
    logits = twin(torch.tensor((pixels - classify_image.MEAN) / classify_image.DEVIATION)[None])
    printed = [line.split()[-1] for line in capsys.readouterr().out.splitlines()[1:]]
    assert printed == [f"name{index}" for index in logits[0].topk(5).indices]


def test_the_fine_tuning_example_learns_new_classes(tmp_path):
    rng = np.random.default_rng(0)
    for name in "across", "upright":
        (tmp_path / name).mkdir()
        for index in range(40):
            stripes(rng, name == "upright").save(tmp_path / name / f"{index}.png")
    fine_tune.main(tmp_path, tmp_path / "tuned.safetensors", pretrained("resnet18"), 4, 32, "cpu")

    source = hr.ImageFolderSource(tmp_path, 32)
    pictures = np.stack([source.read_image(path, 32) for path in source.paths])
    logits = hr.load(tmp_path / "tuned.safetensors").run({"image": pictures})["logits"]
    assert (logits.numpy().argmax(axis=1) == source.labels).mean() >= 0.85
