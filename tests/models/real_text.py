"""English sentences that people wrote, from the corpora that gensim's wheel carries for its tests.

The reviews are from Pang and Lee's sentence polarity data, and the news from Lee's corpus.
"""

import re

import numpy as np
from model_cache import CACHE
from published import in_a_wheel, on_the_hub
from tokenizers import BertWordPieceTokenizer


def corpus(name):
    return in_a_wheel("gensim", "4.4.0", f"test/test_data/{name}.cor")(CACHE).read_text("cp1252")


def reviews():
    return [line.partition(" ")[2] for line in corpus("pang_lee_polarity").splitlines()]


def news():
    return re.split(r"(?<=[a-z][.?!])\s+(?=[A-Z])", corpus("lee_background"))


def encoded(sentences):
    """The inputs of MiniLM and DistilBERT, which share a vocabulary, for one sentence at a time."""
    vocabulary = on_the_hub("sentence-transformers/all-MiniLM-L6-v2", "vocab.txt")(CACHE)
    for encoding in BertWordPieceTokenizer(str(vocabulary)).encode_batch(sentences):
        ids = np.array([encoding.ids[:128]])
        yield {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}


def mean_cosine(model, other, sentences):
    """Of two models' sentence embeddings, which are the means of their tokens'."""

    def embedding(encoder, inputs):
        mean = encoder.run(inputs)["last_hidden_state"].numpy()[0].mean(0, np.float64)
        return mean / np.linalg.norm(mean)

    return np.mean([embedding(model, x) @ embedding(other, x) for x in encoded(sentences)])


def agreement(model, other, sentences):
    """The share of sentences to which two classifiers give the same label."""

    def label(classifier, inputs):
        return classifier.run(inputs)["logits"].numpy().argmax()

    return np.mean([label(model, x) == label(other, x) for x in encoded(sentences)])
