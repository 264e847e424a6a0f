"""Values are indexed as numpy arrays are."""

import numpy as np
import pytest
from numpy import s_

import headrace as hr

X = np.arange(2 * 3 * 4 * 5, dtype=np.float32).reshape(2, 3, 4, 5)
ROWS, GRID = np.array([2, 0, -1]), np.array([[1], [0]], np.int32)
MASK = X[0, :, :, 0] % 3 == 1
KEYS = [
    *(s_[1], s_[:, -1], s_[1, 2, -3, 4], s_[np.int64(1)], s_[:], s_[...], s_[()]),
    *(s_[..., 1:3], s_[:, ::-1], s_[:, 2:0:-1, -100:100, ::2], s_[:, 2:1], s_[..., -1::-2]),
    *(s_[None], s_[:, None, ..., None, 0], s_[0, ..., 1:, None], s_[..., :-9:-1], s_[..., 0::-1]),
    *(s_[:, ROWS], s_[:, [1, 1]], s_[..., GRID], s_[:, []], s_[:, np.array(1)], s_[:, (0, 2)]),
    *(s_[:, ROWS, ROWS], s_[GRID, ROWS], s_[:, :, GRID, ROWS], s_[:, ROWS, :, GRID]),
    *(s_[0, :, ROWS], s_[:, 0, ROWS], s_[:, ROWS, :, 0], s_[:, ROWS, None, ROWS]),
    *(s_[:, ROWS, ..., ROWS, :], s_[:, ROWS, 1, ROWS], s_[:, ROWS.astype(np.uint8) % 3]),
    *(s_[X > 70], s_[:, MASK], s_[:, MASK, 1:], s_[1, MASK], s_[[False, True], :, [3]], s_[X < 0]),
]


@pytest.mark.parametrize("shape", [X.shape, ("a", "b", "c", "d")], ids=["fixed", "named"])
def test_results_and_gradients_are_numpys(device, shape):
    for key in KEYS:
        g = hr.Graph()
        y = g.input("x", shape)[key]
        g.output("y", y)
        g.output("loss", g.sum(y * y))
        model = hr.Model(g, device)
        found = model.run({"x": X}, ["y"])["y"].numpy()
        np.testing.assert_array_equal(found, X[key], str(key), strict=True)
        gradient = np.zeros_like(X)
        np.add.at(gradient, key, 2 * X[key])
        found = model.gradients({"x": X}, wrt=["x"])["x"].numpy()
        np.testing.assert_array_equal(found, gradient, str(key))


def test_named_axes_stay_named():
    x = hr.Graph().input("x", ("batch", "steps", 8), "int64")
    assert x[:, -1].shape == ("batch", 8)
    assert x[0:, ::-1, None, 2:6].shape == ("batch", "steps", 1, 4)
    assert x[:, 1:].shape == ("batch", None, 8)


def test_subscripts_may_be_computed(device):
    g = hr.Graph()
    x, lengths = g.input("x", ("batch", "steps")), g.input("lengths", ("batch",), "int64")
    batch, steps = g.shape(x)[0], g.shape(x)[1]
    table = g.constant(np.arange(10))
    g.output("last", x[g.arange(batch), lengths - 1])
    g.output("chosen", x[(x > 0) & ~(x >= 5) | (x == 0) ^ True & (x > 100)])
    g.output("first", table[:steps])
    g.output("backwards", table[steps::-1])
    inputs = {"x": np.float32([[0, -1, 2], [3, 4, 5]]), "lengths": np.array([2, 3])}
    assert {name: y.tolist() for name, y in hr.Model(g, device).run(inputs).items()} == {
        "last": [-1, 5],
        "chosen": [0, 2, 3, 4],
        "first": [0, 1, 2],
        "backwards": [3, 2, 1, 0],
    }


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (s_[1:, 3], hr.OutOfRangeError, r"'x' of shape \(batch, 3\): the index 3 is out of range"),
        (s_[1:, -4], hr.OutOfRangeError, "the index -4"),
        (s_[0, 0, 0], hr.OutOfRangeError, "indices for 3 axes"),
        (s_[..., ...], hr.OutOfRangeError, "only one ellipsis"),
        (s_[0, ::0], hr.InvalidArgumentError, "step must not be 0"),
        (s_[1:, [True, False]], hr.ShapeError, r"a mask of shape \(2,\)"),
        (s_[[0, 1], [0, 1, 2]], hr.ShapeError, "broadcast"),
        (s_[True], hr.ShapeError, "at least one axis"),
        (s_[[0.5]], hr.DTypeError, "integers or bools"),
        (s_[0.5], hr.ArgumentTypeError, "not float"),
        (s_[:0.5], hr.ArgumentTypeError, "a slice's stop"),
        (hr.Graph().input("i", (), "int64"), hr.InvalidArgumentError, "another graph"),
    ],
)
def test_a_bad_subscript_adds_no_layer(key, error, message):
    g = hr.Graph()
    x = g.input("x", ("batch", 3))
    with pytest.raises(error, match=message):
        x[key]
    assert "layers=0" in repr(g)


def test_what_depends_on_a_named_axis_is_checked_by_a_call():
    g = hr.Graph()
    x = g.input("x", ("n",))
    g.output("third", x[2])
    g.output("masked", x[[True]])
    model, inputs = hr.Model(g), {"x": np.float32([1, 2])}
    with pytest.raises(hr.OutOfRangeError):
        model.run(inputs, ["third"])
    with pytest.raises(hr.ShapeError):
        model.run(inputs, ["masked"])


def test_a_value_is_not_iterable_and_a_mask_has_no_truth():
    x = hr.Graph().input("x", ("n",))
    with pytest.raises(TypeError, match="not iterable"):
        list(x)
    with pytest.raises(hr.ArgumentTypeError, match="Graph.where"):
        bool((x > 0) & (x < 1))


def test_bytes_compare(device):
    g = hr.Graph()
    mask = g.input("mask", (3,), "uint8")
    g.output("counted", mask != 255)
    g.output("high", mask > 127)
    model, batch = hr.Model(g, device), {"mask": np.array([0, 200, 255], np.uint8)}
    for found in model.run(batch), hr.load(model.to_bytes("onnx")).run(batch):
        assert found["counted"].tolist() == [True, True, False]
        assert found["high"].tolist() == [False, True, True]
