"""Matrix products at the sizes where a kernel changes its tiles, its blocks or its threads."""

import itertools

import numpy as np
import op_references as ref
import pytest
from op_cases import floats
from op_checks import assert_close, build_model, gradients, run

import headrace as hr

# (m, k, n). Each axis in turn passes the powers of two at which blocks are cut.
LARGE = [
    *[(1, 784, 200), (64, 784, 200), (64, 200, 10), (1, 1, 1031), (1031, 1, 1), (1, 4099, 1)],
    *[(1025, 33, 17), (17, 1025, 33), (33, 17, 1025), (7, 5, 4099), (4099, 5, 7), (5, 4099, 7)],
    *[(128, 256, 128), (127, 255, 129), (193, 385, 257), (257, 513, 95)],
]
TRANSPOSITIONS = list(itertools.product([False, True], repeat=2))


def small_integers(rng, shape):
    """Their products are exact in any order, so that one lost or repeated term shows."""
    return rng.integers(-3, 4, shape).astype(np.float32)


def product(transpose_a, transpose_b):
    def build(g, a, b):
        return g.matmul(g.transpose(a) if transpose_a else a, g.transpose(b) if transpose_b else b)

    return build


def stored(matrix, transposed):
    return matrix.T.copy() if transposed else matrix


@pytest.mark.parametrize(("transpose_a", "transpose_b"), TRANSPOSITIONS)
def test_every_edge_of_a_tile(device, transpose_a, transpose_b):
    rng = np.random.default_rng(0)
    graph = hr.Graph()
    a = graph.input("a", ("k", "m") if transpose_a else ("m", "k"))
    b = graph.input("b", ("n", "k") if transpose_b else ("k", "n"))
    graph.output("y", product(transpose_a, transpose_b)(graph, a, b))
    model = hr.Model(graph, device=device)
    for m, n in itertools.product(
        [*range(1, 18), 29], [*range(1, 19), *range(23, 100, 8), 32, 48, 64, 65]
    ):
        k = rng.integers(1, 20)
        a, b = small_integers(rng, (m, k)), small_integers(rng, (k, n))
        y = model.run({"a": stored(a, transpose_a), "b": stored(b, transpose_b)})["y"].numpy()
        assert np.array_equal(y, a @ b), (m, k, n)


@pytest.mark.parametrize(("transpose_a", "transpose_b"), TRANSPOSITIONS)
@pytest.mark.parametrize(("m", "k", "n"), LARGE)
def test_every_edge_of_a_block(device, m, k, n, transpose_a, transpose_b):
    rng = np.random.default_rng(0)
    a, b, dy = (small_integers(rng, shape) for shape in [(m, k), (k, n), (m, n)])
    build = product(transpose_a, transpose_b)
    inputs = {"a": stored(a, transpose_a), "b": stored(b, transpose_b)}
    assert np.array_equal(run(device, build, **inputs), a @ b)
    da, db = gradients(device, build, dy, **inputs)
    assert np.array_equal(da, stored(dy @ b.T, transpose_a))
    assert np.array_equal(db, stored(a.T @ dy, transpose_b))


@pytest.mark.parametrize(("m", "k", "n"), LARGE)
def test_an_epilogue_is_applied_once_after_the_last_block(device, m, k, n):
    rng = np.random.default_rng(0)
    x, weight, bias, dy = (small_integers(rng, s) for s in [(m, k), (n, k), (n,), (m, n)])
    model = build_model(
        device, lambda g, x: g.dense(x, n, activation="relu", name="layer"), {"x": x}, weights=dy
    )
    model.run({"x": x})  # Anything packed from the first weights must not outlive them.
    model.load_parameters({"layer.weight": weight, "layer.bias": bias})
    y = ref.dense(x, weight, bias, activation="relu")
    assert np.array_equal(model.run({"x": x})["y"].numpy(), y)
    found = model.gradients({"x": x}, "score", ["x", "layer.weight", "layer.bias"])
    dz = dy * (y > 0)
    for tensor, expected in zip(found.values(), [dz @ weight, dz.T @ x, dz.sum(0)], strict=True):
        assert np.array_equal(tensor.numpy(), expected)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("k", "n"), [(1, 70), (130, 129), (600, 200), (1024, 530), (300, 2801)])
def test_kept_weights_serve_any_number_of_rows_with_the_whole_epilogue(device, k, n, transposed):
    rng = np.random.default_rng(0)
    weight, bias = small_integers(rng, (k, n)), small_integers(rng, (n,))
    g = hr.Graph()
    x, skip = g.input("x", ("rows", k)), g.input("skip", ("skipped", n))
    y = product(False, transposed)(g, x, g.constant(stored(weight, transposed)))
    g.output("y", g.relu(skip + (g.constant(bias) + y)))
    model = hr.Model(g, device=device)
    for rows, skipped in [(m, m) for m in (1, 2, 7, 13, 48, 49, 401)] + [(5, 1), (1, 5)]:
        x, skip = small_integers(rng, (rows, k)), small_integers(rng, (skipped, n))
        y = model.run({"x": x, "skip": skip})["y"].numpy()
        assert np.array_equal(y, np.maximum(x @ weight + bias + skip, 0)), (rows, skipped)


def test_each_matrix_of_a_stack_gets_its_own_residual(device):
    rng = np.random.default_rng(0)
    a, b, skip = (small_integers(rng, s) for s in [(2, 3, 5, 4), (2, 1, 4, 7), (2, 3, 5, 7)])
    y = run(device, lambda g, a, b, skip: g.matmul(a, b) + skip, a=a, b=b, skip=skip)
    assert np.array_equal(y, a @ b + skip)


def test_a_long_product_keeps_all_of_float32s_digits(device):
    """TF32 or bfloat16 operands would be off by hundreds of epsilons."""
    rng = np.random.default_rng(0)
    a, b = floats(rng, (40, 2000)), floats(rng, (2000, 70))
    y = run(device, product(False, False), a=a, b=b)
    assert_close(y, a.astype(float) @ b, 3, np.abs(a) @ np.abs(b))


@pytest.mark.parametrize(("transpose_a", "transpose_b"), TRANSPOSITIONS)
def test_what_lies_beside_an_operand_is_not_used(device, transpose_a, transpose_b):
    def between_nans(matrix):
        room = np.full(matrix.size + 202, np.nan, np.float32)
        room[101:-101] = matrix.ravel()
        return room[101:-101].reshape(matrix.shape)

    rng = np.random.default_rng(0)
    for m, k, n in (1, 19, 21), (13, 7, 35), (70, 33, 3):
        a, b = small_integers(rng, (m, k)), small_integers(rng, (k, n))
        inputs = {
            "a": between_nans(stored(a, transpose_a)),
            "b": between_nans(stored(b, transpose_b)),
        }
        assert np.array_equal(run(device, product(transpose_a, transpose_b), **inputs), a @ b)
