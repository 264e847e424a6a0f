"""ONNX's sequences, which exporters write for Python's lists of tensors."""

import numpy as np
import onnx
import pytest
import torch
from onnx_support import assert_exports, assert_imports, make_model, node, normal, run, saved

import headrace as hr

RNG = np.random.default_rng(0)
X = normal(RNG, 2, 7)
NUMBERS = {"zero": 0, "one": 1, "three": 3, "last": -1, "sizes": [2, 0, 5], "short": [2, 4]}
NUMBERS |= {"negative": [-1, 8]}


def file_of(folder, *nodes, outputs=("y",), dynamic=False):
    shapes = {"x": ("batch", "n")} if dynamic else None
    return saved(make_model(nodes, {"x": X}, NUMBERS, outputs, shapes=shapes), folder)


def split(*sizes, **attributes):
    return node("SplitToSequence", ["x", *sizes], ["parts"], axis=-1, **attributes)


def at(position, sequence="parts"):
    return node("SequenceAt", [sequence, position], ["y"])


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("position", ["one", "last"])
@pytest.mark.parametrize("parts", [split(), split(keepdims=0), split("three"), split("sizes")])
def test_a_part_of_a_split(parts, position, dynamic, tmp_path):
    count = node("SequenceLength", ["parts"], ["count"])
    path = file_of(tmp_path, parts, at(position), count, outputs=("y", "count"), dynamic=dynamic)
    examples = [{"x": X}]
    if dynamic and "sizes" not in parts.input:
        examples.append({"x": normal(RNG, 3, 41)})
    assert_exports(assert_imports(path, *examples), tmp_path / "again.onnx", *examples)


@pytest.mark.parametrize("new_axis", [0, 1])
def test_a_list_is_edited_and_joined(new_axis, tmp_path):
    nodes = [
        split(keepdims=0),
        node("SequenceAt", ["parts", "three"], ["item"]),
        node("SequenceErase", ["parts", "one"], ["a"]),
        node("SequenceInsert", ["a", "item", "last"], ["b"]),
        node("SequenceErase", ["b"], ["c"]),
        node("SequenceInsert", ["c", "item"], ["d"]),
        node("ConcatFromSequence", ["d"], ["joined"], axis=-1, new_axis=new_axis),
        node("SequenceEmpty", [], ["empty"]),
        node("SequenceInsert", ["empty", "x"], ["single"]),
        node("SequenceAt", ["single", "zero"], ["same"]),
        node("SequenceConstruct", ["joined", "same"], ["pair"]),
        at("last", "pair"),
    ]
    assert_imports(file_of(tmp_path, *nodes, outputs=("joined", "y")), {"x": X})


@pytest.mark.filterwarnings("ignore")
def test_a_split_by_computed_sizes_from_pytorch(tmp_path):
    class Halves(torch.nn.Module):
        def forward(self, x):
            parts = x.split(x.shape[1] // 2, 1)
            return parts[0] * parts[1] + x.unbind(0)[-1].sum()

    path, axes = tmp_path / "halves.onnx", {"x": {0: "batch", 1: "n"}}
    example = (torch.tensor(X),)
    module = torch.jit.script(Halves())
    torch.onnx.export(module, example, path, input_names=["x"], dynamic_axes=axes, dynamo=False)
    assert "SplitToSequence" in {node.op_type for node in onnx.load(path).graph.node}
    assert_imports(path, {"x": X}, {"x": normal(RNG, 3, 10)})


@pytest.mark.parametrize(
    ("phrase", "nodes"),
    [
        ("outputs that are not tensors, in 'y'", [node("SequenceConstruct", ["x"], ["y"])]),
        ("Relu with inputs that are not tensors", [split(), node("Relu", ["parts"], ["y"])]),
        ("must be a sequence", [at("one", "x")]),
        ("out of range", [node("SequenceConstruct", ["x"], ["parts"]), at("one")]),
        ("out of range", [split("sizes"), at("three")]),
        ("cannot reshape", [split("short"), at("one")]),
        ("cannot reshape", [split("negative"), at("one")]),
        ("cannot reshape", [split("zero"), at("one")]),
        ("is empty", [node("SequenceEmpty", [], ["s"]), node("SequenceErase", ["s"], ["y"])]),
    ],
)
def test_a_mistake_is_refused(phrase, nodes, tmp_path):
    with pytest.raises(hr.FormatError, match=phrase):
        hr.load(file_of(tmp_path, *nodes))


def test_sizes_that_do_not_add_up_in_a_call_are_an_error(tmp_path):
    model = hr.load(file_of(tmp_path, split("short"), at("one"), dynamic=True))
    with pytest.raises(hr.ShapeError, match="'parts': cannot reshape"):
        run(model, {"x": X})


def test_endless_copying_of_lists_is_refused(tmp_path):
    nodes = [node("SequenceInsert", [f"s{i}", "x"], [f"s{i + 1}"]) for i in range(3000)]
    with pytest.raises(hr.FormatError, match="which is the limit"):
        hr.load(file_of(tmp_path, node("SequenceEmpty", [], ["s0"]), *nodes, at("one", "s3000")))
