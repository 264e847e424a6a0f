"""Trains a small ResNet on Fashion-MNIST, with augmentation, a schedule and averaged weights."""

import argparse
import sys
from pathlib import Path

from fashion_mnist import source

import headrace as hr

EPOCHS, BATCH_SIZE = 14, 128
WIDTHS = (32, 64, 128)  # Of the stem and of each stage.
SHIFT = 2  # The most pixels by which a crop moves an image.
SMOOTHING = 0.1
OPTIMIZER = hr.SGD(lr=0.2, momentum=0.9, weight_decay=5e-4, nesterov=True)
EMA_DECAY = 0.99


def conv_norm(g: hr.Graph, x: hr.Value, channels: int, name: str, pool: bool = False) -> hr.Value:
    with g.scope(name):
        x = g.conv2d(x, channels, 3, padding=1, bias=False, name="conv")
        return g.batch_norm(g.max_pool2d(x, 2) if pool else x, name="norm")


def classify(g: hr.Graph, pixels: hr.Value) -> None:
    x = g.cast(pixels[:, None], "float32") * (1 / 255)
    x = g.relu(conv_norm(g, x, WIDTHS[0], "stem", pool=True))
    for stage, channels in enumerate(WIDTHS[1:], 1):
        with g.scope(f"stage{stage}"):
            x = g.relu(conv_norm(g, x, channels, "widen", pool=stage > 1))
            y = g.relu(conv_norm(g, x, channels, "first"))
            x = g.relu(x + conv_norm(g, y, channels, "second"))
    logits = g.dense(g.global_avg_pool(x), 10, name="head")
    label = g.input("label", ("batch",), "uint8")
    g.output("logits", logits)
    g.output("loss", g.cross_entropy(logits, label, label_smoothing=SMOOTHING))
    g.output("accuracy", g.accuracy(logits, label))


def augment(g: hr.Graph, pixels: hr.Value) -> hr.Value:
    return g.random_flip(g.random_crop(pixels, 28, padding=SHIFT))  # They act only in training.


def network() -> hr.Graph:
    g = hr.Graph()
    classify(g, augment(g, g.input("image", ("batch", 28, 28), "uint8")))
    return g


def create_trainer(model: hr.Model, steps: int) -> hr.Trainer:
    return hr.Trainer(
        model,
        OPTIMIZER,
        schedule=hr.CosineSchedule(total_steps=steps, warmup_steps=steps // 10),
        param_groups=[hr.ParamGroup(["*.bias", "*.norm.*"], weight_decay=0.0)],
        ema_decay=EMA_DECAY,
    )


def main(data: Path, epochs: int, device: str) -> None:
    train = hr.Feeder(source(data, "train"), BATCH_SIZE, shuffle=True, device=device)
    test = hr.Feeder(source(data, "t10k"), BATCH_SIZE, device=device)
    trainer = create_trainer(hr.Model(network(), device), epochs * len(train))
    losses = trainer.fit(train, epochs, progress=True)
    print(f"training loss {losses[-1]:.4f}")
    for name, model in ("last", trainer.model), ("averaged", trainer.ema_model()):
        accuracy = model.evaluate(test, ["accuracy"])["accuracy"]
        print(f"test accuracy of the {name} weights {accuracy:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--epochs", type=int, default=EPOCHS)
    parser.add_argument("--device", default="cpu")
    try:
        main(**vars(parser.parse_args()))
    except hr.Error as error:
        sys.exit(str(error))
