"""If, Loop, Scan and computed sizes in ONNX files, against ONNX Runtime."""

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper
from onnx_support import (
    assert_exports,
    assert_imports,
    make_model,
    node,
    normal,
    run,
    run_in_peer,
    saved,
    session_of,
)

import headrace as hr

FLOAT, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL
RNG = np.random.default_rng(0)


def subgraph(nodes, outputs, inputs=None):
    given = [helper.make_tensor_value_info(name, *kind) for name, kind in (inputs or {}).items()]
    return helper.make_graph(nodes, "inner", given, [onnx.ValueInfoProto(name=n) for n in outputs])


def body(nodes, outputs, **states):
    return subgraph(nodes, outputs, {"step": (INT64, []), "go": (BOOL, [])} | states)


def choice(condition, output, yes, no, **named):
    branches = {
        "then_branch": subgraph([yes], yes.output),
        "else_branch": subgraph([no], no.output),
    }
    return node("If", [condition], [output], **branches, **named)


def assert_round_trips(path, *examples):
    model = assert_imports(path, *examples)
    assert_exports(model, path.with_name("again.onnx"), *examples)
    return model


def exported(module, path, example):
    axes = {"x": {axis: f"axis_{axis}" for axis in range(example.ndim)}}
    torch.onnx.export(module, (example,), path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    return path


class Branching(torch.nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            y, z = (x[1:], x * 2) if x.size(0) > 2 else (x, x * 3)
        else:
            y, z = x.t(), x - 1
        return y, z


class Halving(torch.nn.Module):
    def forward(self, x):
        while x.abs().max() > 1:
            for row in range(x.size(0)):
                x = x * 0.5 + x[row] * 0.125
        return x


class Growing(torch.nn.Module):
    def forward(self, x):
        for _ in range(x.size(1)):
            x = torch.cat([x, x[-1:] * 2])
        return x


class Appending(torch.nn.Module):
    def forward(self, x):
        states, doubles, h = [], [], x[0]
        for row in range(x.size(0)):
            h = torch.tanh(h + x[row])
            states.append(h)
            doubles.append(x * h)
        return torch.stack(states, 1), h, torch.cat(doubles, 1)


class PadToMultiple(torch.nn.Module):
    def forward(self, x):
        return torch.nn.functional.pad(x, (0, (4 - x.size(1) % 4) % 4))


class FloatSizes(torch.nn.Module):
    def forward(self, x):
        positions = torch.arange(x.size(1), dtype=torch.float32)
        return (x + positions)[:, : (x.size(1) * torch.tensor(0.7)).long()]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "kind", [Branching, Halving, Growing, Appending, PadToMultiple, FloatSizes]
)
def test_what_pytorch_exports(kind, tmp_path):
    scripted = kind in (Branching, Halving, Growing, Appending)
    module = torch.jit.script(kind()) if scripted else kind()
    path = exported(module, tmp_path / "model.onnx", torch.ones(3, 5))
    examples = [
        np.abs(normal(RNG, 3, 5)) * 4,
        np.abs(normal(RNG, 2, 7)),
        -np.abs(normal(RNG, 4, 2)),
    ]
    assert_round_trips(path, *({"x": x} for x in examples))


def squeezing(last):
    """What PyTorch writes for `x.squeeze(1)`, and then `last`."""
    nodes = [
        node("Shape", ["x"], ["extent"], start=1, end=2),
        node("Equal", ["extent", "one"], ["is_one"]),
        choice(
            "is_one",
            "z",
            node("Squeeze", ["x", "one"], ["a"]),
            node("Identity", ["x"], ["b"]),
            name="squeeze",
        ),
        last,
    ]
    return make_model(nodes, {"x": normal(RNG, 2, 1)}, {"one": [1]}, shapes={"x": ["m", "n"]})


@pytest.mark.parametrize(
    ("last", "fits", "misfits"),
    [(node("Neg", ["z"], ["y"]), 1, 3), (node("Transpose", ["z"], ["y"], perm=[1, 0]), 3, 1)],
)
def test_of_two_ranks_the_one_that_fits_is_kept(tmp_path, last, fits, misfits):
    x = normal(RNG, 2, fits)
    model = hr.load(saved(squeezing(last), tmp_path))
    np.testing.assert_array_equal(run(model, {"x": x})["y"], -x[:, 0] if fits == 1 else x.T)
    again = assert_exports(model, tmp_path / "again.onnx", {"x": x})
    bad = {"x": normal(RNG, 2, misfits)}
    for loaded in model, again:
        with pytest.raises(hr.InvalidArgumentError, match="'squeeze'.* has no branch for that"):
            loaded.run(bad)
    with pytest.raises(Exception, match="out of data bounds"):
        run_in_peer(session_of(tmp_path / "again.onnx"), bad)


def test_a_branch_that_cannot_fit_is_left_out(tmp_path):
    yes, no = node("Reshape", ["x", "five"], ["a"]), node("Neg", ["x"], ["b"])
    inputs = {"x": normal(RNG, 3), "flag": np.array(False)}
    path = saved(make_model([choice("flag", "y", yes, no)], inputs, {"five": [5]}), tmp_path)
    np.testing.assert_array_equal(run(hr.load(path), inputs)["y"], -inputs["x"])


@pytest.mark.parametrize("count", [0, 3])
def test_a_loop_without_states_or_a_condition(tmp_path, count):
    nodes = [node("Gather", ["x", "step"], ["row"]), node("Identity", ["go"], ["on"])]
    loop = node("Loop", ["count", ""], ["y"], body=body(nodes, ["on", "row"]))
    inputs = {"x": normal(RNG, 4, 2), "count": np.array(count)}
    y = run(hr.load(saved(make_model([loop], inputs), tmp_path)), inputs)["y"]
    np.testing.assert_array_equal(y, inputs["x"][:count], strict=True)


def test_scan_follows_its_axes_and_directions(tmp_path):
    nodes = [
        node("Mul", ["a", "b"], ["product"]),
        node("Add", ["total", "product"], ["next"]),
        node("Tanh", ["next"], ["row"]),
    ]
    kinds = dict.fromkeys(["total", "a", "b"], (FLOAT, [2]))
    scan = node(
        "Scan",
        ["first", "x", "z"],
        ["last", "y"],
        body=subgraph(nodes, ["next", "row"], kinds),
        num_scan_inputs=2,
        scan_input_axes=[1, 0],
        scan_input_directions=[0, 1],
        scan_output_axes=[-1],
        scan_output_directions=[1],
    )
    examples = [
        {"first": normal(RNG, 2), "x": normal(RNG, 2, n), "z": normal(RNG, n, 2)} for n in (3, 5)
    ]
    shapes = {"x": [2, "n"], "z": ["m", 2]}
    path = saved(make_model([scan], examples[0], outputs=["last", "y"], shapes=shapes), tmp_path)
    with pytest.raises(hr.ShapeError):
        assert_round_trips(path, *examples).run(examples[0] | {"z": examples[1]["z"]})


def test_a_zero_in_a_shape_that_is_an_input_keeps_the_extent(tmp_path):
    inputs = {"x": normal(RNG, 2, 6), "shape": np.array([0, 3, -1])}
    path = saved(make_model([node("Reshape", ["x", "shape"], ["y"])], inputs), tmp_path)
    assert_round_trips(path, inputs, inputs | {"shape": np.array([4, 1, 3])})


def refusal(nodes, folder, weights=None):
    inputs = {"x": normal(RNG, 2), "flag": np.array(True)}
    with pytest.raises(hr.FormatError) as caught:
        hr.load(saved(make_model(nodes, inputs, weights), folder))
    return str(caught.value)


def test_one_error_lists_what_all_the_subgraphs_lack(tmp_path):
    nodes = [
        choice("flag", "z", node("First", ["x"], ["a"]), node("Second", ["x"], ["b"])),
        choice("z", "y", node("Third", ["x"], ["c"]), node("Neg", ["x"], ["d"])),
    ]
    lines = refusal(nodes, tmp_path).splitlines()[1:]
    assert [line.split("'")[1] for line in lines] == ["First", "Second", "Third"]


def test_a_loop_that_cannot_end_is_refused_on_import(tmp_path):
    nodes = [node("Neg", ["h"], ["next"]), node("Identity", ["go"], ["on"])]
    loop = node("Loop", ["", "yes", "x"], ["y"], body=body(nodes, ["on", "next"], h=(FLOAT, [2])))
    assert "more than 10000000 steps" in refusal([loop], tmp_path, {"yes": True})
