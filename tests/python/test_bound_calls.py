import gc

import numpy as np
import pytest

import headrace as hr


def accumulator(device):
    g = hr.Graph()
    total = g.input("total", ("n",)) + g.input("x", ("n",))
    g.output("total", total)
    g.output("double", total * 2)
    return hr.Model(g, device=device)


def test_a_bound_call_sees_refills_carries_state_and_keeps_its_model(device):
    x, total, double = (np.zeros(3, np.float32) for _ in range(3))
    call = accumulator(device).bind({"x": x, "total": total}, {"total": total, "double": double})
    gc.collect()
    assert not total.any()
    for step in range(1, 5):
        x[:] = step
        call.run()
    assert (total.tolist(), double.tolist()) == ([10] * 3, [20] * 3)


def test_binding_refuses_what_a_run_would_and_what_it_would_have_to_copy(device):
    model, x = accumulator(device), np.zeros(4, np.float32)
    with pytest.raises(hr.ShapeError, match="buffer for 'double'"):
        model.bind({"x": x, "total": x}, {"double": np.zeros(5, np.float32)})
    with pytest.raises(hr.UnknownNameError, match="'total' is missing"):
        model.bind({"x": x}, {"double": x.copy()})
    with pytest.raises(hr.InvalidArgumentError, match="at least one output"):
        model.bind({"x": x, "total": x}, {})
    with pytest.raises(hr.InvalidArgumentError, match="contiguous"):
        model.bind({"x": x[::2], "total": x[:2]}, {"double": np.zeros(2, np.float32)})
