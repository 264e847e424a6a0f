"""Windows, splits and weighted sampling beside their equivalents in PyTorch."""

import itertools

import numpy as np
import pytest
import torch
from torch.utils import data

import headrace as hr

STEPS, LENGTH, HORIZON, STRIDE = 50, 8, 3, 2
SERIES = [
    np.sin(0.3 * np.arange(n)[:, None] * [1, 2] + n).astype(np.float32) for n in (11, 400, 57, 260)
]


def twin_windows():
    """The same windows here and, by `unfold`, in PyTorch."""
    source = hr.ArraySource({"x": SERIES, "y": [series[:, 0] for series in SERIES]})
    spans = [torch.tensor(s).unfold(0, LENGTH + HORIZON, STRIDE).transpose(1, 2) for s in SERIES]
    peer = data.ConcatDataset(data.TensorDataset(s[:, :LENGTH], s[:, LENGTH:, 0]) for s in spans)
    return hr.WindowSource(source, LENGTH, HORIZON, STRIDE, targets=["y"]), peer


def rows_of(count, **options):
    """The rows that each epoch has of any source of this size."""
    feeder = hr.Feeder(hr.ArraySource({"row": np.arange(count)}), 10**6, **options)
    while True:
        (batch,) = feeder
        yield batch["row"].tolist()


def check_training(device, feeder, loader):
    g = hr.Graph()
    x = g.reshape(g.input("x", ("batch", LENGTH, 2)), (-1, 2 * LENGTH))
    g.output("loss", g.mse_loss(g.dense(x, HORIZON, name="0"), g.input("y", ("batch", HORIZON))))
    model = hr.Model(g, device=device)
    peer = torch.nn.Sequential(torch.nn.Linear(2 * LENGTH, HORIZON))
    peer.load_state_dict({name: torch.tensor(t.numpy()) for name, t in model.parameters().items()})
    trainer = hr.Trainer(model, hr.SGD(lr=0.05))
    optimizer = torch.optim.SGD(peer.double().parameters(), lr=0.05)

    assert len(feeder) == len(loader) >= STEPS
    for batch, (x, y) in zip(feeder, loader, strict=True):
        np.testing.assert_array_equal(batch["x"].numpy(), x.numpy(), strict=True)
        np.testing.assert_array_equal(batch["y"].numpy(), y.numpy(), strict=True)
        trainer.step(batch)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(peer(x.double().flatten(1)), y.double()).backward()
        optimizer.step()
    for name, tensor in model.parameters().items():
        np.testing.assert_allclose(tensor.numpy(), peer.state_dict()[name].numpy(), 0, 5e-7)


def test_training_on_windows_follows_pytorch(device):
    windows, peer = twin_windows()
    check_training(device, hr.Feeder(windows, 6, device=device), data.DataLoader(peer, 6))


@pytest.mark.parametrize("shuffle", [False, True])
def test_training_on_a_part_follows_pytorch(device, shuffle):
    x, y = next(iter(data.DataLoader(twin_windows()[1], 1000)))
    peer = data.TensorDataset(x, y)
    training, held = hr.ArraySource({"x": x, "y": y}).split(0.23, shuffle)
    assert [len(training), len(held)] == list(map(len, data.random_split(peer, [0.77, 0.23])))
    loader = data.DataLoader(data.Subset(peer, training.indices), 5)
    check_training(device, hr.Feeder(training, 5, device=device), loader)


@pytest.mark.parametrize("replacement", [False, True])
def test_training_on_weighted_draws_from_a_part_of_the_windows_follows_pytorch(device, replacement):
    """The two have different generators, so PyTorch is told which rows were drawn."""
    windows, peer = twin_windows()
    training, _ = windows.split(0.2, shuffle=False)
    options = {"weights": training.indices + 1, "num_samples": 200, "replacement": replacement}
    draws = next(rows_of(len(training), **options))
    loader = data.DataLoader(data.Subset(peer, training.indices), 4, sampler=draws)
    check_training(device, hr.Feeder(training, 4, device=device, **options), loader)


def assert_same_distribution(ours, theirs):
    """Of equally many outcomes, by Pearson's test. The bound is five deviations above its mean."""
    outcomes = sorted(set(ours) | set(theirs))
    a, b = (np.array([found.count(outcome) for outcome in outcomes]) for found in (ours, theirs))
    freedom = len(outcomes) - 1
    assert a.sum() == b.sum()
    assert min(a.min(), b.min()) > 0
    assert ((a - b) ** 2 / (a + b)).sum() < freedom + 5 * (2 * freedom) ** 0.5


@pytest.mark.parametrize("replacement", [False, True])
def test_draws_are_distributed_as_those_of_weighted_random_sampler(replacement):
    weights, generator = [3, 0, 1, 2, 0.5, 0], torch.Generator().manual_seed(0)
    sampler = data.WeightedRandomSampler(weights, 2, replacement, generator)
    epochs = rows_of(6, weights=weights, num_samples=2, replacement=replacement)
    ours = [tuple(rows) for rows in itertools.islice(epochs, 4000)]
    assert_same_distribution(ours, [tuple(sampler) for _ in ours])


def test_splits_are_distributed_as_those_of_random_split():
    source, generator = hr.ArraySource({"row": np.arange(6)}), torch.Generator().manual_seed(0)
    ours = [tuple(source.split(0.5, seed=seed)[1].indices.tolist()) for seed in range(4000)]
    theirs = [data.random_split(range(6), [0.5, 0.5], generator)[1].indices for _ in ours]
    assert_same_distribution(ours, [tuple(sorted(rows)) for rows in theirs])
