"""A load that is not strict says what it left out."""

import numpy as np
import pytest
from python_support import classifier, weights

import headrace as hr


@pytest.mark.parametrize("from_file", [False, True])
def test_the_missing_and_the_unexpected_names_are_listed(from_file, device, tmp_path):
    model = hr.Model(classifier(), device)
    before = weights(model)
    values = {
        "head.bias": np.ones(3, np.float32),
        "hëad.weight": np.ones(3, np.float32),
        "norm.num_batches_tracked": np.array(7),
    }
    hr.write_safetensors(tmp_path / "some", values)
    keys = model.load_parameters(tmp_path / "some" if from_file else values, strict=False)
    assert keys.missing_keys == ["hidden.weight", "hidden.bias", "head.weight"]
    assert keys.unexpected_keys == ["hëad.weight"]
    assert weights(model) == before | {"head.bias": values["head.bias"].tobytes()}


@pytest.mark.parametrize("strict", [False, True])
def test_a_whole_load_lists_nothing(strict):
    model = hr.Model(classifier())
    assert model.load_parameters(model.parameters(), strict) == ([], [])
