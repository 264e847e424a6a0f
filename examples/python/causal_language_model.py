"""Trains dilated causal convolutions to predict the next word of each line of a text."""

import argparse
import math
import sys
from pathlib import Path

from corpus import Vocabulary, hold_out
from language_model import read_sentences

import headrace as hr

DILATIONS = (1, 2, 4)  # With kernels of 3, a prediction sees the last 1 + 2 * 7 words.
SWAP = (0, 2, 1)  # Between (batch, steps, features) and a convolution's (batch, channels, length).


def network(words: int, width: int, dropout: float = 0) -> hr.Graph:
    g = hr.Graph()
    previous = g.input("previous", ("batch", "steps"), "int64")
    target = g.input("next", ("batch", "steps"), "int64")
    lengths = g.input("next_lengths", ("batch",), "int64")
    x = g.transpose(g.embedding(previous, words, width, name="embedding"), SWAP)
    # A batch's padding comes after its words, so causal layers need not be told the lengths.
    for block, dilation in enumerate(DILATIONS):
        y = g.conv1d(x, width, 3, padding="causal", dilation=dilation, name=f"conv{block}")
        x = x + g.conv1d(g.dropout(g.gelu(y), dropout), width, 1, name=f"mix{block}")
    features = g.layer_norm(g.transpose(x, SWAP), name="norm")
    logits = g.dense(g.dropout(features, dropout), words, name="head")
    g.output("logits", logits)
    g.output("loss", g.cross_entropy(logits, target, lengths=lengths))
    return g


def main(path: Path | None, width: int, words: int, epochs: int, device: str) -> None:
    train, valid = hold_out(read_sentences(path), "different lines")
    vocabulary = Vocabulary(train, words)
    print(f"{len(train)} sentences, {sum(map(len, train))} words, {len(vocabulary)} in vocabulary")

    def feeder(sentences: list[list[str]], shuffle: bool) -> hr.Feeder:
        source = hr.ArraySource(vocabulary.prediction_streams(sentences))
        return hr.Feeder(source, 32, shuffle, device=device, bucket_batches=50)

    model = hr.Model(network(len(vocabulary), width, dropout=0.3), device)
    trainer = hr.Trainer(model, hr.Adam(lr=2e-3), clip_grad_norm=1.0)
    with feeder(train, shuffle=True) as training, feeder(valid, shuffle=False) as validation:
        for epoch in range(1, epochs + 1):
            (loss,) = trainer.fit(training)
            held_out = math.exp(trainer.evaluate(validation)["loss"])
            print(f"epoch {epoch} perplexity {math.exp(loss):.2f}, validation {held_out:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, nargs="?", help="by default, Python's own help topics")
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--words", type=int, default=2000, help="the size of the vocabulary")
    parser.add_argument("--epochs", type=int, default=6)
    parser.add_argument("--device", default="cpu")
    try:
        main(**vars(parser.parse_args()))
    except (hr.Error, OSError, ValueError) as error:
        sys.exit(str(error))
