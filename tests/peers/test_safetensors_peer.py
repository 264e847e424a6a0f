"""Files cross between Headrace and the safetensors library in both directions."""

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from safetensors.torch import save_file as save_torch

import headrace as hr


def network():
    g = hr.Graph()
    y = g.batch_norm(g.dense(g.input("x", ("batch", 4)) * 2, 3, name="0"), name="1")
    g.output("y", y)
    return hr.Model(g)


def test_the_library_opens_a_model_and_may_write_it_again(tmp_path):
    model = network()
    model.save(tmp_path / "model")
    tensors = load_file(tmp_path / "model")
    for name, value in model.parameters().items():
        np.testing.assert_array_equal(tensors[name], value.numpy(), strict=True)
    with safe_open(tmp_path / "model", "numpy") as file:
        save_file(tensors, tmp_path / "copy", file.metadata())
    hr.load(tmp_path / "copy").save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "model").read_bytes()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_a_state_dict_loads_strictly(tmp_path, dtype):
    torch.manual_seed(0)
    theirs = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.BatchNorm1d(3))
    theirs(torch.randn(8, 4))
    state = theirs.to(dtype).state_dict()
    save_torch(state, tmp_path / "weights", {"format": "pt"})
    model = network()
    model.load_parameters(tmp_path / "weights")
    for name, value in model.parameters().items():
        np.testing.assert_array_equal(value.numpy(), state[name].float().numpy(), strict=True)


@pytest.mark.parametrize("zipped", [True, False])
def test_what_torch_saves_is_refused_by_name(tmp_path, zipped):
    torch.save({"w": torch.ones(2)}, tmp_path / "model.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(hr.FormatError, match=r"a pickle.*save the weights as safetensors"):
        hr.load(tmp_path / "model.pt")
