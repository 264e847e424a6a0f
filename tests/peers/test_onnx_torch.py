"""What PyTorch's two exporters write, with a dynamic batch, against PyTorch itself."""

import numpy as np
import pytest
import torch
from onnx_support import assert_same, normal, run
from torch import nn

import headrace as hr

pytestmark = pytest.mark.filterwarnings("ignore")


class Residual(nn.Module):
    shape = (3, 18, 18)

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.ReflectionPad2d(1),
            nn.Conv2d(3, 16, 3),
            nn.BatchNorm2d(16),
            nn.ReLU6(),
            nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        )
        self.block = nn.Sequential(
            nn.BatchNorm2d(16),
            nn.Conv2d(16, 16, 3, padding=1, bias=False),
            nn.Hardswish(),
            nn.Conv2d(16, 16, 3, padding="same", groups=16),
            nn.GroupNorm(4, 16),
        )
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(16, 16, 1), nn.Hardsigmoid())
        self.tail = nn.Sequential(nn.PReLU(16), nn.AvgPool2d(2), nn.Dropout())
        self.head = nn.Linear(400, 5)

    def forward(self, x):
        x = self.stem(x)
        x = self.tail(torch.relu(x + self.block(x)) * self.gate(x))
        return self.head(x.view(x.size(0), -1)).log_softmax(1)


class Perceptron(nn.Module):
    shape = (4, 6)

    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(6, 16), nn.GELU(), nn.LayerNorm(16), nn.Linear(16, 16), nn.SiLU()
        )
        self.token = nn.Parameter(torch.randn(1, 1, 16))
        self.head = nn.Sequential(
            nn.Flatten(), nn.Linear(40, 8), nn.BatchNorm1d(8), nn.ELU(), nn.Linear(8, 1)
        )

    def forward(self, x):
        x = torch.cat([self.token.expand(x.size(0), -1, -1), self.body(x)], 1)
        value, gate = x.chunk(2, -1)
        return self.head(
            torch.where(gate > 0, value, value.clamp(min=-0.1) * gate.sigmoid())
        ).squeeze(-1)


class Recurrent(nn.Module):
    shape = (7, 6)

    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(6, 48, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(96, 8, batch_first=True)
        self.head = nn.Linear(56, 3)

    def forward(self, x):
        y, (_, c) = self.lstm(x)
        return self.head(torch.cat([self.gru(y)[0][:, -1], c[-1]], 1))


class Encoder(nn.Module):
    shape = (5, 16)

    def __init__(self):
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)

    def forward(self, x):
        return self.layer(x).mean(1)


class Packed(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(11, 4)
        self.conv = nn.Conv1d(4, 4, 1)
        self.rnn = nn.RNN(4, 5, nonlinearity="relu", batch_first=True, bidirectional=True)

    def forward(self, tokens, lengths):
        x = self.conv(self.embedding(tokens).transpose(1, 2)).transpose(1, 2)
        y, h = self.rnn(nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True))
        return nn.utils.rnn.pad_packed_sequence(y, batch_first=True)[0].sum(1) + h[1].repeat(1, 2)


def exported(module, path, examples, axes, dynamo):
    """`axes` has the dynamic ones of each input."""
    dynamic = {"dynamic_shapes": tuple(axes.values())} if dynamo else {"dynamic_axes": axes}
    examples = tuple(map(torch.from_numpy, examples))
    torch.onnx.export(
        module.eval(),
        examples,
        path,
        input_names=list(axes),
        output_names=["y"],
        dynamo=dynamo,
        verbose=False,
        **dynamic,
    )
    return hr.load(path)


def assert_agrees(model, module, **inputs):
    expected = module(*map(torch.from_numpy, inputs.values())).detach().numpy()
    assert_same(run(model, inputs), {"y": expected})


@pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
@pytest.mark.parametrize("network", [Residual, Perceptron, Recurrent, Encoder])
def test_a_network(network, dynamo, tmp_path):
    torch.manual_seed(0)
    rng, module = np.random.default_rng(0), network()
    module(torch.randn(8, *module.shape))  # Moves the running statistics.
    model = exported(
        module, tmp_path / "m.onnx", [normal(rng, 2, *module.shape)], {"x": {0: "batch"}}, dynamo
    )
    assert model.inputs()[0].shape == ("batch", *module.shape)
    for batch in 1, 3:
        assert_agrees(model, module, x=normal(rng, batch, *module.shape))
    if network is Recurrent:
        assert [node.op for node in model.nodes() if node.op in {"lstm", "gru"}] == [
            "lstm",
            "lstm",
            "gru",
        ]
        assert sum(p.numel() for p in module.parameters()) == sum(
            p.numpy().size for p in model.parameters().values()
        )


class TwoStates(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.gru = nn.LSTM(3, 4), nn.GRU(4, 6)
        self.h0 = nn.Parameter(torch.zeros(1, 1, 6))

    def forward(self, x):
        return self.gru(self.lstm(x)[0], self.h0)[0]


@pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
def test_of_two_zero_states_only_the_module_s_own_is_a_parameter(dynamo, tmp_path):
    module, path = TwoStates().eval(), tmp_path / "m.onnx"
    torch.onnx.export(module, (torch.ones(5, 1, 3),), path, dynamo=dynamo, verbose=False)
    parameters = hr.load(path).parameters()
    assert [value.shape for value in parameters.values() if len(value.shape) == 3] == [(1, 1, 6)]


def test_packed_sequences_of_any_length(tmp_path):
    torch.manual_seed(0)
    rng, module = np.random.default_rng(0), Packed()
    axes = {"tokens": {0: "batch", 1: "steps"}, "lengths": {0: "batch"}}
    model = exported(
        module, tmp_path / "m.onnx", [np.ones((1, 4), np.int64), np.array([4])], axes, False
    )
    assert_agrees(model, module, tokens=rng.integers(11, size=(3, 6)), lengths=np.array([6, 2, 1]))


def test_fine_tuning_takes_the_steps_that_pytorch_takes(tmp_path):
    """The batch norm is new, so the exporter stores its statistics as its weight and its bias."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    body = nn.Sequential(nn.Conv2d(2, 8, 3), nn.ReLU(), nn.BatchNorm2d(8), nn.Flatten())
    x, label = normal(rng, 6, 2, 5, 5), rng.integers(3, size=6)
    imported = exported(
        nn.Sequential(body, nn.Linear(72, 9)), tmp_path / "m.onnx", [x], {"x": {0: "batch"}}, False
    )

    graph = hr.Graph()
    (features,) = graph.include(
        imported, {"x": graph.input("x", ("batch", 2, 5, 5))}, ["/0/0.3/Flatten"]
    ).values()
    graph.output(
        "loss",
        graph.cross_entropy(
            graph.dense(features, 3, name="1"), graph.input("label", ("batch",), "int64")
        ),
    )
    model, module = hr.Model(graph), nn.Sequential(body, nn.Linear(72, 3)).train()
    head = {
        name: value.numpy() for name, value in module.state_dict().items() if name.startswith("1.")
    }
    model.load_parameters(head, strict=False)

    trainer, optimizer = (
        hr.Trainer(model, hr.SGD(lr=0.05)),
        torch.optim.SGD(module.parameters(), lr=0.05),
    )
    for _ in range(3):
        trainer.step({"x": x, "label": label})
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(torch.from_numpy(x)), torch.from_numpy(label)).backward()
        optimizer.step()
    expected = {name: value.numpy() for name, value in module.state_dict().items() if value.ndim}
    tuned = model.parameters()
    assert sorted(tuned) == sorted(expected)
    assert_same({name: tuned[name].numpy() for name in expected}, expected, 1e-4)
