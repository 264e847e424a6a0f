"""What the node tests leave out: older opsets, recurrent options, external data and refusals."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_support import (
    assert_exports,
    assert_imports,
    assert_same,
    make_model,
    node,
    normal,
    run,
    saved,
)

import headrace as hr

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def recurrent_weights(rng, op, directions):
    rows = 5 * GATES[op]
    shapes = {"W": (rows, 3), "R": (rows, 5), "B": (2 * rows,)}
    return {name: normal(rng, directions, *shape, scale=0.4) for name, shape in shapes.items()}


@pytest.mark.parametrize("lengths", [False, True])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("op", "attributes"),
    [("LSTM", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("RNN", {})],
)
def test_recurrent_options(op, attributes, direction, lengths, rng, tmp_path):
    directions = 1 + (direction == "bidirectional")
    states = ["h", "c"][: 1 + (op == "LSTM")]
    inputs = {"x": normal(rng, 6, 4, 3)} | {f"{s}0": normal(rng, directions, 4, 5) for s in states}
    inputs |= {"lengths": np.int32([3, 1, 6, 4])} if lengths else {}
    reads = ["x", "W", "R", "B", "lengths" if lengths else "", *(f"{s}0" for s in states)]
    weights, outputs = recurrent_weights(rng, op, directions), ["y", *states]

    def file_of(given, **layout):
        layer = node(op, reads, outputs, hidden_size=5, direction=direction, **attributes, **layout)
        return saved(make_model([layer], given, weights, outputs), tmp_path)

    expected = run(assert_imports(file_of(inputs), inputs), inputs)

    # ONNX Runtime does not take the other layout, which is defined as these transposes.
    swapped = {name: x.swapaxes(0, 1).copy() if x.ndim == 3 else x for name, x in inputs.items()}
    expected = {name: np.moveaxis(y, -2, 0) for name, y in expected.items()}
    assert_same(run(hr.load(file_of(swapped, layout=1)), swapped), expected)


@pytest.mark.parametrize("declared", [3, "steps"])
@pytest.mark.parametrize("start", [-(2**63), -4, -3, -2, -1, 5])
@pytest.mark.parametrize("end", [-(2**63), -3, 0])
def test_a_backward_slice_starts_within_the_axis(declared, start, end, rng, tmp_path):
    inputs = {"x": normal(rng, 2, 3)}
    lists = {"starts": [start], "ends": [end], "axes": [-1], "steps": [-1]}
    nodes = [node("Slice", ["x", *lists], ["y"])]
    path = saved(make_model(nodes, inputs, lists, shapes={"x": (2, declared)}), tmp_path)
    assert_exports(assert_imports(path, inputs), tmp_path / "again.onnx", inputs)


@pytest.mark.parametrize("expanded", [False, True])
@pytest.mark.parametrize("op", GATES)
def test_an_initial_state_is_trained_even_from_zero(op, expanded, rng, tmp_path):
    states = ["h0", "c0"][: 1 + (op == "LSTM")]
    inputs = {"x": normal(rng, 4, 2, 3)}
    weights = recurrent_weights(rng, op, 1) | {"shape": np.array([1, 2, 5])}
    nodes = [
        *(node("Expand", [s, "shape"], [f"all_{s}"]) for s in states if expanded),
        node(op, ["x", "W", "R", "B", "", *(f"all_{s}" if expanded else s for s in states)], ["y"]),
        node("ReduceSumSquare", ["y"], ["loss"], keepdims=0),
    ]

    def trained(start):
        first = {s: np.full((1, 2 - expanded, 5), start, np.float32) for s in states}
        model = hr.load(saved(make_model(nodes, inputs, weights | first, ["loss"]), tmp_path))
        hr.Trainer(model, hr.SGD(lr=0.1)).step(inputs)
        return {name: value.numpy() for name, value in model.parameters().items()}

    from_zero = trained(0)
    assert_same(from_zero, trained(1e-20))
    assert all(np.abs(from_zero[state]).max() > 1e-3 for state in states)


def test_bounds_are_trained_even_from_those_of_relu6(tmp_path):
    nodes = [
        node("Split", ["bounds"], ["first", "second"], num_outputs=2),
        node("Squeeze", ["first"], ["low"]),
        node("Squeeze", ["second"], ["high"]),
        node("Clip", ["x", "low", "high"], ["y"]),
        node("ReduceSum", ["y"], ["loss"], keepdims=0),
    ]
    inputs = {"x": np.float32([-1, 3, 7, 8])}
    model = make_model(nodes, inputs, {"bounds": np.float32([0, 6])}, ["loss"])
    assert hr.load(saved(model, tmp_path)).gradients(inputs)["bounds"].tolist() == [1, 2]


def test_recurrent_weights_that_are_inputs_can_be_exported_again(rng, tmp_path):
    inputs = {"x": normal(rng, 2, 2, 3)} | recurrent_weights(rng, "LSTM", 2)
    layer = node("LSTM", list(inputs), ["y"], hidden_size=5, direction="bidirectional")
    model = assert_imports(saved(make_model([layer], inputs), tmp_path), inputs)
    assert_exports(model, tmp_path / "again.onnx", inputs)


@pytest.mark.parametrize(
    ("opset", "op", "attributes"),
    [
        (7, "Softmax", {}),
        (11, "LogSoftmax", {"axis": -2}),
        (11, "Hardmax", {"axis": 2}),
        (7, "Clip", {"min": -0.5}),
        (7, "Clip", {"min": 0.0, "max": 6.0}),
        (9, "Slice", {"starts": [1, -3], "ends": [1000, -1], "axes": [1, 3]}),
        (7, "Pad", {"pads": [0, 1, 0, 2, 0, 0, -1, 1], "value": 1.5}),
        (7, "Pad", {"pads": [0, 0, 1, 2, 0, 0, 2, 1], "mode": "edge"}),
        (7, "Unsqueeze", {"axes": [5, 0]}),
        (11, "Squeeze", {"axes": [-3]}),
        (7, "ReduceSum", {"axes": [1, 3], "keepdims": 0}),
        (13, "ReduceMean", {"axes": [-1, -2]}),
        (7, "Dropout", {"ratio": 0.3}),
        (7, "Flatten", {"axis": 4}),
        (7, "AveragePool", {"kernel_shape": [3, 3], "pads": [0, 0, 1, 1], "strides": [2, 2]}),
    ],
)
def test_the_forms_of_older_opsets(opset, op, attributes, rng, tmp_path):
    examples = [{"x": normal(rng, batch, 1 if op == "Squeeze" else 3, 4, 5)} for batch in (2, 1)]
    shapes = {"x": [None, *examples[0]["x"].shape[1:]]}
    model = make_model(
        [node(op, ["x"], ["y"], **attributes)], examples[0], opset=opset, shapes=shapes
    )
    assert assert_imports(saved(model, tmp_path), *examples).inputs()[0].shape[0] == "x_0"


def test_an_even_response_norm_leans_as_onnx_defines(rng, tmp_path):
    x = normal(rng, 2, 6, 2, 2)
    model = make_model([node("LRN", ["x"], ["y"], size=4, alpha=2.0)], {"x": x})
    sums = np.stack([(x[:, max(c - 1, 0) : c + 3] ** 2).sum(1) for c in range(6)], 1)
    assert_same(run(hr.load(saved(model, tmp_path)), {"x": x}), {"y": x / (1 + sums / 2) ** 0.75})


def test_a_model_in_the_manner_of_cntk(rng, tmp_path):
    """Opset 7, float_data, weights listed as inputs, auto_pad, and a weight that is reshaped."""
    nodes = [
        node(
            "Conv",
            ["x", "filters"],
            ["a"],
            "Convolution28",
            auto_pad="SAME_UPPER",
            kernel_shape=[5, 5],
        ),
        node("Add", ["a", "shift"], ["b"]),
        node("BatchNormalization", ["b", "scale", "scale", "scale", "scale"], ["c"], spatial=0),
        node("MaxPool", ["c"], ["d"], auto_pad="NOTSET", kernel_shape=[2, 2], strides=[2, 2]),
        node("Reshape", ["d", "row"], ["e"]),
        node("Reshape", ["times", "matrix"], ["f"]),
        node("MatMul", ["e", "f"], ["g"]),
        node("Unsqueeze", ["g"], ["h"], axes=[0]),
        node(
            "LSTM",
            ["h", "W", "R", "B", "", "h0", "h0"],
            ["y"],
            hidden_size=5,
            activations=["Sigmoid", "Tanh", "Tanh"],
        ),
    ]
    shapes = {"filters": (4, 1, 5, 5), "shift": (4, 1, 1), "times": (4, 3, 3, 3), "h0": (1, 1, 5)}
    weights = {name: normal(rng, *shape, scale=0.1) for name, shape in shapes.items()}
    weights |= recurrent_weights(rng, "LSTM", 1) | {"scale": 1 + rng.random((4, 6, 6), np.float32)}
    weights |= {"row": np.array([1, 36]), "matrix": np.array([36, 3])}
    inputs = {"x": normal(rng, 1, 1, 6, 6)}
    model = make_model(nodes, inputs | weights, opset=7)
    model.ir_version = 3
    for name, x in weights.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.initializer.append(onnx.helper.make_tensor(name, element, x.shape, x.flatten()))
    loaded = assert_imports(saved(model, tmp_path), inputs)
    assert [value.name for value in loaded.inputs()] == ["x"]
    assert {"filters", "shift", "times", "y.weight_hh_l0"} <= set(loaded.parameters())
    assert loaded.nodes()[0].name == "Convolution28"


def test_pads_and_splits_that_depend_on_the_call(rng, tmp_path):
    nodes = [
        node("Shape", ["x"], ["length"], start=1),
        node("Neg", ["length"], ["minus"]),
        node("Mod", ["minus", "four"], ["missing"]),
        node("Concat", ["zeros", "missing"], ["pads"], axis=0),
        node("Pad", ["x", "pads"], ["padded"], mode="reflect"),
        node("Split", ["padded"], ["left", "right"], axis=1, num_outputs=2),
        node("Sub", ["left", "right"], ["y"]),
    ]
    examples = [{"x": normal(rng, 2, length)} for length in (5, 8, 11)]
    weights = {"four": np.array([4]), "zeros": np.zeros(3, np.int64)}
    assert_imports(
        saved(make_model(nodes, examples[0], weights, shapes={"x": [2, "n"]}), tmp_path), *examples
    )


def test_constants_are_folded_and_scalars_are_not_trained(rng, tmp_path):
    nodes = [
        node("Constant", [], ["table"], value=numpy_helper.from_array(normal(rng, 3, 4))),
        node("Transpose", ["table"], ["turned"]),
        node("Exp", ["turned"], ["offset"]),
        node("Mul", ["x", "half"], ["scaled"], "scale"),
        node("Add", ["scaled", "offset"], ["y"], "shift"),
    ]
    inputs = {"x": normal(rng, 4, 3)}
    model = assert_imports(
        saved(make_model(nodes, inputs, {"half": np.float32(0.5)}), tmp_path), inputs
    )
    assert [layer.name for layer in model.nodes()] == ["scale", "shift"]
    assert not model.parameters()


def test_one_error_lists_all_that_is_missing(rng, tmp_path):
    nodes = [
        node("Add", ["wide", "wide"], ["a"], "sum"),
        node("Det", ["x"], ["b"], "first"),
        node("Det", ["b"], ["c"]),
        node("Relu", ["c"], ["d"], "clamp", ceiling=6),
        node("LSTM", ["d", "d", "d"], ["e"], "memory", activations=["Mish"], proj_size=1),
        node("Conv", ["e", "e"], ["f"], "volume", kernel_shape=[3, 3, 3, 3]),
        node("Gelu", ["f"], ["g"], "vendor\x1b", domain="com.example"),
        node("Squeeze", ["x", "shape"], ["h"], "view"),
        node("Mul", ["g", "half"], ["y"]),
    ]
    inputs = {"x": normal(rng, 2, 2), "wide": np.zeros(2), "shape": np.array([4])}
    with pytest.raises(hr.FormatError, match="model.onnx") as caught:
        hr.load(saved(make_model(nodes, inputs, {"half": np.complex64(1)}), tmp_path))
    assert str(caught.value).splitlines()[1:] == [
        "  Add with inputs of float64, in 'sum'",
        "  Conv with 4 spatial axes, in 'volume'",
        "  LSTM with the activation 'Mish', in 'memory'",
        "  LSTM with the attribute 'proj_size', in 'memory'",
        "  Relu with the attribute 'ceiling', in 'clamp'",
        "  Squeeze with 'axes' that is not constant, in 'view'",
        "  the element type complex64, in 'half'",
        "  the op 'Det', in 'first' and 1 more",
        "  the op 'com.example.Gelu', in 'vendor\\x1b'",
    ]


def product(rng, **settings):
    inputs = {"x": normal(rng, 2, 300)}
    nodes = [node("Gemm", ["x", "w", "b"], ["y"], "layer")]
    return make_model(
        nodes, inputs, {"w": normal(rng, 300, 7), "b": normal(rng, 7)}, **settings
    ), inputs


@pytest.mark.parametrize(("opset", "phrase"), [(6, "is older"), (30, "is newer")])
def test_other_opsets_are_refused(opset, phrase, rng, tmp_path):
    with pytest.raises(hr.FormatError, match=f"{opset}, {phrase} .* 7 to 29"):
        hr.load(saved(product(rng, opset=opset)[0], tmp_path))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (
            lambda g: g.initializer[0].dims.append(1 << 40),
            "'w' of shape .* needs .* bytes, but has 8400",
        ),
        (lambda g: g.initializer[0].dims.extend([-1, -1]), "'w': .* negative extent"),
        (lambda g: g.initializer[0].dims.reverse(), "Gemm 'layer': .*shape"),
        (lambda g: g.initializer.pop(0), "'w' is read before it is made"),
        (lambda g: g.node.append(g.node[0]), "two values are named 'y'"),
        (
            lambda g: g.node[0].attribute.append(onnx.helper.make_attribute("alpha", 2)),
            "'alpha' has the wrong type",
        ),
        (lambda g: g.node[0].ClearField("input"), "input 0 is missing"),
    ],
)
def test_an_invalid_model_is_refused(spoil, message, rng, tmp_path):
    model, _ = product(rng)
    spoil(model.graph)
    with pytest.raises(hr.FormatError, match=message):
        hr.load(saved(model, tmp_path))


def test_a_small_file_cannot_ask_for_huge_constants(tmp_path):
    model = make_model(
        [node("ConstantOfShape", ["shape"], ["y"])], {}, {"shape": np.array([1 << 20, 1 << 10])}
    )
    with pytest.raises(hr.FormatError, match="computing its constants .* limit"):
        hr.load(saved(model, tmp_path))


def test_constants_past_the_limit_are_refused_before_any_is_computed(tmp_path):
    """The first output would fail in another way if it were computed."""
    nodes = [
        node("Constant", [], ["table"], value_floats=[1.0]),
        node("Gather", ["table", "indices"], ["first"]),
    ]
    nodes += [node("ConstantOfShape", ["shape"], [f"y{i}"]) for i in range(3)]
    weights = {"indices": np.array([5]), "shape": np.array([3 << 26])}
    model = make_model(nodes, {}, weights, outputs=["first", "y0", "y1", "y2"])
    with pytest.raises(hr.FormatError, match="more than 2 GiB .* limit"):
        hr.load(saved(model, tmp_path))


def test_a_long_chain_takes_no_stack_and_a_longer_one_is_refused(tmp_path):
    def chain(length):
        nodes = [node("Neg", [f"v{i}"], [f"v{i + 1}"]) for i in range(length)]
        first = node("Constant", [], ["v0"], value_float=2.0)
        return saved(make_model([first, *nodes], {}, outputs=[f"v{length}"]), tmp_path)

    assert run(hr.load(chain(20_001)), {}) == {"v20001": -2}
    model = make_model([node("Sum", ["x"] * 270_000, ["y"])], {"x": np.float32([1])})
    with pytest.raises(hr.FormatError, match="more than 262144 values"):
        hr.load(saved(model, tmp_path))


# ---- External data


@pytest.fixture
def external(rng, tmp_path):
    """A model whose weights lie in a file beside it, and an example."""
    model, inputs = product(rng)
    (tmp_path / "model").mkdir()
    path = tmp_path / "model" / "m.onnx"
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path, inputs


def relocate(path, location):
    model = onnx.load(path, load_external_data=False)
    for tensor in model.graph.initializer:
        next(entry for entry in tensor.external_data if entry.key == "location").value = location
    path.write_bytes(model.SerializeToString())


def test_external_data_is_read(external, monkeypatch):
    path, inputs = external
    expected = run(assert_imports(path, inputs), inputs)
    (path.parent / "données").mkdir()
    (path.parent / "weights.bin").rename(path.parent / "données" / "w..bin")
    relocate(path, "./données/w..bin")
    monkeypatch.chdir(path.parent)
    assert_same(run(hr.load(path.name), inputs), expected, 0)


def test_a_download_cache_s_links_are_followed(external, tmp_path):
    path, inputs = external
    (tmp_path / "snapshot").mkdir()
    for name in "m.onnx", "weights.bin":
        (tmp_path / "snapshot" / name).symlink_to(path.parent / name)
    assert_same(
        run(hr.load(tmp_path / "snapshot" / "m.onnx"), inputs), run(hr.load(path), inputs), 0
    )


def in_hub_cache(path, cache, shared, subfolder=""):
    """Lays the files out as huggingface_hub does, with those in `shared` in the common store."""
    repository = cache / "models--someone--model"
    snapshot = repository / "snapshots" / ("c" * 40) / subfolder
    for name, digest in ("m.onnx", "1a" * 32), ("weights.bin", "2b" * 32):
        own = repository / "blobs" / digest[::-1]
        stored = cache / "blobs" / digest[:2] / digest if name in shared else own
        for folder in stored.parent, own.parent, snapshot:
            folder.mkdir(parents=True, exist_ok=True)
        stored.write_bytes((path.parent / name).read_bytes())
        if stored != own:
            own.symlink_to(os.path.relpath(stored, own.parent))
        (snapshot / name).symlink_to(os.path.relpath(own, snapshot))
    return snapshot / "m.onnx"


@pytest.mark.parametrize("subfolder", ["", "onnx", "snapshots/1"])
@pytest.mark.parametrize("shared", [[], ["m.onnx"], ["weights.bin"], ["m.onnx", "weights.bin"]])
def test_the_hugging_face_cache_is_read(shared, subfolder, external, tmp_path):
    path, inputs = external
    cached = in_hub_cache(path, tmp_path / "snapshots" / "hub", shared, subfolder)
    assert_same(run(hr.load(cached), inputs), run(hr.load(path), inputs), 0)


@pytest.mark.parametrize(
    "target",
    [
        "hub/token",
        "hub/blobs/2b/notes",
        "hub/blobs/ff/" + "2b" * 32,
        "hub/models--someone--other/blobs/" + "2b" * 32,
        "elsewhere/blobs/2b/" + "2b" * 32,
    ],
)
def test_a_link_in_the_cache_leads_only_to_a_blob(target, external, tmp_path):
    cached = in_hub_cache(external[0], tmp_path / "hub", ["m.onnx", "weights.bin"])
    blob, outside = cached.with_name("weights.bin").resolve(), tmp_path / target
    outside.parent.mkdir(parents=True, exist_ok=True)
    blob.rename(outside)
    blob.symlink_to(outside)
    with pytest.raises(hr.FormatError, match="is not inside the model's folder"):
        hr.load(cached)


@pytest.mark.parametrize(
    "location",
    ["../model2/w.bin", "a/../../model2/w.bin", "..\\w.bin", "C:w.bin", "{}", "link", ""],
)
def test_external_data_outside_the_folder_is_refused(location, external, tmp_path):
    path, _ = external
    (tmp_path / "model2").mkdir()
    outside = (path.parent / "weights.bin").rename(tmp_path / "model2" / "w.bin")
    (path.parent / "link").symlink_to(outside)
    relocate(path, location.format(outside))
    with pytest.raises(hr.FormatError, match="is not inside the model's folder"):
        hr.load(path)


def test_external_data_that_is_short_or_missing_is_named(external):
    path, _ = external
    data = path.parent / "weights.bin"
    data.write_bytes(data.read_bytes()[:-1])
    with pytest.raises(hr.FormatError, match="'weights.bin' is truncated: the tensor 'b'"):
        hr.load(path)
    data.write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 8428\n")
    with pytest.raises(hr.FormatError, match="Git LFS pointer"):
        hr.load(path)
    data.unlink()
    with pytest.raises(FileNotFoundError, match="external data.*weights.bin"):
        hr.load(path)


GROWTH = """
import re, sys, headrace as hr
def kilobytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
before = kilobytes("VmRSS")
model = hr.load(sys.argv[1])
print((kilobytes("VmHWM") - before) * 1024)
"""


@pytest.mark.parametrize(("op", "most"), [("Gemm", 1.2), ("LSTM", 2)])
def test_loading_takes_at_most_twice_the_weights(op, most, tmp_path):
    shapes = {"Gemm": {"w": (1024, 16384)}, "LSTM": {"w": (2, 4096, 1024), "r": (2, 4096, 1024)}}[
        op
    ]
    weights = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
    attributes = {"hidden_size": 1024, "direction": "bidirectional"} if op == "LSTM" else {}
    x = np.ones((1, 1, 1024) if op == "LSTM" else (1, 1024), np.float32)
    path = saved(
        make_model([node(op, ["x", *weights], ["y"], **attributes)], {"x": x}, weights), tmp_path
    )
    growth = int(subprocess.check_output([sys.executable, "-c", GROWTH, path]))
    assert 0.9 < growth / sum(w.nbytes for w in weights.values()) <= most
