"""Exported models pass the checker, and compute the same in ONNX Runtime and when loaded again."""

import itertools
import zlib

import numpy as np
import onnx
import pytest
from onnx_support import assert_exports, assert_same, normal, run, run_in_peer, session_of
from op_cases import by_name
from op_checks import build_model
from op_functions import NOISE_OPS
from op_table import CONTROL_OPS, OPS

import headrace as hr

CASES = 16
EXPORTED = [op for op in OPS if op != "ctc_loss"]
LAYERS = {"lstm": {}, "gru": {"linear_before_reset": False}, "rnn": {"nonlinearity": "relu"}}
CELLS = {"lstm_cell": {}, "gru_cell": {"linear_before_reset": False}}


def test_no_op_is_left_out(op_signatures):
    assert sorted([*OPS, *LAYERS, *CELLS, *NOISE_OPS, *CONTROL_OPS]) == sorted(
        line.partition("(")[0] for line in op_signatures
    )


def has_elements(case):
    """ONNX Runtime has its own ideas about empty arrays."""
    return all(x.size for x in case.arrays.values())


def drawn_models(op, rng, count):
    drawn = (OPS[op].draw(rng) for _ in itertools.count())
    for index, case in enumerate(itertools.islice(filter(has_elements, drawn), count)):

        def build(graph, *values, case=case):
            named = by_name(op, case, values)
            return getattr(graph, op)(**named, **case.attributes, name="op")

        fixed = (
            case.parameters
            or op.startswith("convolve")
            or op.endswith("_nd")
            or (op == "attention" and "scale" not in case.attributes)
        )
        model = build_model("cpu", build, case.inputs, symbolic=not fixed and index % 2 == 0)
        model.load_parameters({f"op.{name}": value for name, value in case.parameters.items()})
        yield case, model


@pytest.mark.parametrize("op", EXPORTED)
def test_an_op(op, tmp_path):
    for case, model in drawn_models(op, np.random.default_rng(zlib.crc32(op.encode())), CASES):
        assert_exports(model, tmp_path / "op.onnx", case.inputs, context=f"{op}({case})")


def test_a_ctc_loss_is_refused_and_can_be_left_out(tmp_path):
    g, path = hr.Graph(), tmp_path / "reader.onnx"
    x = g.input("x", ("batch", "steps", 3))
    g.output("loss", g.ctc_loss(x, g.input("text", ("batch", 2), "int64"), name="spelling"))
    g.output("read", g.ctc_greedy_decode(x)[0])
    with pytest.raises(hr.InvalidArgumentError, match="ctc_loss 'spelling' cannot be exported"):
        hr.Model(g).save(path)
    assert not path.exists()
    hr.Model(g).save(path, outputs=["read"])
    steps = np.eye(3, dtype="f")[None, [2, 2, 0, 2, 1]]
    assert run_in_peer(session_of(path), {"x": steps})["read"].tolist() == [[2, 2, 1, 0, 0]]


# Where ONNX Runtime has its own result for the ONNX op that Headrace writes. The manual lists them.
PEER_DIFFERS = {
    **dict.fromkeys(["resize", "dynamic_resize", "grid_sample"], ("inf", "-inf", "nan")),
    **dict.fromkeys(["random_resized_crop", "roi_align", "stft"], ("inf", "-inf", "nan")),
    **dict.fromkeys(["cast", "local_response_norm"], ("inf", "-inf", "nan")),
    "max_pool_indices": ("-inf", "nan"),
    **dict.fromkeys(["max_pool1d", "max_pool2d", "max_pool3d", "global_max_pool"], ("-inf", "nan")),
    **dict.fromkeys(["max", "min", "argmax", "argmin", "accuracy", "ctc_greedy_decode"], ("nan",)),
    **dict.fromkeys(["argsort", "sort", "topk", "non_max_suppression"], ("nan",)),
    **dict.fromkeys(["scatter", "scatter_nd"], ("nan",)),
    "fake_quantize": ("inf", "-inf", "nan"),
}
SETTINGS = {"weight", "min", "max", "iou_threshold", "zero_point"}


@pytest.mark.parametrize("op", EXPORTED)
def test_an_op_with_infinities_and_nan(op, tmp_path):
    rng, path = np.random.default_rng(zlib.crc32(op.encode())), tmp_path / "op.onnx"
    for case, model in drawn_models(op, rng, CASES // 2):
        model.save(path)
        session, loaded = session_of(path), hr.load(path)
        for special, share in itertools.product(["inf", "-inf", "nan"], [0.05, 0.6]):
            inputs = {name: x.copy() for name, x in case.inputs.items()}
            for name, x in inputs.items():
                if x.dtype.kind == "f" and name not in SETTINGS:
                    x[rng.random(x.shape) < share] = float(special)
            expected, context = run(model, inputs), f"{op}({case}) with {special}"
            assert_same(run(loaded, inputs), expected, context=f"loaded again, {context}")
            if special not in PEER_DIFFERS.get(op, ()):
                assert_same(run_in_peer(session, inputs), expected, context=context)


@pytest.mark.parametrize(
    "build",
    [
        lambda g, x: g.clip(x, min=0.0),
        lambda g, x: g.clip(x, max=0.0),
        lambda g, x: g.adaptive_avg_pool2d(x, (3, 4)),
        lambda g, x: g.adaptive_avg_pool2d(x, (7, 2)),
    ],
)
def test_an_infinity_stays_one_and_stays_in_its_place(build, tmp_path):
    inputs = {"x": normal(np.random.default_rng(0), 1, 2, 5, 7)}
    inputs["x"][0, :, 0, 0] = np.inf, -np.inf
    assert_exports(build_model("cpu", build, inputs), tmp_path / "op.onnx", inputs)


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


@pytest.mark.parametrize("op", LAYERS)
def test_a_recurrent_layer_with_infinities_and_nan_in_its_padding(op, tmp_path):
    x = normal(np.random.default_rng(0), 3, 4, 2)
    x[0, 1, 0], x[1, 2, 1], x[2, 3] = np.inf, -np.inf, np.nan
    inputs = {"x": x, "lengths": np.array([4, 4, 3])}
    model = build_model("cpu", lambda g, x, n: getattr(g, op)(x, 3, lengths=n)[0], inputs)
    assert_exports(model, tmp_path / "layer.onnx", inputs)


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
