"""Headrace, through its public API."""

import numpy as np

import headrace as hr
from benchmarks.conv.cases import Layer, Mode


def build(layer: Layer, algorithm: str, channels_last: bool = False) -> hr.Model:
    """With `channels_last`, the caller's arrays are so, as a PyTorch user's may be."""
    to_last = (0, *range(2, layer.axes + 2), 1)
    to_first = (0, layer.axes + 1, *range(1, layer.axes + 1))
    g = hr.Graph()
    x = g.input("x", arranged(layer.x, channels_last).shape)
    y = g.convolve(
        g.transpose(x, to_first) if channels_last else x,
        g.parameter("weight", value=layer.weight),
        g.parameter("bias", value=layer.bias),
        stride=layer.stride,
        padding=layer.padding,
        groups=layer.groups,
        algorithm=algorithm,
    )
    y = g.transpose(y, to_last) if channels_last else y
    g.output("y", y)
    g.output("loss", g.sum(y))
    return hr.Model(g)


def arranged(images: np.ndarray, channels_last: bool) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(images, 1, -1)) if channels_last else images


def forward(layer: Layer, algorithm: str = "auto", channels_last: bool = False) -> Mode:
    model = build(layer, algorithm, channels_last)
    inputs = {"x": hr.asarray(arranged(layer.x, channels_last), copy=True)}
    return lambda: model.run(inputs, outputs=["y"])["y"]


def bound_forward(layer: Layer, channels_last: bool = False) -> Mode:
    """With bound buffers, as ONNX Runtime has. `run` adds a tenth to a small layer's time."""
    model = build(layer, "auto", channels_last)
    inputs = {"x": hr.asarray(arranged(layer.x, channels_last), copy=True)}
    outputs = model.run(inputs, outputs=["y"])
    call = model.bind(inputs, outputs)

    def run() -> hr.Tensor:
        call.run()
        return outputs["y"]

    return run


def training(layer: Layer, algorithm: str = "auto") -> Mode:
    """The weights are written before each pass, as in training, so their transforms are timed."""
    model = build(layer, algorithm)
    inputs = {"x": hr.asarray(layer.x, copy=True)}
    weight = {"weight": hr.asarray(layer.weight)}

    def passes() -> object:
        model.load_parameters(weight, strict=False)
        return list(model.gradients(inputs, wrt=["x", "weight", "bias"]).values())

    return passes
