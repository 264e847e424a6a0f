"""Builds an architecture with `transformers`, and exports it with PyTorch."""

import copy
import logging
import warnings
from unittest import mock

import torch
import transformers


def randomize(model):
    """The usual first weights make a deep network's outputs vanish, and leave all biases zero."""
    for parameter in model.parameters():
        if parameter.ndim > 1:
            parameter.normal_(std=parameter.shape[1:].numel() ** -0.5)
        else:
            parameter += 0.1 * torch.randn_like(parameter)


def measure_statistics(module, example):
    """Gives batch norms the statistics of the example, so that the signal keeps its size."""
    norms = [layer for layer in module.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1
    if norms:
        module(*example)
    module.eval()


def pasts_of(architecture):
    """Each layer's key, then its value."""
    return [name for name in architecture.inputs if name.startswith("past_")]


class Positional(torch.nn.Module):
    """A model whose inputs and outputs are plain tensors, in the architecture's order."""

    def __init__(self, model, architecture):
        super().__init__()
        self.model, self.architecture = model, architecture

    def forward(self, *tensors):
        given = dict(zip(self.architecture.inputs, tensors, strict=True))
        if pasts := [given.pop(name) for name in pasts_of(self.architecture)]:
            given["past_key_values"] = cache = transformers.DynamicCache()
            for layer, (key, value) in enumerate(zip(pasts[::2], pasts[1::2], strict=True)):
                cache.update(key, value, layer)
            logits = self.model(**given).logits
            return logits, *(half for layer in cache.layers for half in (layer.keys, layer.values))
        results = self.model(**given)
        return tuple(results[name] for name in self.architecture.outputs)


@torch.no_grad()
def build(architecture, example, hub=None):
    torch.manual_seed(0)
    kind = getattr(transformers, architecture.model)
    if architecture.pretrained:
        model = kind.from_pretrained(architecture.pretrained, cache_dir=hub)
    else:
        model = kind(kind.config_class(**copy.deepcopy(architecture.config)))
        randomize(model)
    model.config.use_cache = bool(pasts_of(architecture))
    module = Positional(model.get_submodule(architecture.part), architecture).eval()
    if not architecture.pretrained:
        measure_statistics(module, example)
    return module


def export(architecture, exporter, path, hub=None, **options):
    """`hub` is the cache of downloads. `options` go to torch.onnx.export."""
    example = tuple(map(torch.from_numpy, architecture.examples()[1].values()))
    axes = {
        name: {axis: extent for axis, extent in enumerate(shape) if isinstance(extent, str)}
        for name, (_, shape) in architecture.inputs.items()
    }
    if exporter == "dynamo":
        options |= {"dynamic_shapes": (tuple(axes.values()),), "verbose": False}
    else:
        options |= {"dynamic_axes": axes, "dynamo": False}
    # pytest listens to PyTorch's trace, and PyTorch then spends seconds on writing it.
    unheard = mock.patch.object(logging.getLogger("torch.__trace"), "handlers", [])
    with unheard, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            build(architecture, example, hub),
            example,
            path,
            input_names=list(architecture.inputs),
            output_names=list(architecture.outputs),
            **options,
        )
    return path
