"""Sizes that are computed in floats or matrices, and those that the data decides."""

import json
from collections import Counter

import numpy as np
import pytest

import headrace as hr


def layers_run(model, inputs):
    layers = model.profile(inputs, repeats=1).layers
    return {name for layer in layers for name in (layer.name, *layer.fused)}


def test_floats_and_matrices_of_shapes_launch_nothing(device):
    g = hr.Graph()
    x = g.input("x", ("rows", "columns"))
    extents = g.reshape(g.cast(g.shape(x), "float32"), (1, 2))
    scaled = g.sqrt(extents @ np.float32([[0, 1], [1, 0]]))
    g.output("y", g.relu(g.broadcast_to(g.sum(x), g.cast(g.squeeze(scaled, 0), "int64")), name="y"))
    model = hr.Model(g, device=device)
    for shape, expected in ((4, 10), (3, 2)), ((9, 1), (1, 3)):
        inputs = {"x": np.ones(shape, np.float32)}
        np.testing.assert_array_equal(
            model.run(inputs)["y"].numpy(), np.full(expected, np.prod(shape))
        )
    assert layers_run(model, inputs) == {"sum_0", "y"}


def repeated(device):
    """Two sizes in a row: the second is computed from a value that has the first."""
    g = hr.Graph()
    x = g.input("x", ("n",))
    scaled = g.mul(x, g.parameter("w", value=np.float32([2])), name="scaled")
    head = g.dynamic_slice(scaled, 0, 0, g.cast(g.take(x, 0), "int64"))
    count = g.cast(g.sum(head, name="count"), "int64")
    y = g.broadcast_to(g.mean(scaled), g.unsqueeze(count, 0))
    g.output("y", y)
    g.output("loss", g.sum(y) + g.sum(head))
    return hr.Model(g, device=device)


@pytest.mark.parametrize("x", [[2, 1, 3], [1, 7, 1], [0, 4]])
def test_the_data_decides_sizes_one_after_another(device, x):
    model, x = repeated(device), np.float32(x)
    head = x[: int(x[0])].sum()
    y = model.run({"x": x})["y"].numpy()
    np.testing.assert_array_equal(y, np.full(int(2 * head), 2 * x.mean()))
    assert model.gradients({"x": x}, "loss")["w"].item() == pytest.approx(len(y) * x.mean() + head)


def test_no_stage_repeats_the_work_of_an_earlier_one(device, tmp_path):
    model, inputs = repeated(device), {"x": np.float32([2, 1, 3])}
    with hr.Tracer(tmp_path / "trace.json"):
        model.run(inputs)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    # A step on a GPU has a span in the host thread's row, and another in the stream's.
    by_row = Counter(event["tid"] for event in events if event["name"] == "scaled")
    assert set(by_row.values()) == {1}
    assert {"scaled", "count", "sum_0"} <= layers_run(model, inputs)


def test_a_bound_call_and_a_buffer_get_the_last_stage(device):
    model, x, y = repeated(device), np.float32([2, 1, 3]), np.zeros(6, np.float32)
    call = model.bind({"x": x}, {"y": y})
    x[2] = 6
    call.run()
    assert y.tolist() == [6] * 6
    x[0] = 1
    with pytest.raises(hr.ShapeError, match=r"the output has shape \(2,\)"):
        call.run()


def test_a_fault_in_an_early_stage_is_raised(device):
    g = hr.Graph()
    counts, index = g.input("counts", (2,), "int64"), g.input("index", (), "int64")
    g.output("y", g.arange(g.take(counts, index)))
    with pytest.raises(hr.OutOfRangeError, match="the index 2"):
        hr.Model(g, device=device).run({"counts": np.array([1, 2]), "index": np.array(2)})


def test_dropout_is_the_same_in_every_stage(device):
    g = hr.Graph()
    x = g.input("x", (64,))
    kept = g.dropout(x)
    ones = g.broadcast_to(g.take(x, 0), g.cast(g.sum(kept, keepdims=True), "int64"))
    g.output("loss", g.sum(kept) - g.sum(ones))
    model = hr.Model(g, device=device)
    gradient = model.gradients({"x": np.ones(64, np.float32)}, "loss", ["x"], training=True)["x"]
    assert np.count_nonzero(gradient.numpy()) > 8
    assert gradient.numpy().sum() == 0
