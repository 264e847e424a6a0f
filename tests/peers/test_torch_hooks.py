"""Layers' results and gradients are those that PyTorch's hooks see, all along a training run."""

import io
from collections import OrderedDict

import numpy as np
import pytest
import torch
from torch import nn

import headrace as hr

STEPS = 50


def twins(device):
    """The same network here and, in float64, in PyTorch."""
    g = hr.Graph()
    x = g.conv2d(g.input("x", ("batch", 3, 8, 6)), 8, 3, padding=1, bias=False, name="conv")
    x = g.max_pool2d(g.relu(g.batch_norm(x, name="norm"), name="relu"), 2, name="pool")
    x = g.flatten(g.silu(g.conv2d(x, 4, 1, name="mix"), name="silu"), name="flat")
    logits = g.dense(g.tanh(g.dense(x, 16, name="hidden"), name="tanh"), 5, name="head")
    g.output("loss", g.cross_entropy(logits, g.input("label", ("batch",), "int64")))
    model = hr.Model(g, device)
    layers = OrderedDict(
        conv=nn.Conv2d(3, 8, 3, padding=1, bias=False),
        norm=nn.BatchNorm2d(8),
        relu=nn.ReLU(),
        pool=nn.MaxPool2d(2),
        mix=nn.Conv2d(8, 4, 1),
        silu=nn.SiLU(),
        flat=nn.Flatten(),
        hidden=nn.Linear(48, 16),
        tanh=nn.Tanh(),
        head=nn.Linear(16, 5),
    )
    peer = nn.Sequential(layers)
    peer.load_state_dict({name: torch.tensor(t.numpy()) for name, t in model.parameters().items()})
    return model, peer.double()


def hook(peer):
    """Each layer's latest result, which keeps its gradient."""
    seen = {}
    for name, layer in peer.named_children():

        def keep(_layer, _inputs, result, name=name):
            result.retain_grad()
            seen[name] = result

        layer.register_forward_hook(keep)
    return seen


def assert_close(ours, theirs, what):
    expected = theirs.detach().numpy()
    np.testing.assert_allclose(ours.numpy(), expected, 0, 1e-5 * abs(expected).max(), err_msg=what)


def test_results_and_gradients_follow_the_hooks(device):
    model, peer = twins(device)
    seen, names = hook(peer), [name for name, _ in peer.named_children()]
    trainer = hr.Trainer(model, hr.SGD(lr=0.05, momentum=0.9))
    optimizer = torch.optim.SGD(peer.parameters(), lr=0.05, momentum=0.9)
    rng = np.random.default_rng(0)
    for step in range(STEPS):
        x, label = rng.standard_normal((6, 3, 8, 6), np.float32), rng.integers(5, size=6)
        batch = {"x": x, "label": label}
        for training in (False, True):
            optimizer.zero_grad()
            logits = peer.train(training)(torch.tensor(x).double())
            nn.functional.cross_entropy(logits, torch.tensor(label)).backward()
            # One layer alone leaves the others fused.
            for asked in ([names[step % len(names)]], names):
                for name, gradient in model.gradients(batch, wrt=asked, training=training).items():
                    assert_close(gradient, seen[name].grad, f"gradient of {name}, step {step}")
            results = trainer.step(batch, names) if training else model.run(batch, names)
            for name in names:
                assert_close(results[name], seen[name], f"{name}, step {step}")
        optimizer.step()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_imported_model_gives_the_layers_that_its_exporter_named(device):
    _, peer = twins(device)
    x, file = torch.randn(2, 3, 8, 6, generator=torch.Generator().manual_seed(0)), io.BytesIO()
    torch.onnx.export(peer.float().eval(), (x,), file, input_names=["x"], dynamo=False)
    seen = hook(peer)
    peer(x)
    asked = {"/relu/Relu": "relu", "/mix/Conv": "mix", "/hidden/Gemm": "hidden"}
    for name, result in hr.load(file.getvalue(), device).run({"x": x}, asked).items():
        assert_close(result, seen[asked[name]], name)
