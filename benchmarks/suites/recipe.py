"""The ResNet example's whole recipe on Fashion-MNIST: `fit` beside PyTorch's fastest loop."""

import importlib
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

import headrace as hr
from benchmarks import fashion, torch_recipe
from benchmarks.harness import Result, check_agreement, fastest, race, timed
from benchmarks.machine import ROOT
from benchmarks.suites.train import read_training_set
from benchmarks.torch_recipe import MODES, Recipe, torch

sys.path.append(str(ROOT / "examples" / "python"))  # The examples import each other.
resnet = importlib.import_module("resnet")

# Of a schedule of 20 steps, these cover the warm-up and the start of the cosine.
COMPARED_STEPS, COMPARED_SCHEDULE, COMPARED_ROWS = 4, 20, 32
TRIAL_SAMPLES, TIMED_SAMPLES = 4 * resnet.BATCH_SIZE, 16 * resnet.BATCH_SIZE


def weights_of(model: hr.Model) -> dict[str, np.ndarray]:
    return {name: tensor.numpy() for name, tensor in model.parameters().items()}


def check_changes(
    what: str, before: dict[str, np.ndarray], ours: hr.Model, theirs: dict[str, torch.Tensor]
) -> None:
    for statistics in False, True:
        names = [name for name in before if ("running" in name) == statistics]
        changes = (
            np.concatenate([(after[name].numpy() - before[name]).ravel() for name in names])
            for after in (ours.parameters(), theirs)
        )
        check_agreement(f"the change in {what}", *changes, tolerance=5e-2)


def check_training(images: np.ndarray, labels: np.ndarray) -> None:
    """Without augmentation, whose draws differ, each mode must take the steps that we do.

    Every step starts from our weights. Left to itself, one ReLU that rounds the other way grows
    within four steps into a third of an update, even between two of PyTorch's own modes.
    """
    g = hr.Graph()
    resnet.classify(g, g.input("image", ("batch", 28, 28), "uint8"))
    trainer = resnet.create_trainer(hr.Model(g), COMPARED_SCHEDULE)
    first = weights_of(trainer.model)
    peers = [Recipe(resnet, first, COMPARED_SCHEDULE, mode) for mode in MODES]
    for rows in np.arange(COMPARED_STEPS * COMPARED_ROWS).reshape(COMPARED_STEPS, -1):
        before = weights_of(trainer.model)
        loss = trainer.step({"image": images[rows], "label": labels[rows]}, ["loss"])["loss"]
        for peer in peers:
            for name, weight in peer.weights.items():
                weight.copy_(torch.tensor(before[name]))
            theirs = peer.step(torch.tensor(images[rows]), torch.tensor(labels[rows]).long())
            check_agreement("the loss", loss.item(), theirs.item())
            check_changes("the weights", before, trainer.model, peer.weights)
            check_changes("the average", first, trainer.ema_model(), peer.average)


def check_augmentation(image: np.ndarray) -> None:
    """Both sides must make the same set of crops and flips of an image."""
    copies = np.repeat(image[None], 2000, axis=0)
    g = hr.Graph()
    augmented = resnet.augment(g, g.input("image", copies.shape, "uint8"))
    g.output("augmented", augmented)
    g.output("loss", g.parameter("unused", ()))
    ours = hr.Trainer(hr.Model(g), hr.SGD()).step({"image": copies}, ["augmented"])["augmented"]
    theirs = torch_recipe.crop_and_flip(torch.tensor(copies), resnet.SHIFT)
    check_agreement("the crops", *(np.unique(x.numpy(), axis=0) for x in (ours, theirs)), 0)


def run() -> Iterator[Result]:
    images, labels = (array[:TIMED_SAMPLES] for array in read_training_set())
    check_training(images, labels)
    check_augmentation(images[0])

    steps = resnet.EPOCHS * fashion.SAMPLES // resnet.BATCH_SIZE
    trainer = resnet.create_trainer(hr.Model(resnet.network()), steps)
    source = hr.ArraySource({"image": images, "label": labels})
    feeder = hr.Feeder(source, resnet.BATCH_SIZE, shuffle=True)
    x, y = torch.tensor(images), torch.tensor(labels).long()
    peers = {
        ", ".join(mode): Recipe(resnet, weights_of(trainer.model), steps, mode) for mode in MODES
    }
    trials = {
        name: timed(partial(peer.fit, x[:TRIAL_SAMPLES], y[:TRIAL_SAMPLES]))
        for name, peer in peers.items()
    }
    mode = fastest(race(trials, rounds=3))
    fits = {"fit": partial(trainer.fit, feeder), mode: partial(peers[mode].fit, x, y)}
    rates = race({name: timed(fit, TIMED_SAMPLES) for name, fit in fits.items()}, rounds=7)
    yield Result(f"batch {resnet.BATCH_SIZE}: fit", rates["fit"], "samples/s")
    yield Result(f"  PyTorch ({mode})", rates[mode], "samples/s")
    yield Result("  against PyTorch", rates["fit"] / rates[mode], "x", at_least=2.2)
