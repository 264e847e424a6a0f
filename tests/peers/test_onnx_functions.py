"""Integer arithmetic, noise, dropout in training mode, and the element types that are widened."""

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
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
from op_checks import build_model

import headrace as hr

RNG = np.random.default_rng(0)
INTEGERS = RNG.integers(-9, 10, (3, 4))


@pytest.mark.parametrize("dtype", ["int64", "int32"])
@pytest.mark.parametrize(
    "op", ["Sum", "Prod", "Max", "Min", "Mean", "L1", "SumSquare", "ArgMax", "ArgMin"]
)
def test_a_reduction_of_integers(op, dtype, tmp_path):
    inputs = {"x": INTEGERS.astype(dtype)}
    if op.startswith("Arg"):
        only = node(op, ["x"], ["y"], axis=1, select_last_index=1)
    else:
        only = node(f"Reduce{op}", ["x", "axes"], ["y"])
    model = make_model([only], inputs, {"axes": [1]}, shapes={"x": ("n", "m")})
    assert_imports(saved(model, tmp_path), inputs)


@pytest.mark.parametrize("dtype", ["int64", "int32", "uint8", "bool"])
@pytest.mark.parametrize("op", ["sum", "prod", "max", "min", "argmax", "argmin"])
def test_a_reduction_of_integers_is_exported(op, dtype, tmp_path):
    inputs = {"x": INTEGERS.astype(dtype)}
    model = build_model("cpu", lambda g, x: getattr(g, op)(x, axis=0), inputs)
    assert_exports(model, tmp_path / "op.onnx", inputs)


def test_a_whole_exponent_is_exact_whatever_its_dtype(tmp_path):
    inputs = {"x": np.array([3, 17, 7]), "e": np.float32([39, 0.5, 22])}
    model = hr.load(saved(make_model([node("Pow", ["x", "e"], ["y"])], inputs), tmp_path))
    assert run(model, inputs)["y"].tolist() == [3**39, 4, 7**22]


# ---- Noise

COUNT = 40000
LIKE = {"x": np.full((COUNT // 2, 2), 0.2, np.float32)}


def assert_moments(y, mean, deviation):
    assert y.shape == LIKE["x"].shape
    assert abs(y.mean() - mean) < 6 * deviation / np.sqrt(COUNT)
    assert abs(y.std() / deviation - 1) < 6 / np.sqrt(COUNT)


@pytest.mark.parametrize(
    ("op", "attributes", "mean", "deviation"),
    [
        ("RandomUniform", {"low": -1.0, "high": 5.0, "shape": LIKE["x"].shape}, 2, 3**0.5),
        ("RandomNormal", {"mean": 4.0, "scale": 3.0, "shape": LIKE["x"].shape}, 4, 3),
        ("RandomUniformLike", {"seed": 1.0}, 0.5, 12**-0.5),
        ("RandomNormalLike", {"dtype": TensorProto.DOUBLE}, 0, 1),
        ("Bernoulli", {"dtype": TensorProto.BOOL}, 0.2, 0.4),
    ],
)
def test_noise_is_imported_and_never_folded(op, attributes, mean, deviation, tmp_path):
    only = node(op, [] if "shape" in attributes else ["x"], ["y"], **attributes)
    model = hr.load(saved(make_model([only], {}, LIKE), tmp_path))
    first, second = (run(model, {})["y"] for _ in range(2))
    assert helper.np_dtype_to_tensor_dtype(first.dtype) == attributes.get("dtype", 1)
    assert_moments(first, mean, deviation)
    assert (first != second).any()


def test_multinomial_follows_the_softmax(tmp_path):
    inputs = {"x": np.float32([[0, np.log(3), -np.inf], [-np.inf, -np.inf, 5]])}
    only = node("Multinomial", ["x"], ["y"], sample_size=COUNT)
    y = run(hr.load(saved(make_model([only], inputs), tmp_path)), inputs)["y"]
    assert y.dtype == np.int32
    assert (set(y[0]), set(y[1])) == ({0, 1}, {2})
    assert abs(y[0].mean() - 0.75) < 0.01


@pytest.mark.parametrize(
    ("build", "mean", "deviation"),
    [
        (lambda g, x: g.rand(g.shape(x)), 0.5, 12**-0.5),
        (lambda g, x: g.randn(LIKE["x"].shape), 0, 1),
        (lambda g, x: g.rand_like(g.cast(x, "int64")), 0.5, 12**-0.5),
        (lambda g, x: g.randn_like(x) - g.randn_like(x), 0, 2**0.5),
        (lambda g, x: g.bernoulli(x), 0.2, 0.4),
    ],
)
def test_noise_is_exported(build, mean, deviation, tmp_path):
    path = tmp_path / "noise.onnx"
    build_model("cpu", build, LIKE, symbolic=True).save(path)
    onnx.checker.check_model(path, full_check=True)
    assert_moments(run_in_peer(session_of(path), LIKE)["y"], mean, deviation)
    assert_moments(run(hr.load(path), LIKE)["y"], mean, deviation)


# ---- Dropout


def training_slopes(imported, loss):
    g = hr.Graph()
    results = g.include(imported, {"x": g.input("x", LIKE["x"].shape)})
    g.output("loss", g.sum(loss(g, **results)))
    return hr.Model(g).gradients(LIKE, wrt=["x"], training=True)["x"].numpy()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dynamo", [False, True])
def test_dropout_exported_in_training_mode_is_the_layer(dynamo, tmp_path):
    path = tmp_path / "dropout.onnx"
    mode = {} if dynamo else {"training": torch.onnx.TrainingMode.TRAINING}
    module, x = torch.nn.Dropout(0.75).train(), torch.tensor(LIKE["x"])
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(module, (x,), path, dynamo=dynamo, verbose=False, **names, **mode)
    model = hr.load(path)
    np.testing.assert_array_equal(run(model, LIKE)["y"], LIKE["x"])
    assert_moments(training_slopes(model, lambda g, y: y), 1, 3**0.5)


def test_the_mask_of_dropout_is_the_one_that_it_used(tmp_path):
    only = node("Dropout", ["x", "ratio", "training"], ["y", "mask"])
    settings = {"ratio": np.float32(0.5), "training": True}
    model = hr.load(saved(make_model([only], LIKE, settings, ["y", "mask"]), tmp_path))
    assert run(model, LIKE)["mask"].all()
    slopes = training_slopes(model, lambda g, y, mask: g.where(mask, y, -y))
    assert set(slopes.flat) == {0, 2}


# ---- Element types

FLOAT16, BFLOAT16 = TensorProto.FLOAT16, TensorProto.BFLOAT16
STORED = {
    FLOAT16: ("float32", [0.333251953125, -65504, 2**-24, np.inf]),
    BFLOAT16: ("float32", [0.333984375, -(2.0**127), 2**-130, np.inf]),
    TensorProto.INT16: ("int32", [-32768, 32767, 0, -1]),
    TensorProto.UINT16: ("int32", [65535, 32768, 0, 1]),
    TensorProto.UINT32: ("int64", [2**32 - 1, 2**31, 0, 1]),
    TensorProto.UINT64: ("int64", [2**63 - 1, 2**32, 0, 1]),
}


def model_that_gives(tensor):
    model = make_model([node("Identity", ["w"], ["y"])], {})
    model.graph.initializer.append(tensor)
    return model


@pytest.mark.parametrize("place", ["raw", "typed", "external"])
@pytest.mark.parametrize("element", STORED, ids=TensorProto.DataType.Name)
def test_a_stored_tensor_is_widened(element, place, tmp_path):
    dtype, numbers = STORED[element]
    array = np.array(numbers, helper.tensor_dtype_to_np_dtype(element))
    tensor = numpy_helper.from_array(array, "w")
    if place == "typed":
        tensor.ClearField("raw_data")
        field = getattr(tensor, helper.tensor_dtype_to_field(element))
        field.extend((array.view(np.uint16) if dtype == "float32" else array).tolist())
    path = tmp_path / "model.onnx"
    external = place == "external"
    onnx.save(model_that_gives(tensor), path, save_as_external_data=external, size_threshold=0)
    y = run(hr.load(path), {})["y"]
    np.testing.assert_array_equal(y, np.array(numbers, dtype), strict=True)


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        (numpy_helper.from_array(np.uint64([2**63]), "w"), "int64 cannot hold"),
        (numpy_helper.from_array(np.complex64([1]), "w"), "the element type complex64"),
        (TensorProto(name="w", data_type=FLOAT16, dims=[2], raw_data=bytes(8)), "needs 4 bytes"),
        (TensorProto(name="w", data_type=FLOAT16, dims=[2], float_data=[1]), "needs 4 bytes"),
    ],
)
def test_a_tensor_that_cannot_be_widened_is_refused(tensor, message, tmp_path):
    with pytest.raises(hr.FormatError, match=message):
        hr.load(saved(model_that_gives(tensor), tmp_path))


@pytest.mark.parametrize("to", ["int16", "uint16", "uint32"])
def test_a_cast_to_a_narrow_integer_wraps(to, tmp_path):
    inputs = {"x": np.array([-1, 5, 2**15, -(2**15) - 1, 2**16 + 3, 2**31 - 1, 2**32 + 7])}
    only = node("Cast", ["x"], ["y"], to=helper.np_dtype_to_tensor_dtype(np.dtype(to)))
    y = run(hr.load(saved(make_model([only], inputs), tmp_path)), inputs)["y"]
    np.testing.assert_array_equal(y, inputs["x"].astype(to))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_model_in_16_bits_computes_in_float32(dtype, tmp_path):
    class Network(torch.nn.Sequential):
        def forward(self, x):
            return (super().forward(x).float().softmax(-1).to(x.dtype) + 0.5) * torch.ones_like(x)

    torch.manual_seed(0)
    module = Network(torch.nn.Linear(6, 6), torch.nn.LayerNorm(6), torch.nn.GELU()).to(dtype)
    x, path = torch.tensor(normal(RNG, 3, 6)), tmp_path / "half.onnx"
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(module, (x.to(dtype),), path, dynamo=False, opset_version=20, **names)
    model = hr.load(path)
    assert model.parameters()["0.weight"].dtype == model.inputs()[0].dtype == "float32"
    expected = module.float()(x).detach().numpy()
    np.testing.assert_allclose(run(model, {"x": x.numpy()})["y"], expected, 1e-6, strict=True)
