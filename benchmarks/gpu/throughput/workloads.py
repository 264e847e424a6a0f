"""What is trained: each network on both sides, with its optimizer and its data.

None has dropout, so that all modes can be checked against one another. The learning rates are low
for the same reason.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

import headrace as hr
from benchmarks.gpu.setting import sized
from benchmarks.gpu.throughput import bert
from benchmarks.torch_networks import NETWORKS, convolution, named

PIXEL_SCALE = 1 / 256
LEAST_STEPS = 8  # Of an epoch. The first epoch is the warm-up, in which graphs are captured.


@dataclass(frozen=True)
class Workload:
    name: str
    logits: Callable[[hr.Graph, hr.Value], hr.Value]
    module: nn.Module  # The same, with the same names for its parameters.
    optimizer: hr.SGD | hr.Adam
    batch_size: int
    x: np.ndarray  # Of an epoch, which is a whole number of batches.
    label: np.ndarray

    def graph(self) -> hr.Graph:
        g = hr.Graph()
        x = g.input("x", ("batch", *self.x.shape[1:]), self.x.dtype)
        label = g.input("label", ("batch", *self.label.shape[1:]), "int64")
        logits = self.logits(g, x)
        g.output("logits", logits)
        g.output("loss", g.cross_entropy(logits, label))
        return g


def pixels(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)


def tokens(words: int, *shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(words, size=shape)


def labels(classes: int, *shape: int) -> np.ndarray:
    """Low classes are the most common, so that a few steps lower the loss."""
    return (np.random.default_rng(1).geometric(0.5, shape) - 1) % classes


def scaled(g: hr.Graph, image: hr.Value) -> hr.Value:
    return g.cast(image, "float32") * PIXEL_SCALE


class Scaled(nn.Sequential):
    def forward(self, image: torch.Tensor) -> torch.Tensor:
        return super().forward(image * PIXEL_SCALE)


def on_pixels(layers: nn.Sequential) -> nn.Module:
    """Images travel as bytes, and become floats on the device."""
    module = Scaled()
    for name, layer in layers.named_children():
        module.add_module(name, layer)
    return module


def dense(batch_size: int) -> Workload:
    inputs, units = sized((784, 200), rehearsal=(16, 8))
    samples = batch_size * sized(512, rehearsal=LEAST_STEPS)

    def logits(g: hr.Graph, x: hr.Value) -> hr.Value:
        return g.dense(g.dense(scaled(g, x), units, "relu", name="hidden"), 10, name="head")

    layers = named(hidden=nn.Linear(inputs, units), relu=nn.ReLU(), head=nn.Linear(units, 10))
    name = f"{inputs} -> {units} -> 10, batch {batch_size}"
    data = pixels(samples, inputs), labels(10, samples)
    return Workload(name, logits, on_pixels(layers), hr.SGD(lr=0.01), batch_size, *data)


class LanguageModel(nn.Module):
    def __init__(self, words: int, width: int, layers: int) -> None:
        super().__init__()
        self.embedding, self.head = nn.Embedding(words, width), nn.Linear(width, words)
        self.lstm = nn.LSTM(width, width, layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        """cuDNN wants time first. Under autocast it computes in float16, whatever is asked for."""
        y, _ = self.lstm(self.embedding(x.t()))
        return self.head(y.transpose(0, 1).contiguous())


def language_model() -> Workload:
    words, width, layers = sized((10_000, 512, 2), rehearsal=(16, 8, 1))
    batch_size, length, steps = sized((64, 35, 32), rehearsal=(2, 3, LEAST_STEPS))

    def logits(g: hr.Graph, x: hr.Value) -> hr.Value:
        y, _ = g.lstm(g.embedding(x, words, width, name="embedding"), width, layers, name="lstm")
        return g.dense(y, words, name="head")

    name = f"LSTM {layers} x {width}, {words} words, batch {batch_size} x {length}"
    shape = steps * batch_size, length
    module, data = (
        LanguageModel(words, width, layers),
        (tokens(words, *shape), labels(words, *shape)),
    )
    return Workload(name, logits, module, hr.Adam(lr=1e-4), batch_size, *data)


def resnet50() -> Workload:
    batch_size, samples = 64, 64 * 16

    def logits(g: hr.Graph, x: hr.Value) -> hr.Value:
        return g.network("resnet50", scaled(g, x))

    module, optimizer = on_pixels(NETWORKS["resnet50"](1000)), hr.SGD(lr=1e-4, momentum=0.9)
    data = pixels(samples, 3, 224, 224), labels(1000, samples)
    return Workload(f"ResNet-50, batch {batch_size}", logits, module, optimizer, batch_size, *data)


def one_convolution() -> Workload:
    """Rehearses for ResNet-50, one step of which takes the emulator seconds at any image size."""

    def logits(g: hr.Graph, x: hr.Value) -> hr.Value:
        y = g.conv2d(scaled(g, x), 4, 3, padding=1, bias=False, name="conv")
        return g.dense(g.flatten(g.batch_norm(y, name="norm")), 10, name="fc")

    stem = {"conv": convolution(3, 4, 3), "norm": nn.BatchNorm2d(4)}
    module = on_pixels(named(**stem, flatten=nn.Flatten(), fc=nn.Linear(64, 10)))
    data = pixels(2 * LEAST_STEPS, 3, 4, 4), labels(10, 2 * LEAST_STEPS)
    optimizer = hr.SGD(lr=1e-3, momentum=0.9)
    return Workload("one convolution in place of ResNet-50", logits, module, optimizer, 2, *data)


def bert_base() -> Workload:
    batch_size, length, steps = sized((32, 128, 16), rehearsal=(2, 4, LEAST_STEPS))
    samples = steps * batch_size
    return Workload(
        f"BERT {bert.LAYERS} x {bert.WIDTH}, batch {batch_size} x {length}",
        lambda g, x: bert.logits(g, x, length),
        bert.Bert(),
        hr.AdamW(lr=sized(1e-5, rehearsal=1e-2)),
        batch_size,
        tokens(bert.WORDS, samples, length),
        labels(bert.CLASSES, samples),
    )
