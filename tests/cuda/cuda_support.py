"""A small classifier and its data."""

import numpy as np

import headrace as hr

FEATURES, CLASSES = 37, 5


def network(dropout=0.0):
    g = hr.Graph()
    x = g.cast(g.input("x", ("batch", FEATURES), "uint8"), "float32") * (1 / 256)
    hidden = g.dense(x, 33, activation="relu", name="hidden")
    logits = g.dense(g.dropout(hidden, dropout) if dropout else hidden, CLASSES, name="head")
    g.output("logits", logits)
    g.output("loss", g.cross_entropy(logits, g.input("label", ("batch",), "int64")))
    return g


def samples(count, seed=0):
    x = np.random.default_rng(seed).integers(0, 256, (count, FEATURES), np.uint8)
    return {"x": x, "label": x[:, :CLASSES].argmax(axis=1)}


def sgd_trainer(device):
    return hr.Trainer(hr.Model(network(), device), hr.SGD(lr=0.1, momentum=0.9))


def weights(model):
    """All the parameters, end to end."""
    return np.concatenate([tensor.numpy().ravel() for tensor in model.parameters().values()])


def doubler(device):
    g = hr.Graph()
    g.output("y", g.input("x", ("n",)) * 2)
    model = hr.Model(g, device)
    return lambda x: model.run({"x": x})["y"]
