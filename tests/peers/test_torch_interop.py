"""Tensors and batches pass between Headrace and PyTorch without copies."""

import gc
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import headrace as hr

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "python" / "torch_feeder.py"


@pytest.fixture
def shared(device):
    """The device, where both libraries can reach it."""
    if device != "cpu" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no CUDA device")
    return device


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int32", "uint8", "bool"])
def test_memory_is_shared_both_ways(dtype, shared):
    original = torch.zeros(2, 3, dtype=getattr(torch, dtype), device=shared)
    tensor = hr.from_dlpack(original)
    back = torch.from_dlpack(tensor)
    assert original.data_ptr() == tensor.data_ptr == back.data_ptr()
    assert (tensor.dtype, back.dtype, back.device) == (dtype, original.dtype, original.device)
    original[1, 2] = 1
    assert hr.asarray(back).tolist() == [[0, 0, 0], [0, 0, 1]]


def test_models_and_sources_take_torch_tensors():
    g = hr.Graph()
    g.output("y", g.input("x", (3, 2)) * 2)
    x, y = torch.arange(6.0).reshape(2, 3).T, torch.zeros(3, 2)
    hr.Model(g).run({"x": x}, into={"y": y})
    assert torch.equal(y, x * 2)
    source = hr.ArraySource({"x": x})
    x += 1
    assert next(iter(hr.Feeder(source)))["x"].tolist() == x.tolist()


def test_what_torch_cannot_export_is_refused_with_its_reason():
    with pytest.raises(hr.DLPackError, match="detach"):
        hr.asarray(torch.zeros(2, requires_grad=True))
    with pytest.raises(hr.DTypeError, match="is bfloat16"):
        hr.asarray(torch.zeros(2, dtype=torch.bfloat16))


def test_torch_is_borrowed_from_when_a_copy_is_forbidden(shared):
    original = torch.zeros(3, device=shared)
    assert hr.from_dlpack(original, copy=False).data_ptr == original.data_ptr()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int8", "int16", "uint16", "uint32"])
def test_narrow_tensors_are_widened_as_in_a_file(dtype, shared, tmp_path):
    bits = torch.from_numpy(np.random.default_rng(0).integers(0, 256, (4, 64), np.uint8))
    values = bits.view(getattr(torch, dtype))
    values = values.nan_to_num() if values.is_floating_point() else values
    save_file({"w": values}, tmp_path / "narrow")
    hr.write_safetensors(tmp_path / "wide", {"w": values.to(shared).T})
    expected = hr.read_safetensors(tmp_path / "narrow")["w"].numpy()
    widened = hr.read_safetensors(tmp_path / "wide")["w"].numpy()
    np.testing.assert_array_equal(widened.T, expected, strict=True)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_state_dict_of_half_precision_loads(dtype, shared):
    g = hr.Graph()
    g.output("y", g.batch_norm(g.dense(g.input("x", ("batch", 2)), 3, name="0"), name="1"))
    model = hr.Model(g, shared)
    module = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3)).to(shared, dtype)
    model.load_parameters(module.state_dict())
    for name, value in model.parameters().items():
        assert value.tolist() == module.state_dict()[name].tolist()


@pytest.mark.parametrize("dtype", ["float8_e4m3fn", "float8_e5m2", "complex64", "uint64"])
def test_a_refused_dtype_is_named_with_its_tensor(dtype, tmp_path):
    with pytest.raises(hr.DTypeError, match=f"'fc.weight'.* is {dtype};"):
        hr.write_safetensors(
            tmp_path / "w", {"fc.weight": torch.empty(2, dtype=getattr(torch, dtype))}
        )


def test_torch_cannot_write_to_live_weights(shared):
    g = hr.Graph()
    g.output("w", g.parameter("w", shape=2, init="ones"))
    model = hr.Model(g, shared)
    for exported in (model.parameters()["w"], model.run({})["w"]):
        torch.from_dlpack(exported).zero_()
    assert model.run({})["w"].tolist() == [1, 1]


def test_a_slot_is_not_refilled_under_torch(shared):
    rows = np.repeat(np.arange(32, dtype=np.float32), 256).reshape(32, 256)
    feeder = hr.Feeder(hr.ArraySource({"x": rows}), batch_size=1, prefetch=1, device=shared)
    held = [torch.from_dlpack(batch["x"]) for batch in feeder]
    busy, queued = torch.eye(256, device=shared), []
    for batch in feeder:
        x = torch.from_dlpack(batch["x"])
        queued.append(x @ torch.linalg.matrix_power(busy, 64))  # On a GPU, x is read much later.
    del feeder
    gc.collect()
    for results in (held, queued):
        np.testing.assert_array_equal(torch.cat(results).cpu(), rows)


def test_the_example_learns(shared, capsys):
    runpy.run_path(str(EXAMPLE))["main"](epochs=3, device=shared)
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", capsys.readouterr().out)]
    assert len(losses) == 3
    assert losses[-1] < losses[0] / 4
