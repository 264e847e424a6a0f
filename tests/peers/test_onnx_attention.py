"""What onnx's node tests leave out of Attention and RotaryEmbedding: dynamic axes, and mistakes."""

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_support import assert_exports, assert_same, make_model, node, normal, run, saved

import headrace as hr

RNG = np.random.default_rng(0)


def floats(*shape):
    return normal(RNG, *shape)


def model_of(op, operands, outputs=("y",), dynamic=False, **attributes):
    names = ["" if x is None else f"x{index}" for index, x in enumerate(operands)]
    inputs = {name: x for name, x in zip(names, operands, strict=True) if name}
    shapes = {name: [None] * x.ndim for name, x in inputs.items() if dynamic}
    nodes = [node(op, names, outputs, **attributes)]
    return make_model(nodes, inputs, outputs=outputs, opset=25, shapes=shapes), inputs


HEADS = floats(2, 6, 3, 8), floats(2, 2, 5, 8), floats(2, 2, 5, 4)
MERGED = floats(2, 3, 48), floats(2, 5, 16), floats(2, 5, 8)
PAST = floats(2, 2, 4, 8), floats(2, 2, 4, 4)
COUNTS = {"q_num_heads": 6, "kv_num_heads": 2}
ALL = {"outputs": ("y", "keys", "values", "scores"), "qk_matmul_output_mode": 3}
TABLES, POSITIONS = (floats(9, 4), floats(9, 4)), RNG.integers(9, size=(2, 3))


@pytest.mark.parametrize(
    ("op", "operands", "attributes"),
    [
        ("Attention", (*HEADS, RNG.random((6, 3, 4)) < 0.5), {"is_causal": 1}),
        ("Attention", (*MERGED, floats(3, 9), *PAST), COUNTS | ALL | {"is_causal": 1}),
        ("Attention", (*HEADS, None, None, None, np.array([2, 5])), {"is_causal": 1}),
        ("Attention", HEADS, {"left_window_size": 1, "right_window_size": 2, "softcap": 0.5}),
        ("RotaryEmbedding", (HEADS[0], *TABLES, POSITIONS), {"interleaved": 1}),
        (
            "RotaryEmbedding",
            (MERGED[0], *floats(2, 2, 3, 2)),
            {"num_heads": 6, "rotary_embedding_dim": 4},
        ),
    ],
)
def test_every_axis_may_be_dynamic(op, operands, attributes, tmp_path):
    file, inputs = model_of(op, operands, dynamic=True, **attributes)
    model, reference = hr.load(saved(file, tmp_path)), ReferenceEvaluator(file)
    expected = dict(zip(reference.output_names, reference.run(None, inputs), strict=True))
    assert_same(run(model, inputs), expected)
    assert_exports(model, tmp_path / "again.onnx", inputs)


@pytest.mark.parametrize(
    ("phrase", "op", "operands", "attributes"),
    [
        ("number of heads", "Attention", MERGED, {}),
        ("numbers of axes: 4", "Attention", (HEADS[0], *MERGED[1:]), COUNTS),
        ("heads that divide", "Attention", (floats(2, 3, 3, 8), *HEADS[1:]), {}),
        ("or neither", "Attention", (*HEADS, None, PAST[0]), {}),
        ("both a past", "Attention", (*HEADS, None, *PAST, np.array([2, 5])), {}),
        ("negative extent", "Attention", (*HEADS, floats(3, 6)), {}),
        ("below -1", "Attention", HEADS, {"left_window_size": -2}),
        ("0 to 3", "Attention", HEADS, {"qk_matmul_output_mode": 4}),
        ("an angle for each pair", "RotaryEmbedding", (HEADS[0], *floats(2, 2, 3, 3)), {}),
        ("numbers of axes: 3", "RotaryEmbedding", (HEADS[0], *TABLES), {}),
    ],
)
def test_an_invalid_node_is_refused(phrase, op, operands, attributes, tmp_path):
    with pytest.raises(hr.FormatError, match=phrase):
        hr.load(saved(model_of(op, operands, **attributes)[0], tmp_path))
