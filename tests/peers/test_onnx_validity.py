"""What a file says is never dropped: invalid nodes, and values given for inputs with a default."""

import numpy as np
import onnx
import pytest
from onnx_support import (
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


def ones(*shape):
    return np.ones(shape, np.float32)


def one_node(op, x, *settings, outputs=1, opset=18, declared=None, **attributes):
    weights = {f"w{index}": value for index, value in enumerate(settings)}
    names = [f"y{index}" for index in range(outputs)]
    only = node(op, ["x", *weights], names, **attributes)
    return make_model([only], {"x": x}, weights, names, opset, {"x": declared})


def assert_peer_refuses(path, inputs):
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        run_in_peer(session_of(path), inputs)


IMAGE, FILTERS, INTEGERS = ones(1, 4, 6, 6), ones(2, 4, 3, 3), np.array([1, 2])
INVALID = [
    ("must add up", one_node("Split", ones(5), [2, 2], outputs=2)),
    ("must add up", one_node("Split", ones(3), outputs=2, split=[2, 2], opset=11)),
    ("negative size -1", one_node("Split", ones(4), [5, -1], outputs=2)),
    ("parts must be equal", one_node("Split", ones(5), outputs=2, opset=13)),
    ("'num_outputs' is 3", one_node("Split", ones(6), outputs=2, num_outputs=3)),
    (
        "must divide",
        one_node("GroupNormalization", IMAGE, ones(4), ones(4), num_groups=3, opset=21),
    ),
    ("two axes", one_node("Gemm", ones(2, 3), ones(2, 3, 4))),
    ("'C' of shape", one_node("Gemm", ones(1, 3), ones(3, 4), ones(2, 4))),
    ("not that of the weight", one_node("Conv", IMAGE, FILTERS, kernel_shape=[2, 2])),
    ("'strides' must have", one_node("Conv", IMAGE, FILTERS, strides=[2])),
    ("both", one_node("Conv", IMAGE, FILTERS, auto_pad="VALID", pads=[1, 1, 1, 1])),
    ("'kernel_shape' must have", one_node("MaxPool", IMAGE, kernel_shape=[2])),
    ("'kernel_shape' must have", one_node("AveragePool", IMAGE, kernel_shape=[2])),
    ("'w0' of shape", one_node("LayerNormalization", ones(1, 3), ones(2, 3))),
    ("'w0' of shape", one_node("RMSNormalization", ones(1, 3), ones(2, 3), opset=23)),
    ("needs bool", one_node("Xor", INTEGERS, INTEGERS)),
    ("needs bool", one_node("And", INTEGERS, INTEGERS)),
    ("axis 1 twice", one_node("Slice", ones(4, 4), [1, 1], [3, 3], [1, -1])),
    ("axis 0 twice", one_node("Unsqueeze", ones(4), [0, 0])),
    ("'k' of shape", one_node("Trilu", ones(2, 2), [0, 1])),
    ("'mode' is 'crd'", one_node("DepthToSpace", IMAGE, blocksize=2, mode="crd")),
    ("'approximate' is", one_node("Gelu", ones(2), approximate="sigmoid", opset=20)),
    ("too many: 'w1'", one_node("Add", ones(2), ones(2), ones(2))),
    ("too many: 'w0'", one_node("ReduceMean", ones(2, 2), [0], axes=[1], opset=13)),
]


@pytest.mark.parametrize(
    ("message", "model"), INVALID, ids=[model.graph.node[0].op_type for _, model in INVALID]
)
def test_an_invalid_node_is_refused_as_in_onnx_runtime(message, model, tmp_path):
    path, declared = saved(model, tmp_path), model.graph.input[0].type.tensor_type
    dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.elem_type)
    assert_peer_refuses(path, {"x": np.ones([dim.dim_value for dim in declared.shape.dim], dtype)})
    with pytest.raises(hr.FormatError, match=f"{model.graph.node[0].op_type} 'y0': .*{message}"):
        hr.load(path)


def test_what_is_ambiguous_is_refused(tmp_path):
    twice = one_node("Elu", ones(2), alpha=1.0)
    twice.graph.node[0].attribute.append(onnx.helper.make_attribute("alpha", 2.0))
    versionless = one_node("Softmax", ones(2, 2, 2))
    versionless.opset_import[0].domain = "com.example"
    constant = node("Constant", [], ["y"], value_int=1, value_float=2.0)
    for message, model in {
        "'alpha' twice": twice,
        "no opset": versionless,
        "more than one value": make_model([constant], {}),
        "axis 0 twice": one_node("Pad", ones(2, 2), [1, 0, 1, 0], np.float32(0), [0, 0]),
        "'w0' of shape": one_node("PRelu", ones(3), ones(2, 3)),
    }.items():
        with pytest.raises(hr.FormatError, match=message):
            hr.load(saved(model, tmp_path))


def test_the_highest_of_two_opsets_counts(tmp_path):
    x = normal(np.random.default_rng(0), 2, 3, 4)
    model = one_node("Softmax", x, opset=13)
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx", 11))
    y = run(hr.load(saved(model, tmp_path)), {"x": x})["y0"]
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(-1, keepdims=True), 1e-6)


def computed_split():
    """Into the first `width - 4` columns, and then as many as there are rows."""
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Gather", ["shape", "swap"], ["swapped"]),
        node("Sub", ["swapped", "less"], ["sizes"]),
        node("Split", ["x", "sizes"], ["a", "b"], axis=1),
    ]
    weights = {"swap": [1, 0], "less": [4, 0]}
    return make_model(nodes, {"x": ones(1, 1)}, weights, ["a", "b"], shapes={"x": ["n", "width"]})


DYNAMIC = {"outputs": 2, "axis": 1, "declared": ["n", "width"]}
GROUPS = {"num_groups": 2, "opset": 18, "declared": [1, "channels", 6]}


@pytest.mark.parametrize(
    ("model", "good", "bad", "message"),
    [
        (one_node("Split", ones(1, 4), [1, 3], **DYNAMIC), (2, 4), [(2, 6), (1, 3)], "add up"),
        (one_node("Split", ones(1, 4), opset=13, **DYNAMIC), (2, 6), [(2, 5)], "be equal"),
        (computed_split(), (4, 7), [(3, 7), (5, 7), (4, 3), (2, 3)], "add up"),
        (
            one_node("GroupNormalization", ones(1, 4, 6), ones(2), ones(2), **GROUPS),
            (1, 4, 6),
            [(1, 3, 6)],
            "must divide",
        ),
    ],
    ids=["sizes", "equal", "computed", "groups"],
)
def test_what_only_a_call_shows_refuses_that_call(model, good, bad, message, tmp_path):
    path, inputs = saved(model, tmp_path), {"x": normal(np.random.default_rng(0), *good)}
    is_split = model.graph.node[-1].op_type == "Split"  # The peer has dropped the other's form.
    imported = assert_imports(path, inputs) if is_split else hr.load(path)
    imported.save(tmp_path / "again.safetensors")
    for loaded in imported, hr.load(tmp_path / "again.safetensors"):
        loaded.run(inputs)
        for shape in bad:
            for output in loaded.outputs():
                with pytest.raises(hr.ShapeError, match=message):
                    loaded.run({"x": ones(*shape)}, [output.name])


# ---- Inputs with a default

X = {"x": np.float32([[1, 2]])}
DEFAULTS = {"scale": np.array(2, np.float32), "weight": np.float32([3, 4]), "axes": np.array([1])}


@pytest.fixture
def defaulted(tmp_path):
    nodes = [
        node("Mul", ["x", "scale"], ["scaled"]),
        node("Mul", ["scaled", "weight"], ["y"]),
        node("ReduceSum", ["y", "axes"], ["loss"]),
    ]
    return hr.load(saved(make_model(nodes, X | DEFAULTS, DEFAULTS, ["y", "loss"]), tmp_path))


def test_defaults_are_used_and_weights_among_them_are_parameters(defaulted):
    assert [value.name for value in defaulted.inputs()] == ["x"]
    assert defaulted.run(X | {"note": object(), 7: 7})["y"].tolist() == [[6, 16]]
    assert {name: g.tolist() for name, g in defaulted.gradients(X).items()} == {"weight": [2, 4]}
    defaulted.load_parameters({"weight": np.float32([1, 1])})
    assert defaulted.run(X)["y"].tolist() == [[2, 4]]


def included(model, inputs):
    graph = hr.Graph()
    graph.include(model, {name: graph.constant(x) for name, x in inputs.items()}, ["y"])


def fed(inputs):
    return hr.Feeder(hr.ArraySource({name: x.reshape(1, -1) for name, x in inputs.items()}), 1)


CALLS = {
    "run": lambda model, inputs: model.run(inputs),
    "batch": lambda model, inputs: model.run(next(iter(fed(inputs)))),
    "bind": lambda model, inputs: model.bind(inputs, {"y": ones(1, 2)}),
    "gradients": lambda model, inputs: model.gradients(inputs),
    "profile": lambda model, inputs: model.profile(inputs, repeats=1),
    "step": lambda model, inputs: hr.Trainer(model, hr.SGD(lr=1)).step(inputs),
    "fit": lambda model, inputs: hr.Trainer(model, hr.SGD(lr=1)).fit(fed(inputs)),
    "evaluate": lambda model, inputs: hr.Trainer(model, hr.SGD(lr=1)).evaluate(fed(inputs)),
    "include": included,
}


@pytest.mark.parametrize("call", CALLS)
def test_a_value_for_an_input_with_a_default_is_refused(call, defaulted):
    for name, value in DEFAULTS.items():
        advice = "load_parameters" if name == "weight" else "remove its initializer"
        with pytest.raises(hr.InvalidArgumentError, match=f"'{name}' cannot be given.*{advice}"):
            CALLS[call](defaulted, X | {name: value})
    assert defaulted.parameters()["weight"].tolist() == [3, 4]
    CALLS[call](defaulted, X)


@pytest.mark.parametrize("outputs", [None, ["y"]])
def test_a_saved_model_still_refuses_it(outputs, defaulted, tmp_path):
    defaulted.save(tmp_path / "m.safetensors", outputs)
    with pytest.raises(hr.InvalidArgumentError, match="'scale' cannot be given"):
        hr.load(tmp_path / "m.safetensors").run(X | {"scale": 3.0})
