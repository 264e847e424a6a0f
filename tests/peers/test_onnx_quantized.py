"""Quantized ONNX files, as ONNX Runtime's tools write them, and quantized models as ONNX."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from onnx_support import assert_same, make_model, node, normal, run, run_in_peer, saved, session_of
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import headrace as hr

MICROSOFT = "com.microsoft"
TYPES = pytest.mark.parametrize("kind", [QuantType.QInt8, QuantType.QUInt8])
PER_CHANNEL = pytest.mark.parametrize("per_channel", [False, True])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def with_microsoft(model):
    model.opset_import.append(helper.make_opsetid(MICROSOFT, 1))
    return model


def typed(model):
    """With the types of its outputs, which the quantizer needs."""
    del model.graph.output[:]
    model.graph.output.append(helper.make_tensor_value_info("y", TensorProto.FLOAT, None))
    return model


def ops_of(path):
    return {each.op_type for each in onnx.load(path).graph.node}


def integer_layers(model, inputs):
    layers = model.profile(inputs, repeats=1).layers
    return sum(row.precision == "int8" and row.algorithm not in ("", "widened") for row in layers)


def assert_survives_saving(model, inputs, tolerance=0):
    expected = run(model, inputs)
    assert_same(run(hr.load(model.to_bytes()), inputs), expected, 0)
    contents = model.to_bytes("onnx")
    onnx.checker.check_model(contents, full_check=True)
    loaded = hr.load(contents)
    assert_same(run(loaded, inputs), expected, tolerance)
    assert integer_layers(loaded, inputs) == integer_layers(model, inputs)


def assert_within_a_step(actual, expected, share=0.02):
    """Where a float lies at a tie, two runtimes may round it to neighbouring integers."""
    step = np.ptp(expected["y"]) / 100
    errors = np.abs(actual["y"] - expected["y"])
    assert errors.max() <= 2 * step
    assert np.mean(errors > step / 100) <= share


def text_network(rng):
    nodes = [
        node("Gather", ["table", "tokens"], ["rows"]),
        node("Abs", ["rows"], ["words"]),
        node("MatMul", ["words", "up"], ["wide"]),
        node("Add", ["wide", "bias"], ["biased"]),
        node("Relu", ["biased"], ["hidden"]),
        node("MatMul", ["hidden", "down"], ["y"]),
    ]
    sizes = {"table": (50, 40), "up": (40, 70), "bias": (70,), "down": (70, 21)}
    inputs = {"tokens": rng.integers(0, 50, (3, 7))}
    weights = {name: normal(rng, *shape) for name, shape in sizes.items()}
    return typed(make_model(nodes, inputs, weights, opset=21)), inputs


def image_network(rng):
    nodes = [
        node("Conv", ["x", "first", "first_bias"], ["a"], pads=[1] * 4),
        node("Relu", ["a"], ["b"]),
        node("MaxPool", ["b"], ["c"], kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", ["c", "second", "second_bias"], ["d"], strides=[2, 2], pads=[1] * 4),
        node("LeakyRelu", ["d"], ["e"]),
        node("Sigmoid", ["d"], ["f"]),
        node("Mul", ["e", "f"], ["g"]),
        node("Add", ["g", "d"], ["h"]),
        node("Concat", ["h", "e"], ["i"], axis=1),
        node("AveragePool", ["i"], ["j"], kernel_shape=[2, 2]),
        node("GlobalAveragePool", ["j"], ["k"]),
        node("Reshape", ["k", "rows"], ["l"]),
        node("Gemm", ["l", "dense", "dense_bias"], ["m"], transB=1),
        node("MatMul", ["m", "last"], ["y"]),
    ]
    sizes = {"first": (16, 3, 3, 3), "second": (64, 16, 3, 3), "dense": (30, 128), "last": (30, 40)}
    sizes |= {"first_bias": (16,), "second_bias": (64,), "dense_bias": (30,)}
    weights = {name: normal(rng, *shape, scale=0.2) for name, shape in sizes.items()}
    inputs = {"x": normal(rng, 4, 3, 12, 12)}
    model = make_model(nodes, inputs, weights | {"rows": np.array([-1, 128])}, opset=21)
    return typed(model), inputs


@TYPES
@PER_CHANNEL
def test_the_dynamic_form_has_the_references_bits(rng, tmp_path, kind, per_channel):
    model, inputs = text_network(rng)
    path = tmp_path / "int8.onnx"
    quantization.quantize_dynamic(model, path, per_channel=per_channel, weight_type=kind)
    assert {"DynamicQuantizeLinear", "MatMulInteger", "DequantizeLinear"} <= ops_of(path)
    ours = hr.load(path)
    (expected,) = ReferenceEvaluator(str(path)).run(None, inputs)
    np.testing.assert_array_equal(run(ours, inputs)["y"], expected, strict=True)
    assert integer_layers(ours, inputs) == 2
    assert {"table_quantized", "up_quantized"} < set(ours.parameters())
    assert_survives_saving(ours, inputs)


@pytest.mark.parametrize("x", [np.zeros((0, 4)), np.zeros((2, 4)), np.full((2, 4), 1e-44)])
def test_activations_without_a_range(tmp_path, x):
    nodes = [
        node("DynamicQuantizeLinear", ["x"], ["q", "scale", "zero"]),
        node("DequantizeLinear", ["q", "scale", "zero"], ["y"]),
        node("DequantizeLinear", ["q", "given"], ["z"]),
    ]
    inputs = {"x": np.float32(x), "given": np.zeros((), np.float32)}
    model = make_model(nodes, inputs, outputs="yz", shapes={"x": ("batch", 4)})
    zeros = np.zeros(x.shape, np.float32)
    assert_same(run(hr.load(saved(model, tmp_path)), inputs), {"y": zeros, "z": zeros})


def test_a_dynamic_convolution(rng, tmp_path):
    model, inputs = image_network(rng)
    quantization.quantize_dynamic(
        model, path := tmp_path / "int8.onnx", weight_type=QuantType.QUInt8
    )
    assert "ConvInteger" in ops_of(path)
    ours = hr.load(path)
    assert_within_a_step(run(ours, inputs), run_in_peer(session_of(path), inputs))
    assert integer_layers(ours, inputs) == 3


def test_what_onnx_runtime_fuses_from_the_dynamic_form(rng, tmp_path):
    model, inputs = text_network(rng)
    model.graph.node[-1].output[0] = "first"
    model.graph.node.extend(
        [node("MatMul", ["hidden", "down"], ["second"]), node("Mul", ["first", "second"], ["y"])]
    )
    model.graph.node[-2].input[1] = "other"
    model.graph.initializer.append(onnx.numpy_helper.from_array(normal(rng, 70, 21), "other"))
    quantization.quantize_dynamic(model, path := tmp_path / "int8.onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(fused := tmp_path / "fused.onnx")
    onnxruntime.InferenceSession(path, options)
    assert {"DynamicQuantizeMatMul", "MatMulIntegerToFloat"} <= ops_of(fused)
    assert_same(run(hr.load(fused), inputs), run(hr.load(path), inputs), 0)


class Sample(quantization.CalibrationDataReader):
    def __init__(self, inputs):
        self.left = iter([inputs])

    def get_next(self):
        return next(self.left, None)


@TYPES
@PER_CHANNEL
@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
def test_the_static_forms(rng, tmp_path, form, kind, per_channel):
    model, inputs = image_network(rng)
    path = tmp_path / "int8.onnx"
    # With 7 bits, ONNX Runtime's own products do not saturate on any processor.
    options = {"per_channel": per_channel, "reduce_range": True, "activation_type": kind}
    quantization.quantize_static(saved(model, tmp_path), path, Sample(inputs), form, **options)
    if form == QuantFormat.QOperator:
        assert {"QLinearConv", "QLinearMatMul", "QGemm", "QLinearAdd", "QLinearConcat"} <= ops_of(
            path
        )
    ours = hr.load(path)
    assert_within_a_step(run(ours, inputs), run_in_peer(session_of(path), inputs))
    assert integer_layers(ours, inputs) == 3
    assert_survives_saving(ours, inputs)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("depth", [3, 70, 32768])
def test_integer_sums_at_their_extremes(rng, tmp_path, depth, signed):
    dtype = np.dtype(np.int8 if signed else np.uint8)
    lowest, highest = np.iinfo(dtype).min, np.iinfo(dtype).max
    a = rng.integers(0, 256, (9, depth), np.uint8)
    b = rng.integers(lowest, highest + 1, (depth, 19), dtype)
    zeros = rng.integers(lowest, highest + 1, 19, dtype)
    a[0], b[:, 0], b[:, 1], zeros[:2] = 255, lowest, highest, (highest, lowest)
    nodes = [
        node("MatMulInteger", ["a", "b", "", "zeros"], ["sums"]),
        node("Cast", ["sums"], ["y"], to=TensorProto.FLOAT),
    ]
    model = hr.load(saved(make_model(nodes, {"a": a}, {"b": b, "zeros": zeros}), tmp_path))
    expected = a.astype(np.int64) @ (b.astype(np.int64) - zeros)
    np.testing.assert_array_equal(run(model, {"a": a})["y"], np.float32(expected))
    assert integer_layers(model, {"a": a}) == 1


def test_on_a_given_grid_infinity_saturates_and_nan_spoils_its_row(rng, tmp_path):
    nodes = [
        node("QuantizeLinear", ["x", "scale", "zero"], ["q"]),
        node("DequantizeLinear", ["q", "scale", "zero"], ["rounded"]),
        node("DequantizeLinear", ["w", "scale"], ["weights"]),
        node("MatMul", ["rounded", "weights"], ["y"]),
    ]
    x = np.float32([[np.inf, -np.inf], [1e6, 0.25], [np.nan, 0], [0.75, 0]])
    fixed = {"scale": np.float32(0.5), "zero": np.int8(-28), "w": 2 * np.eye(2, dtype=np.int8)}
    model = hr.load(saved(make_model(nodes, {"x": x}, fixed), tmp_path))
    expected = [[77.5, -50], [77.5, 0], [np.nan, np.nan], [1, 0]]
    np.testing.assert_array_equal(run(model, {"x": x})["y"], expected)
    assert integer_layers(model, {"x": x}) == 1


def packed(codes, bits):
    """Along the last axis, low bits first."""
    each = 8 // bits
    codes = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % each)])
    parts = codes.reshape(*codes.shape[:-1], -1, each) << bits * np.arange(each)
    return parts.sum(-1).astype(np.uint8)


def bits_model(rng, rows, depth=100, bits=4, zero_points="packed", **changes):
    codes, zeros = rng.integers(0, 2**bits, (37, 4, 32)), rng.integers(0, 2**bits, (37, 4))
    fixed = {"b": packed(codes, bits), "scales": normal(rng, 37, 4), "bias": normal(rng, 37)}
    if zero_points == "none":
        zeros[:] = 2 ** (bits - 1)
    else:
        fixed["zeros"] = packed(zeros, bits) if zero_points == "packed" else np.float32(zeros)
    names = ["x", "b", "scales", "zeros" if "zeros" in fixed else "", "", "bias"]
    settings = {"K": depth, "N": 37, "bits": bits, "block_size": 32} | changes
    inputs = {"x": normal(rng, 1, rows, depth)}
    weights = ((codes - zeros[..., None]) * fixed["scales"][..., None]).reshape(37, -1)[:, :depth]
    product = node("MatMulNBits", names, ["y"], domain=MICROSOFT, **settings)
    model = with_microsoft(make_model([product], inputs, fixed))
    return model, inputs, {"y": np.float32(inputs["x"] @ weights.T + fixed["bias"])}


@pytest.mark.parametrize("rows", [1, 7, 30])
@pytest.mark.parametrize("zero_points", ["none", "packed", "floats"])
@pytest.mark.parametrize(("bits", "depth"), [(2, 128), (4, 101), (4, 128), (8, 100)])
def test_matmul_n_bits(rng, tmp_path, bits, depth, zero_points, rows):
    model, inputs, expected = bits_model(rng, rows, depth, bits, zero_points)
    ours = hr.load(path := saved(model, tmp_path))
    assert_same(run(ours, inputs), expected)
    if bits == 4:
        assert_same(run_in_peer(session_of(path), inputs), expected)
    (layer,) = ours.profile(inputs, repeats=1).layers
    assert (layer.precision, layer.algorithm) == ("int8" if bits == 8 else "int4", "widened")
    assert_survives_saving(ours, inputs)
    ours.save(path := tmp_path / "again.onnx")
    assert_same(run_in_peer(session_of(path), inputs), expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"N": 36}, "does not fit a matrix"),
        ({"K": 129}, "does not fit a matrix"),
        ({"K": 2**62}, "overflows|does not fit"),
        ({"block_size": 16}, "does not fit a matrix"),
        ({"block_size": 0}, "must not be empty"),
        ({"weight_prepacked": 1}, "weight_prepacked"),
    ],
)
def test_blocks_that_do_not_fit_are_refused(rng, tmp_path, changes, message):
    with pytest.raises(hr.FormatError, match=message):
        hr.load(saved(bits_model(rng, 1, **changes)[0], tmp_path))


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize("symmetric", [False, True])
def test_what_the_4_bit_quantizer_writes(rng, tmp_path, form, symmetric):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    model, inputs = text_network(rng)
    ops = ("MatMul",) if form == QuantFormat.QDQ else ("MatMul", "Gather")
    tool = MatMulNBitsQuantizer(
        model, block_size=16, is_symmetric=symmetric, quant_format=form, op_types_to_quantize=ops
    )
    tool.process()
    ours = hr.load(path := saved(tool.model.model, tmp_path))
    assert_same(run(ours, inputs), run_in_peer(session_of(path), inputs))
    assert sum(row.precision == "int4" for row in ours.profile(inputs).layers) == 1 + len(ops)


@TYPES
@PER_CHANNEL
def test_dynamic_quantize_lstm(rng, tmp_path, kind, per_channel):
    inputs = {"x": normal(rng, 6, 3, 20)}
    weights = {"W": (2, 120, 20), "R": (2, 120, 30), "B": (2, 240)}
    weights = {name: normal(rng, *shape, scale=0.2) for name, shape in weights.items()}
    layer = node("LSTM", ["x", *weights], ["y"], hidden_size=30, direction="bidirectional")
    model = typed(make_model([layer], inputs, weights))
    exact = run_in_peer(session_of(saved(model, tmp_path)), inputs)["y"]
    path = tmp_path / "int8.onnx"
    quantization.quantize_dynamic(model, path, None, per_channel, True, kind)
    assert ops_of(path) == {"DynamicQuantizeLSTM"}
    ours = hr.load(path)
    found, theirs = run(ours, inputs)["y"], run_in_peer(session_of(path), inputs)["y"]
    # Both have the same weights. Headrace rounds each row on its own, which is finer.
    assert np.linalg.norm(found - theirs) < 0.02 * np.linalg.norm(theirs)
    assert np.linalg.norm(found - exact) < np.linalg.norm(theirs - exact)
    assert integer_layers(ours, inputs) == 1
    assert_survives_saving(ours, inputs)


def test_quantized_attention_and_embeddings(rng, tmp_path):
    names = "tokens", "segments", "words", "places", "kinds", "gamma", "beta", "mask"
    nodes = [
        node("EmbedLayerNormalization", names, ["x", "lengths"], domain=MICROSOFT),
        node("Attention", ["x", "w", "b", "lengths"], ["y"], domain=MICROSOFT, num_heads=2),
    ]
    sizes = {"words": (30, 16), "places": (8, 16), "kinds": (2, 16), "w": (16, 48), "b": (48,)}
    sizes |= {"gamma": (16,), "beta": (16,)}
    inputs = {
        name: rng.integers(0, top, (2, 5), np.int32)
        for name, top in (("tokens", 30), ("segments", 2))
    }
    inputs["mask"] = np.int32([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0]])
    weights = {name: normal(rng, *shape, scale=0.5) for name, shape in sizes.items()}
    model = with_microsoft(typed(make_model(nodes, inputs, weights)))
    path, extra = tmp_path / "int8.onnx", {"DefaultTensorType": TensorProto.FLOAT}
    quantization.quantize_dynamic(model, path, reduce_range=True, extra_options=extra)
    assert {"QAttention", "QEmbedLayerNormalization"} <= ops_of(path)
    assert_within_a_step(run(hr.load(path), inputs), run_in_peer(session_of(path), inputs))


@pytest.mark.parametrize("precision", ["int8", "float16", "bfloat16"])
def test_onnx_runtime_reads_a_quantized_model_as_its_rounded_weights(rng, tmp_path, precision):
    g = hr.Graph()
    x = g.embedding(g.input("tokens", ("batch", 5), "int64"), 20, 128)
    x = g.transpose(g.conv1d(g.transpose(x, (0, 2, 1)), 64, 1), (0, 2, 1))
    x = g.gru(g.lstm(x, 9, bidirectional=True)[0], 7)[0]
    g.output("y", g.dense(x, 6) @ g.parameter("matrix", (6, 4)))
    model, inputs = hr.Model(g), {"tokens": rng.integers(0, 20, (3, 5))}
    small = model.quantize(precision)
    small.save(path := tmp_path / "small.onnx")
    model.load_parameters(small.parameters())
    assert_same(run_in_peer(session_of(path), inputs), run(model, inputs))
    assert_survives_saving(small, inputs)
