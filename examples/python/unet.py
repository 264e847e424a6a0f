"""Trains a U-Net to tell discs from squares, pixel by pixel, until it stops improving."""

import argparse
import sys

import numpy as np

import headrace as hr

SIDE = 32
BACKGROUND, DISC, SQUARE = CLASSES = range(3)


def draw_shapes(count: int) -> dict[str, np.ndarray]:
    """Noisy pictures of three shapes each, and the class of every pixel."""
    rng = np.random.default_rng(0)
    images = rng.normal(0, 0.2, (count, 1, SIDE, SIDE)).astype(np.float32)
    masks = np.full((count, SIDE, SIDE), BACKGROUND, np.uint8)
    for image, mask in zip(images, masks, strict=True):
        for kind in rng.choice([DISC, SQUARE], 3):
            offsets = np.indices((SIDE, SIDE)) - rng.uniform(4, SIDE - 4, (2, 1, 1))
            distances = np.hypot(*offsets) if kind == DISC else np.abs(offsets).max(axis=0)
            inside = distances < rng.uniform(3, 6)
            image[0, inside] = rng.normal(rng.uniform(0.6, 1.4), 0.2, inside.sum())
            mask[inside] = kind
    return {"image": images, "mask": masks}


def convolve_twice(g: hr.Graph, x: hr.Value, channels: int) -> hr.Value:
    for _ in range(2):
        x = g.relu(g.batch_norm(g.conv2d(x, channels, 3, padding=1, bias=False)))
    return x


def network(width: int, depth: int = 2) -> hr.Graph:
    g = hr.Graph()
    # With one seed, a picture and its mask are flipped together.
    x = g.random_flip(g.input("image", ("batch", 1, SIDE, SIDE)), seed=1)
    mask = g.random_flip(g.input("mask", ("batch", SIDE, SIDE), "uint8"), seed=1)
    skips = []
    for level in range(depth):
        with g.scope(f"down{level}"):
            skips.append(convolve_twice(g, x, width << level))
            x = g.max_pool2d(skips[-1], 2)
    with g.scope("bottom"):
        x = convolve_twice(g, x, width << depth)
    for level in reversed(range(depth)):
        with g.scope(f"up{level}"):
            x = g.conv_transpose2d(x, width << level, 2, stride=2)
            x = convolve_twice(g, g.concat([skips[level], x], axis=1), width << level)
    logits = g.conv2d(x, len(CLASSES), 1, name="head")
    g.output("classes", g.argmax(logits, axis=1))
    g.output("loss", g.cross_entropy(logits, mask, axis=1))
    return g


def main(pictures: int, width: int, epochs: int, device: str) -> None:
    shapes = draw_shapes(pictures)
    train, held_out = hr.ArraySource(shapes).split(0.2)
    model = hr.Model(network(width), device)
    trainer = hr.Trainer(model, hr.AdamW(lr=3e-3))
    losses = trainer.fit(
        hr.Feeder(train, 16, shuffle=True, device=device),
        epochs,
        validation=hr.Feeder(held_out, 64, device=device),
        patience=3,
        progress=True,
    )
    print(f"stopped after {len(losses)} epochs, and kept the best weights")

    found = model.run({"image": shapes["image"][held_out.indices]}, ["classes"])["classes"].numpy()
    wanted = shapes["mask"][held_out.indices]
    for name, kind in ("discs", DISC), ("squares", SQUARE):
        ours, true = found == kind, wanted == kind
        print(f"intersection over union of {name} {(ours & true).sum() / (ours | true).sum():.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=1000)
    parser.add_argument("--width", type=int, default=16, help="the channels of the top level")
    parser.add_argument("--epochs", type=int, default=50, help="at most")
    parser.add_argument("--device", default="cpu")
    try:
        main(**vars(parser.parse_args()))
    except hr.Error as error:
        sys.exit(str(error))
