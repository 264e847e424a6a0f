"""The optimizers and gradient clipping follow PyTorch's, step by step."""

import numpy as np
import pytest
import torch

import headrace as hr

STEPS = 25
OPTIMIZERS = [
    ("SGD", {"lr": 0.1}),
    ("SGD", {"lr": 0.1, "weight_decay": 0.05}),
    ("SGD", {"lr": 0.05, "momentum": 0.9}),
    ("SGD", {"lr": 0.05, "momentum": 0.8, "nesterov": True, "weight_decay": 0.05}),
    ("Adam", {}),
    ("Adam", {"lr": 0.02, "betas": (0.7, 0.9), "eps": 1e-2}),
    ("Adam", {"lr": 0.02, "betas": (0.0, 0.99), "eps": 1e-4, "weight_decay": 0.1}),
    ("AdamW", {}),
    ("AdamW", {"lr": 0.02, "betas": (0.8, 0.99), "eps": 1e-4, "weight_decay": 0.3}),
]


def twin_networks(device):
    """The same network here and, in float64, in PyTorch."""
    graph = hr.Graph()
    x, label = graph.input("x", ("batch", 19)), graph.input("label", ("batch",), "int64")
    logits = graph.dense(graph.dense(x, 37, activation="tanh", name="hidden"), 5, name="head")
    graph.output("loss", graph.cross_entropy(logits, label))
    model = hr.Model(graph, device=device)
    peer = torch.nn.ModuleDict({"hidden": torch.nn.Linear(19, 37), "head": torch.nn.Linear(37, 5)})
    peer.load_state_dict({name: torch.tensor(t.numpy()) for name, t in model.parameters().items()})
    return model, peer.double()


def check_training(device, kind, settings, clip=None, trained=None):
    """Returns the gradient's norm at each step."""
    model, peer = twin_networks(device)
    trainer = hr.Trainer(
        model, getattr(hr, kind)(**settings), parameters=trained, clip_grad_norm=clip
    )
    parameters = [p for name, p in peer.named_parameters() if trained is None or name in trained]
    optimizer = getattr(torch.optim, kind)(parameters, **settings)
    rng = np.random.default_rng(0)
    norms = []
    for step in range(STEPS):
        if step == STEPS // 2:
            trainer.lr = optimizer.param_groups[0]["lr"] = trainer.lr / 2
        rows = rng.integers(8, 40)
        x, label = rng.standard_normal((rows, 19), np.float32), rng.integers(5, size=rows)
        loss = trainer.step({"x": x, "label": label}, outputs=["loss"])["loss"].item()

        optimizer.zero_grad()
        logits = peer["head"](peer["hidden"](torch.tensor(x).double()).tanh())
        expected = torch.nn.functional.cross_entropy(logits, torch.tensor(label))
        expected.backward()
        norms.append(torch.nn.utils.clip_grad_norm_(parameters, clip or np.inf).item())
        optimizer.step()

        assert loss == pytest.approx(expected.item(), rel=1e-6)
        for name, tensor in model.parameters().items():
            wanted = peer.state_dict()[name].numpy()
            np.testing.assert_allclose(
                tensor.numpy(), wanted, 0, 5e-7, err_msg=f"{name}, step {step}"
            )
    return norms


@pytest.mark.parametrize(("kind", "settings"), OPTIMIZERS, ids=str)
def test_an_optimizer_follows_pytorchs(device, kind, settings):
    check_training(device, kind, settings)


@pytest.mark.parametrize(("kind", "settings"), OPTIMIZERS[3::3] + OPTIMIZERS[-1:], ids=str)
def test_clipping_comes_before_weight_decay_and_only_when_needed(device, kind, settings):
    norms = check_training(device, kind, settings, clip=0.55)
    assert min(norms) < 0.55 < max(norms)


def test_frozen_parameters_neither_decay_nor_count_towards_the_norm(device):
    norms = check_training(device, *OPTIMIZERS[3], clip=0.1, trained=["hidden.bias", "head.weight"])
    assert min(norms) > 0.1


@pytest.mark.parametrize("count", [7, 90])  # Fewer tokens than rows, and more.
@pytest.mark.parametrize("settings", [{"lr": 0.01}, {"lr": 0.1, "betas": (0.7, 0.9), "eps": 0.1}])
def test_adam_on_a_sparse_embedding_is_sparse_adam(device, settings, count):
    graph = hr.Graph()
    tokens = graph.input("tokens", (count,), "int64")
    vectors = graph.embedding(tokens, 40, 19, sparse=True, name="table")
    graph.output("loss", graph.sum(graph.tanh(vectors)))
    model = hr.Model(graph, device)
    trainer = hr.Trainer(model, hr.Adam(**settings))
    first = torch.tensor(model.parameters()["table.weight"].numpy()).double()
    peer = torch.nn.Embedding.from_pretrained(first, freeze=False, sparse=True)
    optimizer = torch.optim.SparseAdam(peer.parameters(), **settings)
    for tokens in np.random.default_rng(0).integers(40, size=(STEPS, count)):
        trainer.step({"tokens": tokens})
        optimizer.zero_grad()
        peer(torch.tensor(tokens)).tanh().sum().backward()
        optimizer.step()
    ours = model.parameters()["table.weight"].numpy()
    np.testing.assert_allclose(ours, peer.weight.detach().numpy(), rtol=0, atol=1e-5)
