"""Trains a bidirectional LSTM with CTC to read drawn numbers, not told where each digit is."""

import argparse
import sys

import numpy as np

import headrace as hr
from headrace.cli.digits import draw

HEIGHT, STRIP = 28, 4  # A step is a strip of an image, of this many pixels.
BLANK = 10  # The class after the ten digits.


def numbers(count: int, seed: int) -> hr.ArraySource:
    """Pictures of 1 to 8 digits, each cropped by chance so that their positions are not known."""
    random = np.random.default_rng(seed)
    ends = random.integers(1, 9, count).cumsum()
    drawn = draw(int(ends[-1]), seed)
    columns = [image.T[random.integers(7) : -random.integers(1, 7)] for image in drawn["image"]]
    strips, digits = [], []
    for start, end in zip([0, *ends], ends, strict=False):
        picture = np.concatenate(columns[start:end])
        strips.append(picture[len(picture) % STRIP :].reshape(-1, STRIP * HEIGHT))
        digits.append(drawn["label"][start:end])
    return hr.ArraySource({"strips": strips, "digits": digits})


def network() -> hr.Graph:
    g = hr.Graph()
    strips = g.input("strips", ("batch", "steps", STRIP * HEIGHT), "uint8")
    steps = g.input("strips_lengths", ("batch",), "int64")
    digits = g.input("digits", ("batch", "digits"), "uint8")
    digit_counts = g.input("digits_lengths", ("batch",), "int64")
    x = g.dense(g.cast(strips, "float32") * (1 / 256), 64, activation="relu", name="features")
    x, _ = g.lstm(x, 64, bidirectional=True, lengths=steps, name="lstm")
    log_probs = g.log_softmax(g.dense(x, BLANK + 1, name="head"))
    g.output("loss", g.ctc_loss(log_probs, digits, steps, digit_counts, blank=BLANK))
    read, read_lengths = g.ctc_greedy_decode(log_probs, steps, blank=BLANK)
    g.output("read", read)
    g.output("read_lengths", read_lengths)
    return g


def texts(digits: hr.Tensor, lengths: hr.Tensor) -> list[str]:
    rows = zip(digits.numpy(), lengths.numpy(), strict=True)
    return ["".join(map(str, row[:length])) for row, length in rows]


def main(count: int, epochs: int, device: str) -> None:
    model = hr.Model(network(), device, seed=0)
    trainer = hr.Trainer(model, hr.Adam(lr=5e-3), clip_grad_norm=1.0)
    feeder = hr.Feeder(numbers(count, seed=0), 32, shuffle=True, device=device, bucket_batches=16)
    for epoch, loss in enumerate(trainer.fit(feeder, epochs), 1):
        print(f"epoch {epoch} loss {loss:.4f}")

    truths, readings = [], []
    for batch in hr.Feeder(numbers(1000, seed=1), 250, device=device):
        found = model.run(batch, ["read", "read_lengths"])
        truths += texts(batch["digits"], batch["digits_lengths"])
        readings += texts(found["read"], found["read_lengths"])
    for truth, reading in zip(truths[:5], readings, strict=False):
        print(f"{truth:>8} is read as {reading}")
    print(f"test accuracy on whole numbers {np.mean(np.equal(truths, readings)):.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=8000, help="of numbers to train on")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--device", default="cpu")
    try:
        main(**vars(parser.parse_args()))
    except hr.Error as error:
        sys.exit(str(error))
