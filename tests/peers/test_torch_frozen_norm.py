"""A frozen batch norm trains as PyTorch's does in eval mode, beside one that is not frozen."""

import numpy as np
import pytest
import torch
from torch import nn

import headrace as hr

STEPS = 50


def layers(g, x, frozen):
    x = g.batch_norm(g.conv2d(x, 8, 3, name="0"), frozen=frozen, name="1")
    x = g.batch_norm(g.conv2d(g.tanh(x), 6, 3, bias=False, name="3"), name="4")
    return g.dense(g.flatten(g.tanh(x)), 4, name="7")


def peer_network():
    torch.manual_seed(0)
    first = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Tanh()
    second = nn.Conv2d(8, 6, 3, bias=False), nn.BatchNorm2d(6), nn.Tanh()
    peer = nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(6 * 3 * 3, 4))
    peer[1].running_mean.uniform_(-0.5, 0.5)
    peer[1].running_var.uniform_(0.5, 2)
    peer[1].eval()
    return peer


@pytest.mark.parametrize("origin", ["built", "safetensors", "onnx"])
def test_training_follows_pytorchs(device, origin):
    peer = peer_network()
    g = hr.Graph()
    x, label = g.input("x", ("batch", 3, 7, 7)), g.input("label", ("batch",), "int64")
    if origin == "built":
        logits = layers(g, x, frozen=True)
    else:
        saved = hr.Graph()
        saved.output("logits", layers(saved, saved.input("x", x.shape), frozen=False))
        logits = g.include(hr.load(hr.Model(saved).to_bytes(origin)), {"x": x})["logits"]
        g.freeze_batch_norm("1")
    g.output("loss", g.cross_entropy(logits, label))
    model = hr.Model(g, device)
    model.load_parameters(peer.state_dict())
    settings = {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.01}
    trainer = hr.Trainer(model, hr.SGD(**settings))
    optimizer = torch.optim.SGD(peer.double().parameters(), **settings)

    rng = np.random.default_rng(0)
    for _ in range(STEPS):
        x, label = rng.standard_normal((16, 3, 7, 7), np.float32), rng.integers(4, size=16)
        loss = trainer.step({"x": x, "label": label}, ["loss"])["loss"].item()
        optimizer.zero_grad()
        expected = nn.functional.cross_entropy(peer(torch.tensor(x).double()), torch.tensor(label))
        expected.backward()
        optimizer.step()
        assert loss == pytest.approx(expected.item(), rel=1e-5)
    for name, tensor in model.parameters().items():
        tolerance = 0 if name.startswith("1.running") else 1e-5
        np.testing.assert_allclose(
            tensor.numpy(), peer.state_dict()[name], 0, tolerance, True, name
        )
