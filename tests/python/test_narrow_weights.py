"""Weights in memory of dtypes that the core lacks are widened, as those in a file are."""

import numpy as np
import pytest
from file_support import write_plain
from python_support import classifier, weights

import headrace as hr

STORED = {"float16": "F16", "int8": "I8", "int16": "I16", "uint16": "U16", "uint32": "U32"}


def extremes(dtype):
    if dtype == "float16":
        return np.array([[-np.inf, 65504], [2**-24, -0.0]], dtype)
    return np.array([[np.iinfo(dtype).min, np.iinfo(dtype).max], [0, 1]], dtype)


@pytest.mark.parametrize("dtype", STORED)
@pytest.mark.parametrize(
    "lay_out", [np.asarray, np.asfortranarray, lambda a: a.astype(a.dtype.newbyteorder())]
)
def test_an_array_becomes_what_a_file_of_it_does(dtype, lay_out, tmp_path):
    narrow = write_plain(tmp_path / "narrow", {"w": (STORED[dtype], extremes(dtype))})
    hr.write_safetensors(tmp_path / "from_file", hr.read_safetensors(narrow))
    hr.write_safetensors(tmp_path / "from_memory", {"w": lay_out(extremes(dtype))})
    assert (tmp_path / "from_memory").read_bytes() == (tmp_path / "from_file").read_bytes()
    assert hr.read_safetensors(tmp_path / "from_memory")["w"].tolist() == extremes(dtype).tolist()


def test_parameters_load_from_float16(device):
    model = hr.Model(classifier(), device)
    halves = {name: value.numpy().astype(np.float16) for name, value in model.parameters().items()}
    model.load_parameters(halves | {"hidden.num_batches_tracked": np.uint32(3)})
    assert weights(model) == {name: np.float32(value).tobytes() for name, value in halves.items()}


def test_a_parameter_starts_from_float16():
    g = hr.Graph()
    g.output("w", g.parameter("w", value=np.float16([0.5, 65504])))
    assert hr.Model(g).parameters()["w"].tolist() == [0.5, 65504]


@pytest.mark.parametrize("dtype", ["complex64", "uint64"])
def test_another_dtype_is_named_with_its_tensor(dtype):
    with pytest.raises(hr.DTypeError, match=f"'head.bias'.* is {dtype};"):
        hr.Model(classifier()).load_parameters({"head.bias": np.zeros(3, dtype)}, strict=False)


def test_quantized_integers_are_not_taken_for_a_parameters_values():
    with pytest.raises(hr.DTypeError, match="'head.bias' needs float"):
        hr.Model(classifier()).load_parameters({"head.bias": np.zeros(3, np.int8)}, strict=False)


def test_buffers_and_batches_are_never_widened(device):
    g = hr.Graph()
    g.output("y", g.input("x", (2,)) * 2)
    model, single, half = hr.Model(g, device), np.ones(2, np.float32), np.ones(2, np.float16)
    for refused in (
        lambda: model.run({"x": single}, into={"y": half}),
        lambda: model.bind({"x": half}, {"y": single}),
        lambda: hr.Transferer(device).submit({"x": half}),
    ):
        with pytest.raises(hr.DTypeError, match="is float16"):
            refused()
