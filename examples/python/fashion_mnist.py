"""Trains 784 -> 200 ReLU -> 10 on Fashion-MNIST's IDX files, gzipped or not."""

import argparse
import sys
import time
from pathlib import Path

import headrace as hr


def network() -> hr.Graph:
    g = hr.Graph()
    image = g.input("image", ("batch", 28, 28), "uint8")
    label = g.input("label", ("batch",), "uint8")
    pixels = g.cast(g.flatten(image), "float32") * (1 / 256)
    hidden = g.dense(pixels, 200, activation="relu", name="hidden")
    logits = g.dense(hidden, 10, name="head")
    g.output("logits", logits)
    g.output("loss", g.cross_entropy(logits, label))
    g.output("accuracy", g.accuracy(logits, label))
    return g


def source(folder: Path, part: str) -> hr.ArraySource:
    def find(name: str) -> Path:
        return folder / name if (folder / name).exists() else folder / f"{name}.gz"

    return hr.ArraySource(
        {"image": find(f"{part}-images-idx3-ubyte"), "label": find(f"{part}-labels-idx1-ubyte")}
    )


def main(folder: Path, epochs: int, parameters_file: Path | None) -> None:
    train, test = source(folder, "train"), source(folder, "t10k")
    model = hr.Model(network(), seed=0)
    trainer = hr.Trainer(model, hr.SGD(lr=0.1))
    feeder = hr.Feeder(train, batch_size=64, shuffle=True, seed=0)

    start = time.perf_counter()
    for epoch in range(epochs):
        (loss,) = trainer.fit(feeder, epochs=1)
        print(f"epoch {epoch + 1} loss {loss:.4f}")
    seconds = time.perf_counter() - start

    scores = trainer.evaluate(hr.Feeder(test, batch_size=64), outputs=["accuracy"])
    print(f"test accuracy {scores['accuracy']:.4f}")
    print(f"{epochs * len(train) / seconds:.0f} samples/s")
    if parameters_file:
        values = model.parameters().values()
        parameters_file.write_bytes(b"".join(value.numpy().tobytes() for value in values))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("epochs", type=int, nargs="?", default=10)
    parser.add_argument("parameters_file", type=Path, nargs="?", help="gets the raw float32 values")
    try:
        main(**vars(parser.parse_args()))
    except hr.Error as error:
        sys.exit(str(error))
