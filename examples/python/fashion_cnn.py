"""Trains a small convolutional network on Fashion-MNIST's IDX files, gzipped or not."""

import argparse
import sys
import time
from pathlib import Path

from fashion_mnist import source

import headrace as hr

FIRST_LR = 2e-3


def network() -> hr.Graph:
    g = hr.Graph()
    image = g.input("image", ("batch", 28, 28), "uint8")
    label = g.input("label", ("batch",), "uint8")
    x = g.cast(g.unsqueeze(image, 1), "float32") * (1 / 256)
    for stage, channels in (1, 32), (2, 64):
        x = g.conv2d(x, channels, 3, padding=1, bias=False, name=f"conv{stage}")
        x = g.relu(g.batch_norm(g.max_pool2d(x, 2), name=f"norm{stage}"))
    hidden = g.dense(g.dropout(g.flatten(x), 0.2), 128, activation="relu", name="hidden")
    logits = g.dense(hidden, 10, name="head")
    g.output("logits", logits)
    g.output("loss", g.cross_entropy(logits, label))
    g.output("accuracy", g.accuracy(logits, label))
    return g


def main(folder: Path, epochs: int, device: str) -> None:
    train, test = source(folder, "train"), source(folder, "t10k")
    model = hr.Model(network(), device, seed=0)
    trainer = hr.Trainer(model, hr.Adam(lr=FIRST_LR))
    feeder = hr.Feeder(train, batch_size=64, shuffle=True, seed=0, device=device)

    start = time.perf_counter()
    for epoch in range(epochs):
        trainer.lr = FIRST_LR * (epochs - epoch) / epochs
        (loss,) = trainer.fit(feeder)
        print(f"epoch {epoch + 1} loss {loss:.4f}")
    seconds = time.perf_counter() - start

    scores = trainer.evaluate(hr.Feeder(test, batch_size=64, device=device), outputs=["accuracy"])
    print(f"test accuracy {scores['accuracy']:.4f}")
    print(f"{epochs * len(train) / seconds:.0f} samples/s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("epochs", type=int, nargs="?", default=5)
    parser.add_argument("device", nargs="?", default="cpu")
    try:
        main(**vars(parser.parse_args()))
    except hr.Error as error:
        sys.exit(str(error))
