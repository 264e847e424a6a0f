"""What the Python package's tests share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

import headrace as hr

ROOT = Path(__file__).resolve().parents[2]
FEATURES, CLASSES = 6, 3


def classifier(dropout=0.0):
    g = hr.Graph()
    x = g.input("x", ("batch", FEATURES))
    label = g.input("label", ("batch",), "int64")
    hidden = g.dense(x, 16, activation="relu", name="hidden")
    logits = g.dense(g.dropout(hidden, dropout) if dropout else hidden, CLASSES, name="head")
    g.output("logits", logits)
    g.output("loss", g.cross_entropy(logits, label))
    g.output("accuracy", g.accuracy(logits, label))
    return g


def samples(rows, seed=0):
    """Data that the classifier can learn: the label is the largest of the first features."""
    x = np.random.default_rng(seed).standard_normal((rows, FEATURES), dtype=np.float32)
    return {"x": x, "label": x[:, :CLASSES].argmax(axis=1)}


def new_trainer(device="cpu", optimizer=None, **options):
    return hr.Trainer(hr.Model(classifier(), device), optimizer or hr.SGD(lr=0.1), **options)


def new_feeder(rows=42, device="cpu", batch_size=16, **options):
    return hr.Feeder(hr.ArraySource(samples(rows)), batch_size, device=device, **options)


def weights(model):
    """The parameters' bytes, to be compared with ==."""
    return {name: value.numpy().tobytes() for name, value in model.parameters().items()}


def write_idx(path, array):
    header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
    path.write_bytes(header + array.astype(np.uint8).tobytes())
    return path


def environment(**changes):
    folders = [Path(hr.__file__).parent.parent, Path(__file__).parent]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders)), **changes}


def run_python(*arguments, **changes):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(**changes), capture_output=True, text=True, timeout=120
    )


def run_script(source, **changes):
    """Runs a program that has `np`, `hr` and these helpers. It must end well and print no error."""
    result = run_python("-c", "from python_support import *\n" + textwrap.dedent(source), **changes)
    assert (result.returncode, result.stderr) == (0, ""), f"{result.returncode}: {result.stderr}"
    return result.stdout.strip()
