"""Exported models pass the checker, and compute the same in ONNX Runtime and when loaded again."""

import itertools
import zlib

import numpy as np
import onnx
import pytest
from onnx_support import assert_exports, assert_same, normal, run, run_in_peer, session_of
from op_checks import build_model
from op_table import OPS

import headrace as hr

CASES = 16
LAYERS = {"lstm": {}, "gru": {"linear_before_reset": False}, "rnn": {"nonlinearity": "relu"}}
CELLS = {"lstm_cell": {}, "gru_cell": {"linear_before_reset": False}}


def test_no_op_is_left_out(op_signatures):
    assert sorted([*OPS, *LAYERS, *CELLS]) == sorted(
        line.partition("(")[0] for line in op_signatures
    )


def has_elements(case):
    """ONNX Runtime has its own ideas about empty arrays."""
    return all(x.size for x in case.arrays.values())


@pytest.mark.parametrize("op", OPS)
def test_an_op(op, tmp_path):
    rng = np.random.default_rng(zlib.crc32(op.encode()))
    drawn = (OPS[op].draw(rng) for _ in itertools.count())
    for index, case in enumerate(itertools.islice(filter(has_elements, drawn), CASES)):

        def build(graph, *values, case=case):
            named = (
                {"values": values}
                if op == "concat"
                else dict(zip(case.inputs, values, strict=True))
            )
            return getattr(graph, op)(**named, **case.attributes, name="op")

        fixed = (
            case.parameters
            or op == "convolve"
            or (op == "attention" and "scale" not in case.attributes)
        )
        model = build_model("cpu", build, case.inputs, symbolic=not fixed and index % 2 == 0)
        model.load_parameters({f"op.{name}": value for name, value in case.parameters.items()})
        assert_exports(model, tmp_path / "op.onnx", case.inputs, context=f"{op}({case})")


def outputs_of(graph, *results):
    flat = [
        value for result in results for value in (result if isinstance(result, tuple) else [result])
    ]
    for name, value in zip("abc", flat, strict=False):
        graph.output(name, value)


@pytest.mark.parametrize("op", LAYERS)
@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize("batch_first", [True, False])
def test_a_recurrent_layer(op, plain, batch_first, tmp_path):
    rng, graph = np.random.default_rng(0), hr.Graph()
    x = graph.input("x", ("batch", "steps", 3) if batch_first else ("steps", "batch", 3))
    settings = {}
    if not plain:
        state = tuple(
            graph.input(name, (4, "batch", 5)) for name in ("h0", "c0")[: 1 + (op == "lstm")]
        )
        settings = LAYERS[op] | {
            "num_layers": 2,
            "bidirectional": True,
            "bias": batch_first,
            "lengths": graph.input("lengths", ("batch",), "int64"),
            "state": state if op == "lstm" else state[0],
        }
    outputs_of(graph, *getattr(graph, op)(x, 5, batch_first=batch_first, **settings))
    examples = [
        {
            "x": normal(rng, *((len(lengths), steps) if batch_first else (steps, len(lengths))), 3),
            "lengths": np.array(lengths),
            "h0": normal(rng, 4, len(lengths), 5),
            "c0": normal(rng, 4, len(lengths), 5),
        }
        for steps, lengths in [(5, [3, 0, 5, 1]), (2, [2])]
    ]
    loaded = assert_exports(hr.Model(graph), tmp_path / "layer.onnx", *examples)
    assert [node.op for node in loaded.nodes()].count(op) == (1 if plain else 2)


@pytest.mark.parametrize("op", CELLS)
def test_a_cell_that_is_used_twice(op, tmp_path):
    graph = hr.Graph()
    x = graph.input("x", ("batch", 3))
    first = getattr(graph, op)(x, 5, name="cell", **CELLS[op])
    outputs_of(graph, getattr(graph, op)(x, 5, state=first, name="cell", reuse=True, **CELLS[op]))
    path = tmp_path / "cell.onnx"
    loaded = assert_exports(hr.Model(graph), path, {"x": normal(np.random.default_rng(0), 2, 3)})
    assert len(onnx.load(path).graph.initializer) == 3
    assert len(loaded.parameters()) == 4


def test_the_file_has_the_graph_s_names_and_only_what_is_asked_for(tmp_path):
    graph = hr.Graph()
    image = graph.input("image", ("batch", 3, "height", "width"))
    features = graph.global_avg_pool(
        graph.batch_norm(graph.conv2d(image, 4, 3, name="conv"), name="norm"), name="pool"
    )
    graph.output("logits", graph.dense(features, 2, name="head"))
    graph.output(
        "loss", graph.mse_loss(graph.dense(features, 1), graph.input("target", ("batch", 1)))
    )
    model, path = hr.Model(graph), tmp_path / "m.onnx"
    model.save(path, outputs=["logits"])

    saved = onnx.load(path)
    shapes = {
        value.name: [dim.dim_param or dim.dim_value for dim in value.type.tensor_type.shape.dim]
        for value in [*saved.graph.input, *saved.graph.output]
    }
    assert shapes == {"image": ["batch", 3, "height", "width"], "logits": ["batch", 2]}
    assert [node.name for node in saved.graph.node] == [
        "conv",
        "norm",
        "pool",
        "pool/Flatten",
        "head",
    ]
    assert saved.opset_import[0].version == 18
    before, after = model.parameters(), hr.load(path).parameters()
    assert set(before) - set(after) == {"dense_0.weight", "dense_0.bias"}
    for name, value in after.items():
        np.testing.assert_array_equal(value.numpy(), before[name].numpy())


def test_outputs_that_are_no_node_s_own(tmp_path):
    graph = hr.Graph()
    state = graph.input("state", (2,))
    weight = graph.parameter("weight", value=np.float32([1, 2]))
    total = state + weight
    for name, value in {"state": total, "again": total, "copy": state, "weight": weight}.items():
        graph.output(name, value)
    model, path, inputs = hr.Model(graph), tmp_path / "m.onnx", {"state": np.float32([3, 5])}
    model.save(path)
    onnx.checker.check_model(path, full_check=True)
    renamed = {
        name.replace("state", "state_out"): value for name, value in run(model, inputs).items()
    }
    assert_same(run_in_peer(session_of(path), inputs), renamed)
