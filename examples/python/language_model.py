"""Trains a 3-layer LSTM or GRU to predict the next word of each line of a text."""

import argparse
import math
import sys
from pathlib import Path
from pydoc_data.topics import topics

from corpus import Vocabulary, hold_out, read_lines, split_words

import headrace as hr

LAYERS = 3
MOST_WORDS = 50  # A longer line is cut into pieces.


def network(
    words: int, width: int, cell: str = "lstm", dropout: float = 0, algorithm: str = "auto"
) -> hr.Graph:
    g = hr.Graph()
    previous = g.input("previous", ("batch", "steps"), "int64")
    target = g.input("next", ("batch", "steps"), "int64")
    lengths = g.input("next_lengths", ("batch",), "int64")
    x = g.dropout(g.embedding(previous, words, width, name="embedding"), dropout)
    layer = g.lstm if cell == "lstm" else g.gru
    y, _ = layer(
        x, width, LAYERS, dropout=dropout, lengths=lengths, algorithm=algorithm, name="rnn"
    )
    # The output layer is tied to the embedding.
    bias = g.parameter("bias", shape=(words,), init="zeros")
    logits = g.linear(y, g.parameter("embedding.weight"), bias)
    g.output("loss", g.cross_entropy(logits, target, lengths=lengths))
    return g


def read_sentences(path: Path | None) -> list[list[str]]:
    """Repeated lines are read once, so that none is both trained and validated on."""
    lines = read_lines(path).values() if path else "\n".join(topics.values()).splitlines()
    distinct = dict.fromkeys(tuple(split_words(line)) for line in lines)
    return [
        list(words[start : start + MOST_WORDS])
        for words in distinct
        for start in range(0, len(words), MOST_WORDS)
    ]


def main(path: Path | None, cell: str, width: int, words: int, epochs: int, device: str) -> None:
    train, valid = hold_out(read_sentences(path), "different lines")
    vocabulary = Vocabulary(train, words)
    print(f"{len(train)} sentences, {sum(map(len, train))} words, {len(vocabulary)} in vocabulary")

    def feeder(sentences: list[list[str]], shuffle: bool) -> hr.Feeder:
        # Bucketing puts sentences of like length together, so that little of a batch is padding.
        source = hr.ArraySource(vocabulary.prediction_streams(sentences))
        return hr.Feeder(source, 32, shuffle, device=device, bucket_batches=50)

    model = hr.Model(network(len(vocabulary), width, cell, dropout=0.1), device)
    trainer = hr.Trainer(model, hr.Adam(lr=3e-3), clip_grad_norm=1.0)
    with feeder(train, shuffle=True) as training, feeder(valid, shuffle=False) as validation:
        for epoch in range(1, epochs + 1):
            (loss,) = trainer.fit(training)
            held_out = math.exp(trainer.evaluate(validation)["loss"])
            print(f"epoch {epoch} perplexity {math.exp(loss):.2f}, validation {held_out:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", type=Path, nargs="?", help="by default, Python's own help topics")
    parser.add_argument("--cell", choices=["lstm", "gru"], default="lstm")
    parser.add_argument("--width", type=int, default=128)
    parser.add_argument("--words", type=int, default=2000, help="the size of the vocabulary")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--device", default="cpu")
    try:
        main(**vars(parser.parse_args()))
    except (hr.Error, OSError, ValueError) as error:
        sys.exit(str(error))
