"""Convolutions, pools, norms of channels and pad mean what they mean in PyTorch."""

import numpy as np
import pytest
import torch
from test_torch_layers import check_against, normal
from torch import nn
from torch.nn import functional

import headrace as hr

IMAGES, SIGNALS = normal(2, 6, 9, 10), normal(2, 6, 11)
SAME_NAMES = [
    ("max_pool2d", {"kernel_size": 2}),
    ("max_pool2d", {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
    ("max_pool2d", {"kernel_size": (2, 3), "stride": 1, "dilation": (3, 2)}),
    ("max_pool2d", {"kernel_size": 2, "stride": 2, "padding": 1, "ceil_mode": True}),
    ("max_pool1d", {"kernel_size": 3, "stride": 3, "ceil_mode": True}),
    ("avg_pool2d", {"kernel_size": 3, "stride": 2, "padding": 1}),
    ("avg_pool2d", {"kernel_size": 3, "stride": 2, "padding": 1, "ceil_mode": True}),
    ("avg_pool2d", {"kernel_size": 4, "padding": 1, "ceil_mode": True, "count_include_pad": False}),
    ("avg_pool1d", {"kernel_size": 12, "stride": 2, "ceil_mode": True}),
    ("adaptive_avg_pool2d", {"output_size": 1}),
    ("adaptive_avg_pool2d", {"output_size": (4, 13)}),
    ("local_response_norm", {"size": 5}),
    ("local_response_norm", {"size": 4, "alpha": 2, "beta": 0.6, "k": 3}),
]


@pytest.mark.parametrize(("op", "arguments"), SAME_NAMES, ids=str)
def test_an_op_of_the_same_name(device, op, arguments):
    check_against(
        device,
        lambda g, x: getattr(g, op)(x, **arguments),
        lambda x: getattr(functional, op)(x, **arguments),
        x=(SIGNALS if op.endswith("1d") else IMAGES).round(),  # Many are equal.
    )


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate"])
@pytest.mark.parametrize(("rows", "columns"), [((1, 2), (3, 0)), ((-2, 4), (8, -3))])
def test_pad_takes_the_axes_in_the_other_order(device, mode, rows, columns):
    check_against(
        device,
        lambda g, x: g.pad(x, [rows, columns], mode),
        lambda x: functional.pad(x, (*columns, *rows), mode),
        x=IMAGES,
    )


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize(
    ("weight", "window"),
    [
        ((4, 6, 3, 3), {"padding": 1}),
        ((4, 6, 2, 4), {"padding": "same"}),
        ((4, 3, 3, 2), {"stride": (2, 1), "padding": (0, 3), "dilation": (1, 2), "groups": 2}),
        ((12, 1, 5), {"stride": 2, "padding": 2, "groups": 6}),
    ],
    ids=str,
)
def test_convolve(device, weight, window):
    x, theirs = (IMAGES, functional.conv2d) if len(weight) == 4 else (SIGNALS, functional.conv1d)
    check_against(
        device,
        lambda g, *values: g.convolve(*values, algorithm="direct", **window),
        lambda *tensors: theirs(*tensors, **window),
        x=x,
        weight=normal(*weight),
        bias=normal(weight[0]),
    )


def test_a_convolution_starts_within_pytorchs_bounds():
    g = hr.Graph()
    g.output("y", g.conv2d(g.input("x", (1, 12, 8, 8)), 3000, (3, 5), groups=3, name="c"))
    ours = hr.Model(g).parameters()
    torch.manual_seed(0)
    for name, wanted in nn.Conv2d(12, 3000, (3, 5), groups=3).state_dict().items():
        actual = ours[f"c.{name}"].numpy()
        assert actual.shape == wanted.shape
        assert np.abs(actual).max() == pytest.approx(wanted.abs().max().item(), rel=0.01)
        assert actual.std() == pytest.approx(wanted.std().item(), rel=0.05)


def test_a_network_trains_alike_running_statistics_included(device):
    torch.manual_seed(0)
    theirs = nn.Sequential(
        *(nn.Conv2d(6, 16, 3, padding=1, bias=False), nn.BatchNorm2d(16), nn.ReLU()),
        nn.MaxPool2d(2),
        *(nn.Conv2d(16, 16, 3), nn.BatchNorm2d(16, 1e-3, 0.3, affine=False), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(96, 5), nn.BatchNorm1d(5)),
    ).double()
    g = hr.Graph()
    x = g.conv2d(g.input("x", ("batch", 6, 9, 10)), 16, 3, padding=1, bias=False, name="0")
    x = g.conv2d(g.max_pool2d(g.relu(g.batch_norm(x, name="1")), 2), 16, 3, name="4")
    x = g.relu(g.batch_norm(x, eps=1e-3, momentum=0.3, affine=False, name="5"))
    logits = g.batch_norm(g.dense(g.flatten(x), 5, name="8"), name="9")
    g.output("logits", logits)
    g.output("loss", g.cross_entropy(logits, g.input("label", ("batch",), "int64")))
    model = hr.Model(g, device)
    model.load_parameters(theirs.state_dict())

    settings = {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.01}
    trainer = hr.Trainer(model, hr.SGD(**settings))
    optimizer = torch.optim.SGD(theirs.parameters(), **settings)
    for rows in 8, 9, 10, 11:
        x, label = normal(rows, 6, 9, 10), np.arange(rows) % 5
        trainer.step({"x": x, "label": label})
        optimizer.zero_grad()
        functional.cross_entropy(theirs(torch.tensor(x).double()), torch.tensor(label)).backward()
        optimizer.step()

    expected = theirs.state_dict() | {"logits": theirs.eval()(torch.tensor(IMAGES).double())}
    for name, tensor in (model.parameters() | model.run({"x": IMAGES}, ["logits"])).items():
        wanted = expected[name].detach()
        atol = 1e-5 * wanted.abs().max().item()
        np.testing.assert_allclose(tensor.numpy(), wanted, 0, atol, err_msg=name)
