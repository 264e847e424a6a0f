"""Fashion-MNIST for the suites that train on it."""

import gzip
from functools import cache
from pathlib import Path

from benchmarks.harness import UnavailableError
from benchmarks.machine import ROOT
from headrace.cli import fashion_mnist

IMAGES, LABELS = "train-images-idx3-ubyte", "train-labels-idx1-ubyte"
SAMPLES = 60_000
# Of training on one sample: three products for each layer, less the gradient of the pixels.
FLOPS = 2 * (2 * 784 * 200 + 3 * 200 * 10)


@cache
def folder() -> Path:
    """Holds the training files unpacked, so that a program starts at once."""
    packed = fashion_mnist.locate(None, download=True)
    if packed is None:
        raise UnavailableError("Fashion-MNIST is not to be had")
    if (packed / IMAGES).exists():
        return packed
    unpacked = ROOT / "build" / "fashion-mnist"
    unpacked.mkdir(parents=True, exist_ok=True)
    for name in IMAGES, LABELS:
        (unpacked / name).write_bytes(gzip.decompress((packed / f"{name}.gz").read_bytes()))
    return unpacked
