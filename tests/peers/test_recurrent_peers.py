"""Recurrent layers against float64 PyTorch, and the reset-first GRU against ONNX Runtime."""

import numpy as np
import pytest
import torch
from benchmarks.rnn import onnx_peer
from recurrent_cases import ALGORITHMS, KINDS, LANDMARKS, Layer, assert_all_close, random_layers
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import headrace as hr

each_kind = pytest.mark.parametrize("kind", ["lstm", "gru", "tanh", "relu"])

torch.set_num_threads(1)  # Its thousands of tiny parallel regions crawl on a shared machine.


def in_a_module(layer):
    """Its state_dict then has the names of a Headrace layer called "r"."""
    return torch.nn.ModuleDict({"r": layer.double()})


def torch_outputs(layer, module, leaves):
    """PyTorch refuses a length of zero, so such rows run for a step that is then discarded."""
    lengths, padding = torch.tensor(layer.lengths), torch.tensor(layer.padding)[..., None]
    zeros = torch.zeros(layer.state_shape, dtype=torch.float64)
    initial = [leaves.get(f"{name}0", zeros) for name in layer.states]
    x = leaves["x"].masked_fill(padding, 0)
    if layer.ragged:
        x = pack_padded_sequence(x, lengths.clamp(min=1), layer.batch_first, enforce_sorted=False)
    y, final = module(x, tuple(initial) if layer.kind == "lstm" else initial[0])
    if layer.ragged:
        y, _ = pad_packed_sequence(y, layer.batch_first, total_length=layer.steps)
    pairs = zip(initial, final if layer.kind == "lstm" else [final], strict=True)
    states = [torch.where(lengths[:, None] == 0, old, new) for old, new in pairs]
    return dict(zip(layer.outputs, [y.masked_fill(padding, 0), *states], strict=True))


def assert_matches(model, inputs, outputs, score, leaves, context=""):
    expected = {name: value.detach().numpy() for name, value in outputs.items()}
    assert_all_close(model.run(inputs, outputs), expected, context)
    slopes = torch.autograd.grad(score, list(leaves.values()), materialize_grads=True)
    expected = {name: slope.numpy() for name, slope in zip(leaves, slopes, strict=True)}
    assert_all_close(model.gradients(inputs, "score", leaves), expected, context)


def leaves_of(inputs, module):
    floats = {name: array for name, array in inputs.items() if array.dtype == np.float32}
    leaves = {name: torch.tensor(array).double().requires_grad_() for name, array in floats.items()}
    return leaves | dict(module.named_parameters())


def compare(layer, device, algorithms):
    op, own, _ = KINDS[layer.kind]
    torch.manual_seed(0)
    module = in_a_module(getattr(torch.nn, op.upper())(layer.features, **layer.attributes, **own))
    leaves = leaves_of(layer.inputs, module)
    for algorithm in algorithms:
        outputs = torch_outputs(layer, module["r"], leaves)
        score = sum((y * torch.tensor(layer.seeds[name])).sum() for name, y in outputs.items())
        model = layer.model(device, algorithm)
        model.load_parameters(module.state_dict())
        assert list(model.parameters()) == list(module.state_dict())
        assert_matches(model, layer.inputs, outputs, score, leaves, f"{algorithm} {layer}")


@each_kind
def test_random_layers_match_torch(device, kind):
    for layer in random_layers(kind, 40):
        compare(layer, device, ALGORITHMS)


@each_kind
@pytest.mark.parametrize("landmark", LANDMARKS)
def test_each_path_of_the_fused_kernels_matches_torch(device, kind, landmark):
    compare(Layer(kind, **LANDMARKS[landmark]), device, ["fused"])


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_a_deep_layer_of_a_working_size_matches_torch(device, kind):
    layer = Layer(kind, 21, 35, 101, 203, num_layers=3, bidirectional=True, ragged=True)
    compare(layer, device, ALGORITHMS)


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_a_cell_matches_torch(device, kind):
    layer, g = Layer(kind, steps=1, hidden=21, batch_first=False), hr.Graph()
    inputs = {name: array[0] for name, array in layer.inputs.items()}
    torch.manual_seed(0)
    module = in_a_module(getattr(torch.nn, f"{kind.upper()}Cell")(layer.features, layer.hidden))
    leaves = leaves_of(inputs, module)
    x, *state = (g.input(name, array.shape) for name, array in inputs.items())
    if kind == "lstm":
        ours = g.lstm_cell(x, layer.hidden, state, name="r")
        theirs = module["r"](leaves["x"], (leaves["h0"], leaves["c0"]))
    else:
        ours = [g.gru_cell(x, layer.hidden, *state, name="r")]
        theirs = [module["r"](leaves["x"], leaves["h0"])]
    for name, value in zip(layer.states, ours, strict=True):
        g.output(name, value)
    g.output("score", sum(g.sum(value * value) for value in ours))
    model = hr.Model(g, device=device)
    model.load_parameters(module.state_dict())
    outputs = dict(zip(layer.states, theirs, strict=True))
    assert_matches(model, inputs, outputs, sum((value * value).sum() for value in theirs), leaves)


@each_kind
def test_parameters_start_as_torch_s_do(kind):
    layer, g = Layer(kind, features=30, hidden=400), hr.Graph()
    layer.add_to(g, "auto")
    for name, tensor in hr.Model(g).parameters().items():
        values = tensor.numpy() * layer.hidden**0.5
        assert -1.000001 < values.min() < -0.95 < 0.95 < values.max() < 1.000001, name
        assert values.std() == pytest.approx(3**-0.5, rel=0.1), name


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("sizes", [(1, 9, 5, 3), (7, 5, 11, 35), (19, 3, 33, 131)])
def test_the_reset_first_gru_matches_onnx_runtime(device, algorithm, sizes):
    layer = Layer("gru_reset_first", *sizes, batch_first=False)
    weights = {name.removeprefix("r."): value for name, value in layer.parameters.items()}
    y, h = onnx_peer.session_of(
        onnx_peer.layer_model("gru", weights, linear_before_reset=False).SerializeToString()
    ).run(None, layer.inputs)
    found = layer.model(device, algorithm).run(layer.inputs, layer.outputs)
    assert_all_close(found, {"y": y[:, 0], "h": h})
