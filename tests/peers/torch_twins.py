"""Holds a converted module to the module itself."""

import copy

import numpy as np
import torch
from torch import nn

import headrace as hr


class Calling(nn.Module):
    """A function of some layers and then of the inputs, as a module."""

    def __init__(self, function, **layers):
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            setattr(self, name, layer)
        self.names = list(layers)

    def forward(self, *inputs):
        return self.function(*(getattr(self, name) for name in self.names), *inputs)


def tensors_in(result):
    return [leaf for leaf in torch.utils._pytree.tree_leaves(result) if leaf is not None]


def assert_close(ours, theirs, what="", tolerance=1e-5):
    ours, theirs = ours.numpy(), theirs.detach().numpy()
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), what
    scale = np.abs(np.where(np.isfinite(theirs), theirs, 0).astype(float)).max(initial=0.1)
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale, err_msg=what)


def with_loss(model, factors):
    """The sum of each output times its factors."""
    g = hr.Graph()
    outputs = g.include(model, {x.name: g.input(x.name, x.shape, x.dtype) for x in model.inputs()})
    g.output("loss", sum(g.sum(outputs[name] * factor.numpy()) for name, factor in factors.items()))
    return hr.Model(g, model.device)


def assert_alike(model, module, inputs):
    """The outputs in evaluation, and in training the gradients of the inputs and parameters."""
    module = copy.deepcopy(module)
    names = [info.name for info in model.outputs()]
    ours = model.run(inputs)
    theirs = tensors_in(module.eval()(*(x.clone() for x in inputs.values())))
    for name, expected in zip(names, theirs, strict=True):
        assert_close(ours[name], expected, name)

    leaves = {name: x.clone().requires_grad_(x.is_floating_point()) for name, x in inputs.items()}
    theirs = zip(
        names, tensors_in(module.train()(*(x.clone() for x in leaves.values()))), strict=True
    )
    theirs = {name: y for name, y in theirs if y.requires_grad}
    if not theirs:
        return
    factors = {name: torch.randn(y.shape) for name, y in theirs.items()}
    sum((theirs[name] * factor).sum() for name, factor in factors.items()).backward()
    variables = {n: x for n, x in [*leaves.items(), *module.named_parameters()] if x.requires_grad}
    gradients = with_loss(model, factors).gradients(inputs, wrt=list(variables), training=True)
    for name, x in variables.items():
        expected = torch.zeros_like(x) if x.grad is None else x.grad.to_dense()
        assert_close(gradients[name], expected, f"the gradient of {name}", 5e-5)


def check(module, draw, dynamic, sizes, other_sizes):
    """Converts it with inputs of `sizes`, and compares it at those and at the others."""
    model = hr.from_torch(module, draw(*sizes), dynamic)
    for chosen in sizes, *other_sizes:
        assert_alike(model, module, draw(*chosen))
    return model
