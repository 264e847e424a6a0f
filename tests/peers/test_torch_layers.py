"""Losses, activations and default initialisation mean what they mean in PyTorch."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import headrace as hr

REDUCTIONS = ["mean", "sum", "none"]
LENGTHS = np.array([3, 1, 5, 0])
VALID = torch.tensor(np.arange(5) < LENGTHS[:, None])


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def check_against(device, ours, theirs, **inputs):
    """Compares the results, and the gradients of the sum of their squares."""
    graph = hr.Graph()
    y = ours(graph, *(graph.input(name, x.shape, x.dtype.name) for name, x in inputs.items()))
    graph.output("y", y)
    graph.output("score", graph.sum(y * y))
    model = hr.Model(graph, device=device)
    floats = [name for name, x in inputs.items() if x.dtype == np.float32]
    actual = [model.run(inputs)["y"], *model.gradients(inputs, "score", floats).values()]

    tensors = {name: torch.tensor(x) for name, x in inputs.items()}
    tensors |= {name: tensors[name].double().requires_grad_() for name in floats}
    y = theirs(*tensors.values())
    expected = [y.detach(), *torch.autograd.grad((y * y).sum(), [tensors[name] for name in floats])]
    for name, tensor, wanted in zip(["y", *floats], actual, expected, strict=True):
        assert tensor.shape == wanted.shape
        np.testing.assert_allclose(
            tensor.numpy(), wanted, 0, 1e-6 * wanted.abs().max().item(), err_msg=name
        )


@pytest.mark.parametrize(
    "name", ["relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "sigmoid", "tanh"]
)
def test_an_activation_and_its_defaults(device, name):
    x = np.linspace(-6, 6, 97, dtype=np.float32)
    check_against(
        device,
        lambda g, x: getattr(g, name)(x) + 1,
        lambda x: getattr(functional, name)(x) + 1,
        x=x,
    )


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize(
    "target", [np.arange(9) % 7, np.abs(normal(9, 7, 1)[..., 0])], ids=["indices", "weights"]
)
def test_cross_entropy(device, reduction, target):
    check_against(
        device,
        lambda g, *values: g.cross_entropy(*values, reduction=reduction),
        lambda *tensors: functional.cross_entropy(*tensors, reduction=reduction),
        logits=normal(9, 7),
        target=target,
    )


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_padding_in_cross_entropy_is_ignore_index(device, reduction):
    check_against(
        device,
        lambda g, *values: g.cross_entropy(
            *values, lengths=g.constant(LENGTHS), reduction=reduction
        ),
        lambda x, target: functional.cross_entropy(x.transpose(1, 2), target, reduction=reduction),
        logits=normal(4, 5, 7),
        target=np.where(VALID, np.arange(20).reshape(4, 5) % 7, -100),
    )


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_mse_loss(device, reduction):
    check_against(
        device,
        lambda g, *values: g.mse_loss(*values, reduction=reduction),
        lambda *tensors: functional.mse_loss(*tensors, reduction=reduction),
        prediction=normal(9, 7),
        target=normal(7, 9).T,
    )


def test_padding_in_mse_loss_is_left_out_of_the_mean(device):
    check_against(
        device,
        lambda g, *values: g.mse_loss(*values, lengths=g.constant(LENGTHS)),
        lambda prediction, target: functional.mse_loss(prediction[VALID], target[VALID]),
        prediction=normal(4, 5, 3),
        target=normal(3, 5, 4).T,
    )


@pytest.mark.parametrize(("features", "units"), [(784, 2000), (3, 5000)])
def test_a_dense_layer_starts_from_linears_distribution(features, units):
    graph = hr.Graph()
    graph.output("y", graph.dense(graph.input("x", (1, features)), units, name="layer"))
    parameters = hr.Model(graph).parameters()
    torch.manual_seed(0)
    for name, wanted in torch.nn.Linear(features, units).state_dict().items():
        assert parameters[f"layer.{name}"].shape == wanted.shape
        ours, theirs = (
            np.sort(parameters[f"layer.{name}"].numpy(), None),
            np.sort(wanted.numpy(), None),
        )
        assert np.abs(ours).max() == pytest.approx(np.abs(theirs).max(), rel=0.01)
        # Kolmogorov and Smirnov's two-sample test, at a level of 1e-5.
        distance = np.abs(np.searchsorted(theirs, ours) - np.arange(ours.size)).max() / ours.size
        assert distance < 2.47 * np.sqrt(2 / ours.size)
