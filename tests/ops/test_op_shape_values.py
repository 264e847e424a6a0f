"""Integers that come from shapes: what is known of them when a graph is built, and in each call."""

import numpy as np
import pytest
from op_checks import run

import headrace as hr


def merged_and_split(graph):
    """(batch, steps, 6) to (batch * steps, 6) and then to (batch, steps, 2, 3)."""
    x = graph.input("x", ("batch", "steps", 6))
    shape = graph.shape(x)
    rows = graph.take(shape, [0]) * graph.take(shape, [1])
    flat = graph.dynamic_reshape(x, graph.concat([rows, np.array([-1])]))
    return graph.dynamic_reshape(
        flat, graph.concat([graph.slice(shape, 0, stop=2), np.array([2, 3])])
    )


def test_named_axes_come_through_a_shape():
    graph = hr.Graph()
    assert merged_and_split(graph).shape == ("batch", "steps", 2, 3)
    images = graph.input("images", ("batch", 4, 5))
    batch = graph.take(graph.shape(images), [0])
    assert graph.dynamic_reshape(images, graph.concat([batch, np.array([-1])])).shape == (
        "batch",
        20,
    )
    assert graph.arange(batch).shape == ("batch",)
    assert graph.broadcast_to(np.zeros((1, 3)), graph.concat([batch, np.array([1])])).shape == (
        "batch",
        3,
    )


def test_each_call_has_its_own_shapes_and_launches_nothing_for_them(device):
    graph = hr.Graph()
    graph.output("y", graph.relu(merged_and_split(graph), name="relu"))
    model = hr.Model(graph, device=device)
    for batch, steps in (2, 3), (1, 7), (2, 3):
        x = np.random.default_rng(0).normal(size=(batch, steps, 6)).astype(np.float32)
        y = model.run({"x": x})["y"].numpy()
        np.testing.assert_array_equal(y, np.maximum(x, 0).reshape(batch, steps, 2, 3))
    assert [layer.name for layer in model.profile({"x": x}).layers if layer.memory_bytes] == [
        "relu"
    ]


def test_the_host_and_the_kernels_agree_on_arithmetic(device):
    """`bound` decides a slice, on the host, and is also an output, which kernels compute."""
    graph = hr.Graph()
    x = graph.input("x", ("steps",))
    steps = graph.cast(graph.take(graph.shape(x), -1), "int32")
    third = graph.trunc_divide(0 - steps, 3)
    bound = graph.where(graph.greater(steps, 4), third, graph.clip(steps * 2 - 7, -1, 1))
    graph.output("bound", bound)
    graph.output("y", graph.dynamic_slice(x, 0, bound, steps))
    model = hr.Model(graph, device=device)
    for count, expected in (1, -1), (4, 1), (5, -1), (11, -3):
        values = np.arange(count, dtype=np.float32)
        results = model.run({"x": values})
        assert results["bound"].item() == expected
        np.testing.assert_array_equal(results["y"].numpy(), values[expected:])


def test_bad_sizes_are_refused():
    graph = hr.Graph()
    x, given = graph.input("x", (2, 3)), graph.input("given", ("rank",), "int64")
    with pytest.raises(hr.InvalidArgumentError, match="'shape'.* of a fixed extent up to 32"):
        graph.dynamic_reshape(x, given)
    with pytest.raises(hr.ShapeError, match="'stop'.* must have one element"):
        graph.arange(graph.shape(x))
    with pytest.raises(hr.ShapeError, match="negative extent -2"):
        graph.broadcast_to(x, [-2, 3])
    with pytest.raises(hr.OutOfRangeError, match="the index 2"):
        graph.take(graph.shape(x), 2)


def test_a_shape_that_does_not_fit_is_refused_by_the_call(device):
    graph = hr.Graph()
    x = graph.input("x", ("n",))
    half = graph.trunc_divide(graph.shape(x), 2)
    graph.output("y", graph.dynamic_reshape(x, graph.concat([half, np.array([2])]), name="pairs"))
    with pytest.raises(hr.ShapeError, match=r"'pairs': cannot reshape .*\(5,\) to \(2, 2\)"):
        hr.Model(graph, device=device).run({"x": np.zeros(5, np.float32)})


@pytest.mark.parametrize("index", [3, -4])
def test_an_index_out_of_range_is_named(device, index):
    with pytest.raises(hr.OutOfRangeError, match=f"the index {index} is out of range"):
        run(
            device,
            lambda g, x, i: g.take(x, i, 1),
            x=np.ones((2, 3), np.float32),
            i=np.array([0, index]),
        )


def test_where_keeps_every_bit_and_ignores_the_other_side(device):
    a = np.array([-0.0, np.nan, np.inf, 1e-45], np.float32)
    for chosen, first, second in (True, a, a[::-1].copy()), (False, a[::-1].copy(), a):
        y = run(device, lambda g, c, p, q: g.where(c, p, q), c=np.array(chosen), p=first, q=second)
        assert y.tobytes() == a.tobytes()


def test_the_lowest_integer_divides_by_minus_one(device):
    lowest = np.array([np.iinfo(np.int64).min])
    assert run(device, lambda g, a: g.trunc_divide(a, -1), a=lowest) == lowest
