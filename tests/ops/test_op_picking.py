"""What the table's small random cases do not reach in the ops that cut, pick, scatter and sort."""

import numpy as np
import op_picking as pk
import pytest
from op_checks import build_model, gradients, run

import headrace as hr

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def assert_equal(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize(
    ("arguments", "extents"),
    [
        ({"sizes": 2}, [2, 2, 1]),
        ({"sizes": 9}, [5]),
        ({"sizes": (1, 0, 4)}, [1, 0, 4]),
        ({"parts": 2}, [3, 2]),
        ({"parts": 4}, [2, 2, 1, 0]),
    ],
)
def test_split_gives_a_list(arguments, extents):
    g = hr.Graph()
    parts = g.split(g.input("x", ("batch", 5)), axis=1, **arguments)
    assert [part.shape for part in parts] == [("batch", extent) for extent in extents]


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda g, x, i: g.split(x), hr.InvalidArgumentError, "either sizes or parts"),
        (lambda g, x, i: g.split(x, 2, parts=2), hr.InvalidArgumentError, "either sizes or parts"),
        (lambda g, x, i: g.split(x, parts=0), hr.InvalidArgumentError, "at least 1"),
        (lambda g, x, i: g.split(x, parts=2**40), hr.InvalidArgumentError, "at most 65536"),
        (lambda g, x, i: g.split(x, (5, -1), 1), hr.InvalidArgumentError, "negative"),
        (lambda g, x, i: g.split(x, (1, 2), 1), hr.ShapeError, "add up to 3"),
        (lambda g, x, i: g.split(x, 2), hr.ShapeError, "number of parts would vary"),
        (lambda g, x, i: g.gather(x, 0, x), hr.DTypeError, "'indices' must be int64"),
        (lambda g, x, i: g.gather(x, 0, [1]), hr.ShapeError, "as many axes"),
        (lambda g, x, i: g.gather(x, 0, i), hr.ShapeError, "longer than .* on axis 1"),
        (lambda g, x, i: g.gather_nd(x, i), hr.ShapeError, "too few axes"),
        (lambda g, x, i: g.gather_nd(x, g.transpose(i)), hr.ShapeError, "fixed extent"),
        (lambda g, x, i: g.gather_nd(x, [[0]], 2), hr.InvalidArgumentError, "from 0 to 1"),
        (lambda g, x, i: g.gather_nd(X, [[0]], 1), hr.ShapeError, "differ on axis 0"),
        (lambda g, x, i: g.scatter(x, 1, i, x), hr.ShapeError, "'updates' .* must have shape"),
        (lambda g, x, i: g.scatter(x, 1, i, i), hr.DTypeError, "never promoted"),
        (lambda g, x, i: g.scatter_nd(x, [[0]], 1, "sum"), hr.InvalidArgumentError, "add"),
        (lambda g, x, i: g.one_hot(i, 0), hr.InvalidArgumentError, "at least 1"),
        (lambda g, x, i: g.topk(x, 5), hr.ShapeError, "k is 5"),
        (lambda g, x, i: g.topk(x, -1), hr.InvalidArgumentError, "negative"),
        (lambda g, x, i: g.cumsum(x > 0, 0), hr.DTypeError, "cast it first"),
        (lambda g, x, i: g.non_max_suppression(x, x, 0.5), hr.ShapeError, "batch, boxes, 4"),
    ],
)
def test_bad_arguments_are_refused(build, error, cause):
    g = hr.Graph()
    with pytest.raises(error, match=cause):
        build(g, g.input("x", ("batch", 4)), g.input("i", ("rows", 5), "int64"))


@pytest.mark.parametrize(
    "build",
    [
        lambda g, x, i: g.gather(x, 1, i, name="op"),
        lambda g, x, i: g.gather_nd(x, i, name="op"),
        lambda g, x, i: g.scatter(x, 1, i, 1, "add", name="op"),
        lambda g, x, i: g.scatter_nd(x, i, 1, name="op"),
        lambda g, x, i: g.one_hot(i, 4, name="op"),
    ],
)
def test_the_first_bad_index_is_reported(device, build):
    inputs = {"x": X, "i": np.array([[0, 1], [2, 3], [0, 3]])}
    model = build_model(device, build, inputs)
    for bad in 4, -5, 2**63 - 1, -(2**63):
        with pytest.raises(hr.OutOfRangeError, match=f"'op': the .* {bad} is out .* from 0 to 3"):
            model.run({"x": X, "i": np.array([[0, 1], [2, bad], [0, 99]])})["y"].numpy()
    assert model.run(inputs)["y"].numpy().any()


def test_shapes_that_only_a_call_brings_are_checked(device):
    inputs = {"x": X, "i": np.zeros((2, 5), np.int64)}
    model = build_model(device, lambda g, x, i: g.topk(g.gather(x, 1, i), 3), inputs, True)
    for shape, cause in ((4, 5), "longer than"), ((2, 2), "k is 3"):
        with pytest.raises(hr.ShapeError, match=cause):
            model.run({"x": X, "i": np.zeros(shape, np.int64)})


def test_empty_tuples_name_the_whole(device):
    i = np.zeros((2, 0), np.int64)
    assert_equal(run(device, lambda g, x: g.gather_nd(x, i), x=X), np.stack([X, X]))
    assert_equal(run(device, lambda g, x: g.scatter_nd(x, i, 1, "add"), x=X), X + 2)


def test_a_scatter_leaves_its_input_to_other_readers(device):
    def build(g, x):
        doubled = x * 2
        return g.scatter_nd(doubled, [[1]], 0) + doubled + g.scatter_nd(x, [[0]], 0)

    x = X.copy()
    assert_equal(run(device, build, x=x), X * np.float32([[4], [3], [5]]))
    assert_equal(x, X)


@pytest.mark.parametrize("reduction", ["none", "add"])
def test_many_updates_of_few_elements_apply_in_order(device, reduction):
    rng = np.random.default_rng(0)
    x, i, u = X[0], rng.integers(-3, 3, 9001), rng.standard_normal(9001, np.float32)
    y = run(device, lambda g, x, i, u: g.scatter(x, 0, i, u, reduction), x=x, i=i, u=u)
    assert_equal(y, pk.scatter(x, i, u, 0, reduction))


def test_an_update_that_is_overwritten_has_no_gradient(device):
    def build(g, x, u):
        return g.scatter(x, 0, [1, 3, 1], u)

    dx, du = gradients(device, build, [1, 2, 3, 4], x=X[0], u=X[1, :3])
    assert (dx.tolist(), du.tolist()) == ([1, 0, 3, 0], [0, 4, 2])


@pytest.mark.parametrize("largest", [False, True])
@pytest.mark.parametrize(("shape", "k"), [((9001,), 9001), ((2, 1201), 7), ((1201, 2), 300)])
def test_long_lines_with_ties_and_special_values_are_sorted_stably(device, shape, k, largest):
    rng, axis = np.random.default_rng(0), int(np.argmax(shape))
    specials = [np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-45]
    x = rng.choice(np.float32([*specials, *rng.standard_normal(300)]), shape)
    y = run(device, lambda g, x: g.topk(x, k, axis, largest), x=x)
    assert_equal(y, pk.topk(x, k, axis, largest))


def test_k_may_come_from_a_shape(device):
    def build(g, x):
        return g.topk(x, g.slice(g.shape(x), 0, stop=1))[0]

    assert_equal(
        build_model(device, build, {"x": X}, True).run({"x": X[:2]})["y"].numpy(), X[:2, :1:-1]
    )


@pytest.mark.parametrize("shape", [(40_001,), (1_101, 3)])
def test_long_running_sums_lose_nothing(device, shape):
    x = np.random.default_rng(0).integers(2**20, size=shape)
    for flags in {}, {"exclusive": True, "reverse": True}:
        for given in x, x.astype(np.float32):
            y = run(device, lambda g, x, flags=flags: g.cumsum(x, 0, **flags), x=given)
            assert_equal(y, pk.cumsum(x, 0, **flags).astype(given.dtype))
