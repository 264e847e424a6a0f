"""Small networks and their data."""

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


def convolutional_network(dropout=0.0, algorithm="auto"):
    """A stem, a residual block, a strided layer and a depthwise one, on `pictures`."""
    g = hr.Graph()

    def layer(x, channels, **options):
        return g.batch_norm(g.conv2d(x, channels, 3, padding=1, bias=False, **options))

    x = g.max_pool2d(g.relu(layer(g.input("x", ("batch", 1, 8, 8)), 8)), 2)
    x = g.relu(x + layer(g.relu(layer(x, 8, algorithm=algorithm)), 8))
    x = g.relu(layer(g.conv2d(x, 16, 3, stride=2, padding=1), 16, groups=16))
    logits = g.dense(g.dropout(g.flatten(x), dropout), CLASSES, name="head")
    g.output("logits", logits)
    g.output("loss", g.cross_entropy(logits, g.input("label", ("batch",), "int64")))
    return g


def pictures(count, seed=0):
    """Each is its class's pattern under noise."""
    patterns = np.random.default_rng(99).standard_normal((CLASSES, 1, 8, 8), np.float32)
    rng = np.random.default_rng(seed)
    label = rng.integers(0, CLASSES, count)
    noise = rng.standard_normal((count, 1, 8, 8), np.float32)
    return {"x": 0.4 * patterns[label] + noise, "label": label}


WORDS = 24


def sentences(count, seed=0, steps=6):
    """Each word is one of three that follow from the last."""
    words = np.random.default_rng(seed).integers(0, 3, (count, steps + 1))
    for step in range(1, steps + 1):
        words[:, step] = (5 * words[:, step - 1] + words[:, step] + 1) % WORDS
    lengths = steps - np.arange(count) % 2
    return {"previous": words[:, :-1].copy(), "next": words[:, 1:].copy(), "next_lengths": lengths}


def transformer(dropout=0.0):
    """One layer, with two heads, on `sentences`."""
    g = hr.Graph()
    x = g.embedding(g.input("previous", ("batch", "steps"), "int64"), WORDS, 16)
    heads = [g.transpose(g.reshape(g.dense(x, 16), (0, 0, 2, 8)), (0, 2, 1, 3)) for _ in "qkv"]
    mixed = g.transpose(g.attention(*heads, causal=True, dropout=dropout), (0, 2, 1, 3))
    x = g.layer_norm(x + g.dropout(g.dense(g.reshape(mixed, (0, 0, 16)), 16), dropout))
    x = g.layer_norm(x + g.dense(g.dense(x, 32, activation="gelu"), 16))
    g.output(
        "loss", g.cross_entropy(g.dense(x, WORDS), g.input("next", ("batch", "steps"), "int64"))
    )
    return g
