"""The convolutional language model."""

import causal_language_model
import numpy as np
from test_text_examples import example, written

import headrace as hr


def test_it_learns_to_count(tmp_path):
    runs = [range(start, start + length) for start in range(12) for length in range(8, 24)]
    path = written(tmp_path, "\n".join(" ".join(map(str, run)) for run in runs).encode())
    result = example("causal_language_model", path, "--width", 32, "--epochs", 30)
    assert float(result.stdout.split()[-1]) < 3, result.stdout + result.stderr


def test_a_word_reaches_the_next_fifteen_predictions_and_no_earlier_one(device):
    model = hr.Model(causal_language_model.network(words=9, width=16), device)
    previous = np.ones((2, 30), np.int64)
    previous[1, 8] = 2
    first, second = model.run({"previous": previous}, ["logits"])["logits"].numpy()
    changed = np.abs(first - second).max(axis=1) > 1e-5
    assert changed[8:23].all() and not changed[:8].any()
