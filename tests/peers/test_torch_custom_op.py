"""Training through a custom op follows training through a torch.autograd.Function."""

import numpy as np
import pytest
import torch

import headrace as hr


def gate(x, scale, keep):
    """Three results, of which the loss ignores the last."""
    y = np.tanh(x * scale) * keep
    return y, (x * x).sum(1), x + 1


def gate_gradient(x, scale, keep, y, _norms, _shifted, dy, dnorms, dshifted):
    """It is not the true one, so that only calling it gives the right weights."""
    inner = np.clip(dy * keep * (1 - y * y), -0.01, 0.01)
    return inner * scale + 2 * x * dnorms[:, None] + dshifted, (inner * x).sum(0), None


class Gate(torch.autograd.Function):
    @staticmethod
    def forward(ctx, *inputs):
        arrays = [x.detach().numpy() for x in inputs]
        ctx.arrays = [*arrays, *gate(*arrays)]
        return tuple(map(torch.tensor, ctx.arrays[3:]))

    @staticmethod
    def backward(ctx, *gradients):
        dx, dscale, _ = gate_gradient(*ctx.arrays, *(dy.numpy() for dy in gradients))
        return torch.tensor(dx), torch.tensor(dscale), None


def test_fifty_steps(device):
    g = hr.Graph()
    hidden = g.dense(g.input("x", ("batch", 7)), 9, name="hidden")
    inputs = [hidden, g.parameter("scale", 9, init="normal"), g.input("keep", ("batch", 9), "bool")]
    results = [hidden, (("batch",), "float32"), hidden]
    y, norms, _ = g.custom_op(gate, inputs, results, gate_gradient)
    logits = g.dense(y + hidden, 4, name="head")
    label = g.input("label", ("batch",), "int64")
    g.output("loss", g.cross_entropy(logits, label) + g.mean(norms) * 0.01)
    model = hr.Model(g, device)
    peer = {
        name: torch.tensor(tensor.numpy(), dtype=torch.float64, requires_grad=True)
        for name, tensor in model.parameters().items()
    }
    trainer = hr.Trainer(model, hr.SGD(lr=0.1, momentum=0.9))
    optimizer = torch.optim.SGD(peer.values(), lr=0.1, momentum=0.9)
    rng = np.random.default_rng(0)
    for _ in range(50):
        rows = rng.integers(4, 20)
        x, keep = rng.standard_normal((rows, 7), np.float32), rng.random((rows, 9)) < 0.7
        label = rng.integers(4, size=rows)
        loss = trainer.step({"x": x, "keep": keep, "label": label}, ["loss"])["loss"].item()

        hidden = torch.tensor(x).double() @ peer["hidden.weight"].T + peer["hidden.bias"]
        y, norms, _ = Gate.apply(hidden, peer["scale"], torch.tensor(keep))
        logits = (y + hidden) @ peer["head.weight"].T + peer["head.bias"]
        expected = torch.nn.functional.cross_entropy(logits, torch.tensor(label))
        expected = expected + norms.mean() * 0.01
        optimizer.zero_grad()
        expected.backward()
        optimizer.step()
        assert loss == pytest.approx(expected.item(), rel=1e-6)
    for name, tensor in model.parameters().items():
        np.testing.assert_allclose(tensor.numpy(), peer[name].detach(), rtol=0, atol=2e-6)
