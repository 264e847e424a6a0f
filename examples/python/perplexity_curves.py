"""Trains the two text examples in several ways from the same weights and batches, and checks that
their validation perplexities stay within 1% of each other."""

import argparse
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import encoder_decoder
import language_model
import numpy as np
from corpus import Vocabulary, hold_out

import headrace as hr

TOLERANCE = 0.01
LR, CLIP = 3e-3, 1.0

Arrays = Mapping[str, np.ndarray]
Curves = dict[str, dict[int, float]]  # By learner, the perplexity after so many steps.


class Learner(Protocol):
    def step(self, batch: Arrays) -> None: ...
    def loss(self, batch: Arrays) -> float: ...


class HeadraceLearner:
    """Models of one seed start from the same weights, whatever their algorithm and device."""

    def __init__(self, graph: hr.Graph, device: str = "cpu") -> None:
        self.model = hr.Model(graph, device, seed=0)
        self.trainer = hr.Trainer(self.model, hr.Adam(lr=LR), clip_grad_norm=CLIP)

    def step(self, batch: Arrays) -> None:
        self.trainer.step(batch)

    def loss(self, batch: Arrays) -> float:
        return self.model.run(batch, ["loss"])["loss"].item()


def batches_of(source: hr.Source, batch_size: int, epochs: int = 1) -> list[Arrays]:
    with hr.Feeder(source, batch_size, shuffle=True, bucket_batches=50) as feeder:
        return [{k: v.numpy() for k, v in batch.items()} for _ in range(epochs) for batch in feeder]


def learn(
    learners: Mapping[str, Learner], train: list[Arrays], valid: list[Arrays], points: int
) -> Curves:
    words = [batch["next_lengths"].sum() for batch in valid]
    stops = {len(train) * point // points for point in range(1, points + 1)}
    curves: Curves = {name: {} for name in learners}
    for name, learner in learners.items():
        for steps, batch in enumerate(train, 1):
            learner.step(batch)
            if steps in stops:
                losses = [learner.loss(held_out) for held_out in valid]
                curves[name][steps] = math.exp(np.average(losses, weights=words))
    return curves


def language_model_curves(
    sentences: list[list[str]], cell: str, width: int, epochs: int, points: int
) -> Curves:
    from torch_language_model import TorchLearner

    parts = hold_out(sentences, "sentences")
    vocabulary = Vocabulary(parts[0], 2000)
    train, valid = (hr.ArraySource(vocabulary.prediction_streams(part)) for part in parts)
    ours = {
        name: HeadraceLearner(language_model.network(len(vocabulary), width, cell, algorithm=name))
        for name in ("fused", "unfused")
    }
    learners = {**ours, "PyTorch": TorchLearner(ours["fused"].model.parameters(), cell, LR, CLIP)}
    return learn(learners, batches_of(train, 32, epochs), batches_of(valid, 64), points)


def encoder_decoder_curves(pairs: list[encoder_decoder.Pair], width: int, points: int) -> Curves:
    parts = hold_out(pairs, "pairs")
    sources, targets = (Vocabulary(side) for side in zip(*parts[0], strict=True))
    train, valid = (encoder_decoder.source_of(part, sources, targets) for part in parts)
    learners = {
        name: HeadraceLearner(encoder_decoder.network(len(sources), len(targets), width, name))
        for name in ("fused", "unfused")
    }
    return learn(learners, batches_of(train, 64), batches_of(valid, 256), points)


def spread(curves: Curves) -> float:
    """The largest relative gap between two curves at any point. NaN if any value is."""
    values = np.array([list(curve.values()) for curve in curves.values()])
    return float((values.max(axis=0) / values.min(axis=0) - 1).max())


def plot(curves: Curves, title: str, path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.2), layout="constrained")
    figure.suptitle(title)
    left, right = figure.subplots(1, 2)
    fused = np.array(list(curves["fused"].values()))
    for (name, curve), style in zip(curves.items(), ["-", "o", "x"], strict=False):
        steps, values = list(curve), np.array(list(curve.values()))
        (line,) = left.plot(steps, values, style, label=name, fillstyle="none")
        if name != "fused":
            gap = 100 * (values / fused - 1)
            right.plot(steps, gap, f"{style}-", color=line.get_color(), fillstyle="none")
    left.set(xlabel="steps", ylabel="validation perplexity")
    left.legend(frameon=False)
    right.set(xlabel="steps", ylabel="difference from fused, %")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "headrace"}):
        figure.savefig(path, metadata={"Date": None})


def report(curves: Curves, title: str, path: Path) -> bool:
    plot(curves, title, path)
    ends = ", ".join(f"{name} {curve[max(curve)]:.4f}" for name, curve in curves.items())
    print(f"{title}: ends at {ends}; never more than {spread(curves):.4%} apart; see {path}")
    return spread(curves) <= TOLERANCE


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    curves = language_model_curves(language_model.read_sentences(None), "lstm", 128, 3, points=18)
    agree = report(curves, "3-layer LSTM language model", folder / "language_model.svg")
    curves = encoder_decoder_curves(encoder_decoder.pronunciations()[::4], 128, points=18)
    agree &= report(curves, "2-layer LSTM encoder-decoder", folder / "encoder_decoder.svg")
    if not agree:
        sys.exit(f"the curves are more than {TOLERANCE:.0%} apart")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="gets the two plots")
    main(**vars(parser.parse_args()))
