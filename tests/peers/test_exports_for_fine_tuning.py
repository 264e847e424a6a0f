"""What docs/guides/onnx.md says that PyTorch's exporters lose, and how to keep it."""

import copy
from collections import OrderedDict

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import headrace as hr

pytestmark = pytest.mark.filterwarnings("ignore")

FOR_TRAINING = {
    "dynamo": {"optimize": False},
    "torchscript": {
        "dynamo": False,
        "training": torch.onnx.TrainingMode.TRAINING,
        "do_constant_folding": False,
    },
}


def network(dropout):
    """Its two layer norms are separate, and start equal. Its last two dense layers are tied."""
    torch.manual_seed(0)
    layers = OrderedDict(
        conv=nn.Conv1d(2, 4, 3, bias=False),
        norm=nn.BatchNorm1d(4, momentum=0.3),
        drop=nn.Dropout(dropout),
        first=nn.LayerNorm(6),
        dense=nn.Linear(6, 6),
        second=nn.LayerNorm(6),
        tied=nn.Linear(6, 6),
    )
    layers["tied"].weight = layers["dense"].weight
    return nn.Sequential(layers)


def exported(module, x, path, **options):
    torch.onnx.export(copy.deepcopy(module), (x,), path, input_names=["x"], **options)
    return hr.load(path)


def exported_for_training(module, x, path, exporter):
    model = exported(module.train(), x, path, **FOR_TRAINING[exporter])
    if exporter == "torchscript":  # It has run its copy of the module, and moved the statistics.
        model.load_parameters(module.state_dict(), strict=False)
    return model


def with_loss(model, x):
    g = hr.Graph()
    (y,) = g.include(model, {"x": g.input("x", x.shape)}).values()
    g.output("loss", g.mean(y * y))
    return hr.Model(g)


def has_dropout(model):
    return "dropout" in [node.op for node in model.nodes()]


@pytest.mark.parametrize("dynamo", [True, False])
def test_an_ordinary_export_merges_folds_and_drops(dynamo, tmp_path):
    model = exported(network(0.5).eval(), torch.randn(5, 2, 8), tmp_path / "m.onnx", dynamo=dynamo)
    # The importer separates what the older exporter has merged.
    assert ("second.weight" not in model.parameters()) == dynamo
    assert ("\nfirst.weight" in model.summary().partition("shared parameter")[2]) == dynamo
    assert "batch_norm" not in [node.op for node in model.nodes()]
    assert not has_dropout(model)


@pytest.mark.parametrize("exporter", FOR_TRAINING)
def test_an_export_for_training_keeps_dropout_for_training_alone(exporter, tmp_path):
    module, x = network(0.5), torch.randn(5, 2, 8)
    model = exported_for_training(module, x, tmp_path / "m.onnx", exporter)
    assert has_dropout(model)
    (y,) = model.run({"x": x}).values()
    np.testing.assert_allclose(y.numpy(), module.eval()(x).detach(), atol=1e-5)


@pytest.mark.parametrize("exporter", FOR_TRAINING)
def test_an_export_for_training_trains_as_the_module_does(exporter, tmp_path):
    module, x = network(0.0), torch.randn(5, 2, 8)
    model = with_loss(exported_for_training(module, x, tmp_path / "m.onnx", exporter), x)
    kept = [name for name in model.parameters() if name in module.state_dict()]
    # The default exporter gives the convolution a bias of zeros.
    assert len(model.parameters()) - len(kept) == (1 if exporter == "dynamo" else 0)
    trainer = hr.Trainer(model, hr.SGD(0.1), parameters=kept)
    optimizer = torch.optim.SGD(module.parameters(), 0.1)
    for _ in range(3):
        trainer.step({"x": x})
        optimizer.zero_grad()
        module(x).square().mean().backward()
        optimizer.step()
    ours, theirs = model.parameters(), module.state_dict()
    absent = set(theirs) - set(ours) - {"norm.num_batches_tracked"}
    assert absent in ({"dense.weight"}, {"tied.weight"})
    for name in kept:
        np.testing.assert_allclose(ours[name].numpy(), theirs[name], atol=1e-5, err_msg=name)


def test_bytes_that_name_external_data_are_refused_even_beside_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exported(network(0.0).eval(), torch.randn(5, 2, 8), "m.onnx", dynamo=False)
    options = {"save_as_external_data": True, "location": "m.data", "size_threshold": 0}
    onnx.save(onnx.load("m.onnx"), "split.onnx", **options)
    assert hr.load("split.onnx").parameters()
    with pytest.raises(hr.FormatError, match="external data 'm.data'.*load it by its path"):
        hr.load((tmp_path / "split.onnx").read_bytes())
