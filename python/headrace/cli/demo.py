"""`headrace demo`: gets data, trains 784 -> 200 ReLU -> 10 on it, and reports."""

import time
from pathlib import Path

import headrace as hr

from . import digits, fashion_mnist


def _network() -> hr.Graph:
    g = hr.Graph()
    image = g.input("image", ("batch", 28, 28), "uint8")
    label = g.input("label", ("batch",), "uint8")
    pixels = g.cast(g.flatten(image), "float32") * (1 / 256)
    logits = g.dense(g.dense(pixels, 200, activation="relu", name="hidden"), 10, name="head")
    g.output("loss", g.cross_entropy(logits, label))
    g.output("accuracy", g.accuracy(logits, label))
    return g


def _data(given: Path | None, download: bool) -> tuple[str, hr.ArraySource, hr.ArraySource]:
    """What the data is, its training part and its test part."""
    if folder := fashion_mnist.locate(given, download):
        return f"Fashion-MNIST from {folder}", *fashion_mnist.sources(folder)
    print("Fashion-MNIST is not to be had, so this demo draws digit images of its own.")
    train, test = digits.draw(20_000, seed=0), digits.draw(2_000, seed=1)
    return "drawn digits", hr.ArraySource(train), hr.ArraySource(test)


def run_demo(given: Path | None, epochs: int, device: str, download: bool) -> None:
    model = hr.Model(_network(), device)  # First, so that a bad device costs no download.
    title, train, test = _data(given, download)
    where = f"cpu ({hr.isa()}, {hr.get_num_threads()} threads)"
    print(f"Training on {title}, on {where if model.device == 'cpu' else model.device}", flush=True)

    trainer = hr.Trainer(model, hr.SGD(lr=0.1))
    with hr.Feeder(train, batch_size=64, shuffle=True, device=model.device) as feeder:
        start = time.perf_counter()
        trainer.fit(feeder, epochs, progress=True)
        seconds = time.perf_counter() - start
    with hr.Feeder(test, batch_size=1000, device=model.device) as feeder:
        accuracy = trainer.evaluate(feeder, ["accuracy"])["accuracy"]
    print(f"test accuracy {accuracy:.4f} on {len(test):,} images")
    print(f"{epochs * len(train) / seconds:,.0f} samples/s")
