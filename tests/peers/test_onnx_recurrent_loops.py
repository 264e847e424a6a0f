"""Loops that spell out a recurrent layer become that layer, and no others do."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_support import (
    assert_exports,
    assert_imports,
    assert_same,
    describe,
    make_model,
    node,
    normal,
    run,
    saved,
)
from spelled_loops import FEATURES, FLOAT, GATES, HIDDEN, INT64, Nodes, Spelled

import headrace as hr

LAYERS = [
    *(Spelled(kind, style) for kind in GATES for style in ("keras", "gemm")),
    Spelled(steps=5),
    Spelled(copied=True),
    Spelled(bounded=False),
    Spelled(order="flipped"),
    Spelled(order="flipped", steps=5),
    Spelled("lstm", order="down"),
    Spelled(mask="last"),
    Spelled("lstm", mask="last"),
    Spelled("lstm", mask="zeros", order="down"),
    Spelled("gru_reset_first", "gemm", mask="zeros"),
    Spelled(uses=2),
    Spelled(fault="scaled weight"),
    Spelled(fault="tied gates"),
]


def fused_layers(model, inputs):
    layers = model.profile(inputs, repeats=1).layers
    return [x.name for x in layers if x.kind == "recurrent" and x.algorithm == "fused"]


def examples(spelled):
    return spelled.example(3, 5), spelled.example(1, 2 if spelled.steps == "steps" else 5)


@pytest.mark.parametrize("spelled", LAYERS, ids=repr)
def test_a_spelled_layer_is_fused(spelled, tmp_path):
    first, second = examples(spelled)
    model = assert_imports(saved(spelled.model(), tmp_path), first, second)
    assert fused_layers(model, first) == [f"loop{use}" for use in range(spelled.uses)]
    again = assert_exports(model, tmp_path / "again.onnx", first)
    assert set(again.parameters()) == set(model.parameters())


@pytest.mark.parametrize("spelled", LAYERS, ids=repr)
def test_it_trains_as_the_loop_does(spelled, tmp_path):
    def trained(file):
        model, inputs = hr.load(saved(file, tmp_path)), spelled.example(3, 5)
        floats = [name for name in inputs if name != "mask"]
        gradients = {name: x.numpy() for name, x in model.gradients(inputs, wrt=floats).items()}
        before = run(model, inputs)["y"]
        hr.Trainer(model, hr.SGD(lr=0.01)).step(inputs)
        after = run(model, inputs)["y"]
        assert np.abs(after - before).max() > 0.01
        return gradients | {"y": after}, fused_layers(model, inputs)

    # No layer gives the steps' numbers.
    plain = spelled.model()
    for loop in (x for x in plain.graph.node if x.op_type == "Loop"):
        body = loop.attribute[0].g
        body.output.append(onnx.ValueInfoProto(name=body.input[0].name))
        loop.output.append(f"{loop.name}_steps")
    expected, fused = trained(plain)
    assert not fused
    assert_same(trained(spelled.model())[0], expected)


@pytest.mark.parametrize(
    ("spelled", "names"),
    [
        (Spelled(uses=2), "weight_ih_l0 weight_hh_l0 bias_ih_l0 bias_hh_l0"),
        (Spelled("lstm", mask="last"), "weight_ih_l0 weight_hh_l0 bias_ih_l0"),
        (Spelled("gru_reset_first", "gemm"), "weight_ih_l0 weight_hh_l0 bias_ih_l0"),
    ],
)
def test_the_weights_become_the_layers_parameters(spelled, names, tmp_path):
    parameters = hr.load(saved(spelled.model(), tmp_path)).parameters()
    assert list(parameters) == [f"loop0.{name}" for name in names.split()]


@pytest.mark.parametrize(
    "spelled",
    [
        *(Spelled(fault=x) for x in ("hard gate", "leak", "other gate", "stacked gate", "decay")),
        *(Spelled(fault=x) for x in ("one row", "stride", "short", "early exit")),
        Spelled("lstm", fault="old c"),
        Spelled("lstm", mask="last", fault="unmasked c"),
    ],
    ids=lambda spelled: spelled.fault,
)
def test_a_near_miss_stays_a_loop(spelled, tmp_path):
    first, second = examples(spelled)
    model = assert_imports(saved(spelled.model(), tmp_path), first, second)
    assert not fused_layers(model, first)


@pytest.mark.parametrize("mask", ["", "last"])
def test_without_steps_the_states_stay(mask, tmp_path):
    spelled = Spelled("lstm", mask=mask)
    inputs = spelled.example(2, 0)
    results = run(hr.load(saved(spelled.model(), tmp_path)), inputs)
    assert results["y"].shape == (2, 0, HIDDEN)
    for state in spelled.states:
        np.testing.assert_array_equal(results[state], inputs[f"{state}0"])


def test_a_scan_is_fused_too(tmp_path):
    spelled, n = Spelled(style="gemm"), Nodes("body")
    inputs = spelled.example(3, 5)
    new, _ = spelled.cell(n, "row", {"h": "old"}, {name: name for name in "WRB"})
    given = [describe("old", inputs["h0"]), describe("row", inputs["x"], (3, FEATURES))]
    results = [onnx.ValueInfoProto(name=name) for name in (new["h"], n.Identity(new["h"]))]
    scan = node(
        "Scan",
        ["h0", "x"],
        ["h", "y"],
        "scan",
        body=helper.make_graph(n, "body", given, results),
        num_scan_inputs=1,
        scan_input_axes=[1],
        scan_input_directions=[1],
    )
    file = make_model([scan], inputs, spelled.weights(), ["h", "y"], opset=15)
    assert fused_layers(assert_imports(saved(file, tmp_path), inputs), inputs) == ["scan"]


def test_a_slice_takes_bounds_of_a_computed_length(tmp_path):
    """Keras's TimeDistributed slices the bounds of each step out of a table."""
    n = Nodes("v")
    start = n.Slice("table", "row", n.Add("row", [1]), [0])
    n.append(node("Slice", ["x", start, n.Add(start, [2]), n.named([1])], ["y"]))
    inputs = {"x": normal(np.random.default_rng(0), 2, 6), "table": np.array([3, 1])}
    path = saved(make_model(n, inputs | {"row": np.array([0])}), tmp_path)
    model = assert_imports(path, *(inputs | {"row": np.array([row])} for row in (0, 1)))
    with pytest.raises(hr.ShapeError):
        model.run(inputs | {"row": np.array([2])})


def test_a_state_that_is_only_passed_on_may_be_a_setting(tmp_path):
    given = {"step": np.int64(0), "go": np.True_, "stride": np.array([2])}
    n = Nodes("body")
    stride = n.Cast(n.Max(n.Cast("stride", to=FLOAT), "least"), to=INT64)
    row = n.Slice(n.Gather("x", "step"), [0], [6], [0], stride)
    results = [onnx.ValueInfoProto(name=name) for name in (n.Identity("go"), "stride", row)]
    body = helper.make_graph(n, "body", [describe(*item) for item in given.items()], results)
    loop = node("Loop", ["count", "", "two"], ["same", "y"], body=body)
    inputs = {"x": normal(np.random.default_rng(0), 3, 6)}
    stored = {"count": np.int64(3), "two": [2], "least": np.float32([1])}
    file = make_model([loop], inputs, stored, ["same", "y"])
    assert_imports(saved(file, tmp_path), inputs)
