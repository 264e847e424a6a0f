"""`Model.quantize`: which weights it takes, and what the new model can and cannot do."""

import copy
import gc
import json
from pathlib import Path

import numpy as np
import pytest
from file_support import edit_graph, split
from python_support import classifier, new_feeder, samples, weights

import headrace as hr
from headrace.cli import main

PRECISIONS = ("int8", "float16", "bfloat16")
ERRORS = {"int8": 0.03, "float16": 0.002, "bfloat16": 0.015}
TOKENS = {"tokens": np.random.default_rng(0).integers(0, 300, (2, 9))}
each_precision = pytest.mark.parametrize("precision", PRECISIONS)


def language_model(device="cpu", width=64):
    """Its output layer is tied to its embedding."""
    g = hr.Graph()
    x = g.embedding(g.input("tokens", ("batch", "steps"), "int64"), 300, width, name="words")
    x = g.lstm(x, width, 2, name="lstm")[0]
    with g.scope("block"):
        x = g.layer_norm(x + g.dense(g.dense(x, 3 * width, "gelu", name="up"), width, name="down"))
    g.output("logits", g.matmul(x, g.transpose(g.parameter("words.weight")), name="head"))
    return hr.Model(g, device)


def results(model, inputs=TOKENS):
    return {name: value.numpy().tobytes() for name, value in model.run(inputs).items()}


def distance(a, b):
    a, b = a.numpy().astype(np.float64), b.numpy().astype(np.float64)
    return np.linalg.norm(a - b) / np.linalg.norm(b)


def precisions(model, inputs=TOKENS):
    """Of the layers that have weights."""
    layers = model.profile(inputs, repeats=1).layers
    return {row.name: row.precision for row in layers if row.parameters and "norm" not in row.name}


def in_use():
    gc.collect()
    return hr.memory_stats().bytes_in_use


@each_precision
def test_it_gives_a_new_model_that_is_close_to_the_original(precision):
    model = language_model()
    before = weights(model)
    small = model.quantize(precision)
    assert weights(model) == before
    assert (
        0 < distance(small.run(TOKENS)["logits"], model.run(TOKENS)["logits"]) < ERRORS[precision]
    )
    names = "words", "lstm", "block.up", "block.down", "head"
    assert precisions(small) == dict.fromkeys(names, precision)
    assert set(precisions(model).values()) == {"float32"}
    assert f"quantized='{precision}'" in repr(small)
    changed = {name for name, values in weights(small).items() if values != before[name]}
    assert changed == {name for name, value in model.parameters().items() if len(value.shape) == 2}


def test_the_reports_of_a_profile_have_the_precision():
    profile = language_model().quantize().profile(TOKENS, repeats=1)
    assert all("int8" in profile.render(form) for form in ("table", "csv", "html"))
    assert json.loads(profile.render("json"))["layers"][0]["precision"] == "int8"
    assert "precision" not in language_model().profile(TOKENS, repeats=1).render()


@pytest.mark.parametrize(
    ("exclude", "left"),
    [
        (["block.up"], {"block.up"}),
        ("block.*", {"block.up", "block.down"}),
        (["lstm.weight_*", "block.down.weight"], {"lstm", "block.down"}),
        (["head"], {"head", "words"}),
    ],
)
def test_layers_are_left_out_by_name(exclude, left):
    found = precisions(language_model().quantize(exclude=exclude))
    assert {name for name, precision in found.items() if precision == "float32"} == left


def test_one_of_a_recurrent_layers_matrices_may_be_left_out():
    model = language_model()
    small = model.quantize(exclude=["*weight_ih*"])
    assert weights(small)["lstm.weight_ih_l0"] == weights(model)["lstm.weight_ih_l0"]
    assert distance(small.run(TOKENS)["logits"], model.run(TOKENS)["logits"]) < ERRORS["int8"]


def convolutions():
    g = hr.Graph()
    x = g.conv2d(g.input("x", ("batch", 3, 6, 6)), 128, 3, padding=1, name="first")
    x = g.conv2d(x, 128, 3, padding=1, name="winograd")
    x = g.conv2d(x, 128, 3, padding=1, groups=128, name="depthwise")
    x = g.relu(g.batch_norm(g.conv2d(x, 128, 1, name="pointwise"), name="norm") + x)
    x = g.conv2d(x, 64, 3, stride=2, name="strided")
    g.output("y", g.conv_transpose2d(x, 4, 2, name="transposed"))
    model, rng = hr.Model(g), np.random.default_rng(0)
    norm = {name: rng.uniform(0.5, 2, 128) for name in model.parameters() if "norm" in name}
    model.load_parameters(norm, strict=False)
    return model, {"x": rng.standard_normal((2, 3, 6, 6), np.float32)}


@pytest.mark.parametrize(
    ("precision", "gaining"), [("int8", {"pointwise", "strided"}), ("float16", {"pointwise"})]
)
def test_only_the_convolutions_that_gain_leave_float32(precision, gaining):
    model, images = convolutions()
    small = model.quantize(precision)
    assert {name for name, own in precisions(small, images).items() if own == precision} == gaining
    assert distance(small.run(images)["y"], model.run(images)["y"]) < ERRORS[precision]
    kept = weights(small)["winograd.weight"] == weights(model)["winograd.weight"]
    assert kept == (precision == "int8")
    for form in "safetensors", "onnx":
        loaded = hr.load(small.to_bytes(form))
        assert weights(loaded) == weights(small)
        assert results(loaded, images) == results(small, images)


def test_a_wide_3x3_layer_leaves_winograd_only_for_a_dot_product_instruction():
    g = hr.Graph()
    g.output("y", g.conv2d(g.input("x", (1, 256, 8, 8)), 256, 3, padding=1))
    g.output("z", g.dense(g.input("row", (1, 4)), 4))
    inputs = {"x": np.ones((1, 256, 8, 8), np.float32), "row": np.ones((1, 4), np.float32)}
    conv, dense = hr.Model(g).quantize().profile(inputs, repeats=1).layers
    has_it = dense.algorithm.endswith(("vnni", "dotprod"))
    assert conv.precision == ("int8" if has_it else "float32")


@each_precision
def test_weights_that_something_else_reads_still_work(precision):
    g = hr.Graph()
    w = g.parameter("w", (8, 8))
    flipped = g.transpose(g.parameter("v", (8, 8)), name="flipped")
    g.output("y", g.input("x", (1, 8)) @ w @ flipped + g.sum(w))
    model, x = hr.Model(g), {"x": np.ones((1, 8), np.float32)}
    small = model.quantize(precision)
    assert (weights(small)["w"] == weights(model)["w"]) == (precision == "int8")
    found = small.run(x, ["y", "flipped"])
    assert distance(found["y"], model.run(x)["y"]) < ERRORS[precision]
    np.testing.assert_array_equal(found["flipped"].numpy(), small.parameters()["v"].numpy().T)


@pytest.mark.parametrize(("precision", "share"), [("int8", 0.27), ("float16", 0.51)])
def test_files_and_memory_shrink(precision, share):
    model = language_model(width=256)
    size = sum(map(len, weights(model).values()))
    small = model.quantize(precision)
    for form in "safetensors", "onnx":
        contents = small.to_bytes(form)
        assert len(contents) < share * len(model.to_bytes(form))
        gc.collect()
        hr.empty_cache()  # A request may otherwise get a larger block that was cached.
        before = in_use()
        loaded = hr.load(contents)
        results(loaded)
        # The allocator rounds each block up to its class of sizes.
        assert in_use() - before < 1.25 * share * size
        del loaded


@each_precision
@pytest.mark.parametrize("form", ["safetensors", "onnx"])
def test_a_saved_model_comes_back_to_the_bit(precision, form, tmp_path):
    small = language_model().quantize(precision)
    small.save(path := tmp_path / f"model.{form}")
    loaded = hr.load(path)
    assert weights(loaded) == weights(small)
    assert results(loaded) == results(small) == results(copy.deepcopy(loaded))
    assert set(precisions(loaded).values()) == {precision}
    restored = language_model()
    restored.load_parameters(path)
    assert weights(restored) == weights(small)


def test_the_file_has_ordinary_tensors_and_the_next_version(tmp_path):
    small = language_model().quantize()
    small.save(path := tmp_path / "model.safetensors")
    header, _ = split(path)
    assert header["__metadata__"]["headrace.version"] == "2"
    assert (header["words.weight"]["dtype"], header["words.weight"]["shape"]) == ("I8", [300, 64])
    tensors = hr.read_safetensors(path)
    codes, scales = tensors["words.weight"].numpy(), tensors["__constant__.1.scales"].numpy()
    np.testing.assert_array_equal(np.float32(codes) * scales, small.parameters()["words.weight"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"encoding": "int3"}, "no encoding 'int3'"),
        ({"encoding": "float16"}, "not F16"),
        ({"shape": [300, 65]}, "does not take"),
        ({"shape": [0, 64]}, "cannot have the shape"),
        ({"shape": [-300, -64]}, "negative"),
        ({"block": [0, 64]}, "do not fit"),
        ({"block": [1, 8]}, r"of shape \(300, 8\)"),
        ({"block": [1]}, "two extents"),
    ],
)
def test_a_file_that_misdescribes_its_weights_is_refused(change, message, tmp_path):
    language_model().quantize().save(path := tmp_path / "model.safetensors")
    edit_graph(path, lambda graph: graph["entries"][1]["quantized"].update(change))
    with pytest.raises(hr.FormatError, match=message):
        hr.load(path)


@each_precision
def test_a_gpu_widens_the_weights(device, precision):
    small = language_model(device).quantize(precision)
    assert small.device == language_model(device).device
    on_cpu = language_model().quantize(precision)
    assert small.to_bytes() == on_cpu.to_bytes()
    widened = language_model(device)
    widened.load_parameters(on_cpu.parameters())
    expected = results(on_cpu if device == "cpu" else widened)
    assert results(small) == results(hr.load(on_cpu.to_bytes(), device)) == expected


def test_training_is_refused_with_the_reason(device):
    small = hr.Model(classifier(), device).quantize()
    for attempt in (
        lambda: hr.Trainer(small, hr.SGD(lr=0.1)),
        lambda: small.gradients(samples(4)),
        lambda: small.profile(samples(4), backward=True),
    ):
        with pytest.raises(hr.StateError, match=r"'hidden.weight' is int8.*Train the float32"):
            attempt()
    assert small.evaluate(new_feeder(device=device))["loss"] > 0
    assert small.find_non_finite(samples(4)) is None
    assert small.find_non_finite(samples(4) | {"x": np.full((4, 6), np.nan)}).name == "x"


def test_only_the_float32_parameters_can_be_replaced():
    model = hr.Model(classifier())
    small = model.quantize()
    before = weights(small)
    with pytest.raises(hr.StateError, match=r"'hidden.weight' is quantized"):
        small.load_parameters({name: 0 * w.numpy() for name, w in model.parameters().items()})
    assert weights(small) == before
    small.load_parameters({"head.bias": np.float32([9, 0, 0])}, strict=False)
    assert (small.run(samples(4))["logits"].numpy().argmax(1) == 0).all()


def test_it_can_be_included_and_quantized_again():
    model = language_model()
    small = model.quantize()
    g = hr.Graph()
    tokens = g.input("tokens", ("batch", "steps"), "int64")
    g.output("logits", g.include(small, {"tokens": tokens}, prefix="inner.")["logits"])
    assert results(hr.Model(g)) == results(small)
    assert set(precisions(model.quantize("float16").quantize("int8")).values()) == {"int8"}
    with pytest.raises(hr.OutOfRangeError, match="token 300"):
        small.run({"tokens": np.array([[300]])})


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"precision": "int4"}, hr.InvalidArgumentError, "'int8', 'float16' or 'bfloat16'"),
        ({"precision": 8}, hr.ArgumentTypeError, "precision"),
        ({"exclude": ["haed"]}, hr.UnknownNameError, "haed"),
        ({"precision": "float16", "reduce_range": True}, hr.InvalidArgumentError, "only for"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        hr.Model(classifier()).quantize(**arguments)


@pytest.mark.parametrize(
    ("value", "precision", "message"),
    [
        (np.nan, "int8", "holds nan"),
        (-np.inf, "bfloat16", "holds -inf"),
        (65520, "float16", "bfloat16 ones can"),
    ],
)
def test_a_weight_that_does_not_fit_is_named(value, precision, message):
    model = hr.Model(classifier())
    model.load_parameters({"head.weight": np.full((3, 16), value, np.float32)}, strict=False)
    with pytest.raises(hr.InvalidArgumentError, match=f"'head.weight'.*{message}"):
        model.quantize(precision)
    assert "quantized" in repr(model.quantize(precision, exclude=["head"]))


@each_precision
def test_the_report_has_each_layers_own_and_total_error(device, precision):
    model = language_model(device)
    report = model.quantization_report(TOKENS, precision)
    assert [row.name for row in report.layers] == [
        "words",
        "lstm",
        "block.up",
        "block.down",
        "head",
    ]
    names = [row.name for row in report.layers]
    exact, found = model.run(TOKENS, names), model.quantize(precision).run(TOKENS, names)
    for row in report.layers:
        assert row.precision == precision
        assert row.total_error == pytest.approx(distance(found[row.name], exact[row.name]))
    alone = model.quantize(precision, exclude=["words", "lstm", "block.up"])
    own = distance(alone.run(TOKENS, ["block.down"])["block.down"], exact["block.down"])
    assert report.layers[3].error == pytest.approx(own)
    assert report.outputs == {"logits": pytest.approx(report.layers[-1].total_error)}
    assert f"{100 * own:.3f}%" in str(report)


def test_the_report_needs_only_the_inputs_of_some_output():
    model = hr.Model(classifier())
    report = model.quantization_report({"x": samples(8)["x"]}, exclude=["head"])
    assert ([row.name for row in report.layers], list(report.outputs)) == (["hidden"], ["logits"])
    with pytest.raises(hr.UnknownNameError, match="'x' is missing"):
        model.quantization_report({})


@each_precision
@pytest.mark.parametrize("sizes", [(32, 16, 21), (20, 28, 21)])
def test_a_matrix_that_is_split_at_whole_panels_is_quantized(precision, sizes):
    g = hr.Graph()
    x = g.input("x", (2, 24))
    parts = g.split(g.cast(g.parameter("w", (69, 24)), "float32"), sizes)
    g.output("y", g.concat([g.linear(x, part, name=f"part{i}") for i, part in enumerate(parts)], 1))
    g.output("whole", g.linear(x, g.parameter("w"), name="all"))
    model, x = hr.Model(g), {"x": np.random.default_rng(0).standard_normal((2, 24), np.float32)}
    small, aligned = model.quantize(precision), sizes[0] == 32
    found = small.run(x)
    np.testing.assert_allclose(found["y"], found["whole"], 1e-5, 1e-6)
    layers = {row.name: row.precision for row in small.profile(x, repeats=1).layers}
    assert layers["part2"] == (precision if aligned else "float32")
    if aligned:
        rows = model.quantization_report(x, precision).layers
        assert [row.name for row in rows] == ["part0", "part1", "part2", "all"]
        assert all(0 < row.error == row.total_error for row in rows)


def test_a_layer_in_a_branch_is_quantized_but_not_measured():
    g = hr.Graph()
    x = g.input("x", (1, 8))
    g.output("y", g.cond(g.sum(x) > 0, g.dense(x, 8, name="inside"), x))
    model, x = hr.Model(g), {"x": np.ones((1, 8), np.float32)}
    assert precisions(model.quantize(), x) == {"inside": "int8"}
    report = model.quantization_report(x)
    assert np.isnan(report.layers[0].error)
    assert 0 < report.outputs["y"] < ERRORS["int8"]


def test_the_commands_quantize(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (model := language_model()).save("a.onnx")
    assert main(["convert", "a.onnx", "b.safetensors", "--quantize"]) == 0
    assert Path("b.safetensors").read_bytes() == hr.load("a.onnx").quantize().to_bytes()
    assert (
        main(
            [
                "convert",
                "a.onnx",
                "b.onnx",
                "--quantize",
                "int8",
                "--exclude",
                "lstm*",
                "--reduce-range",
            ]
        )
        == 0
    )
    assert weights(hr.load("b.onnx")) == weights(model.quantize(exclude="lstm", reduce_range=True))
    assert (
        main(["time", "a.onnx", "--quantize", "bfloat16", "--shape", "steps=4", "--repeats", "1"])
        == 0
    )
    assert "bfloat16" in capfd.readouterr().out
    assert main(["convert", "a.onnx", "c.onnx", "--exclude", "lstm"]) == 1
    assert "only for --quantize" in capfd.readouterr().err
