"""What the table's drawn cases miss: all magnitudes, exact integers, and einsum's refusals."""

import numpy as np
import op_cases as draw
import pytest
from op_checks import assert_close, build_model, in_float64, run
from op_functions import BITS
from op_table import OPS

import headrace as hr

FUNCTIONS = "sin cos tan asin acos atan sinh cosh asinh acosh atanh floor ceil round"
# Among them the floats that lie nearest to a multiple of pi / 2, and the ends of the fast paths.
HARD = [0, 0.5, 1, 1.5, 2.5, 1 - 2**-24, 1 + 2**-23, 20, 80, 89.4, 4096, 2**23 - 0.5, 2**24, np.inf]
HARD += [float.fromhex("0x1.f37c8ap95"), float.fromhex("0x1.f9cbe2p7"), np.pi, 3.4e38, np.nan]


@pytest.mark.parametrize("op", FUNCTIONS.split())
def test_a_function_is_accurate_at_every_magnitude(device, op):
    rng = np.random.default_rng(0)
    x = np.float32([*HARD, *2 ** rng.uniform(-60, 127.9, 2000), *rng.uniform(0, 2e5, 500)])
    x = np.concatenate([x, -x])
    y = run(device, lambda g, x: getattr(g, op)(x), x=x)
    expected = in_float64(OPS[op].reference, [x])
    assert_close(y, expected, OPS[op].epsilons)
    np.testing.assert_array_equal(np.signbit(y[y == 0]), np.signbit(expected[y == 0]))


@pytest.mark.parametrize("op", ["sum", "prod", "max", "min", "argmax", "argmin"])
@pytest.mark.parametrize("dtype", BITS)
def test_a_reduction_of_integers_is_exact(device, op, dtype):
    rng = np.random.default_rng(0)
    accumulates = op in {"sum", "prod"}
    for _ in range(12):
        case = (draw.argmax if "arg" in op else draw.reduction(empty=accumulates))(rng)
        x = draw.values(rng, case.inputs["x"].shape, dtype)
        given = ({"axis": -1} if "arg" in op else {}) | case.attributes
        expected = getattr(np, op)(x, **given, **({"dtype": np.int64} if accumulates else {}))
        actual = run(device, lambda g, x, given=given: getattr(g, op)(x, **given), x=x)
        np.testing.assert_array_equal(actual, np.asarray(expected), str(case), strict=True)


def test_neighbours_beyond_a_floats_precision_are_told_apart(device):
    x = np.array([2**62, 2**62 + 1, -(2**63), -(2**63) + 1, 2**62 + 1] * 300)
    assert run(device, lambda g, x: g.argmax(x), x=x) == 1
    assert run(device, lambda g, x: g.argmin(x), x=x) == 2


def test_a_reduced_shape_can_be_a_size(device):
    def build(g, x):
        shape = g.shape(x)
        count = g.prod(shape, keepdims=True)
        return g.dynamic_reshape(x, count) * g.cast(
            g.arange(g.max(shape) * g.min(shape)), "float32"
        )

    x = np.ones((3, 5), np.float32)
    y = build_model(device, build, {"x": x}, symbolic=True).run({"x": x})["y"].numpy()
    np.testing.assert_array_equal(y, np.arange(15))


@pytest.mark.parametrize("dtype", ["int64", "int32"])
def test_a_power_of_integers_wraps_and_rounds_toward_zero(device, dtype):
    a, b = np.array([[3, -7, 0, 0, 2, 1, -1, -1, 0], [39, 21, 0, 5, -1, -9, -3, -4, -2]], dtype)
    expected = np.array([3**39, (-7) ** 21, 1, 0, 0, 1, -1, 1, 0]).astype(dtype)
    np.testing.assert_array_equal(run(device, lambda g, a, b: g.pow(a, b), a=a, b=b), expected)


@pytest.mark.parametrize(
    ("equation", "shapes", "expected"),
    [
        ("...i->i", [(2, 3, 4)], lambda x: x.sum((0, 1))),
        ("iii", [(3, 3, 3)], lambda x: x[range(3), range(3), range(3)].sum()),
        ("abcdefgh,abcdefgh->abcdefg", [(2,) * 8] * 2, lambda a, b: (a * b).sum(-1)),
    ],
)
def test_an_unusual_einsum(device, equation, shapes, expected):
    rng = np.random.default_rng(0)
    inputs = {f"x{n}": np.float32(rng.integers(9, size=shape)) for n, shape in enumerate(shapes)}
    y = run(device, lambda g, *values: g.einsum(equation, values), **inputs)
    np.testing.assert_array_equal(y, expected(*inputs.values()), strict=True)


@pytest.mark.parametrize(
    ("equation", "error", "message"),
    [
        ("ij", hr.InvalidArgumentError, "is for 1 operands, but there are 2"),
        ("i1,jk", hr.InvalidArgumentError, "must be letters"),
        ("......,jk", hr.InvalidArgumentError, "at most one"),
        ("ij,jk->ii", hr.InvalidArgumentError, "'i' is repeated"),
        ("ij,jk->z", hr.InvalidArgumentError, "is in no operand"),
        ("ijl...,jk", hr.ShapeError, "do not fit"),
        ("i,jk", hr.ShapeError, "do not fit"),
        ("ji,jk", hr.ShapeError, "does not match"),
        ("ii,jk", hr.ShapeError, "does not match"),
    ],
)
def test_a_bad_equation_is_refused(equation, error, message):
    g = hr.Graph()
    with pytest.raises(error, match=message):
        g.einsum(equation, [g.input("a", (2, 3)), g.input("b", (3, 4))])


def test_einsum_broadcasts_and_checks_named_extents_in_a_call(device):
    g = hr.Graph()
    a, b = g.input("a", ("p", "q")), g.input("b", ("r", "s"))
    g.output("dot", g.einsum("ij,ij", [a, b]))
    g.output("trace", g.einsum("ii", [a]))
    model = hr.Model(g, device)
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    assert model.run({"a": x[:1], "b": x}, ["dot"])["dot"].numpy() == (x[:1] * x).sum()
    for output in "dot", "trace":
        with pytest.raises(hr.ShapeError):
            model.run({"a": x, "b": x.reshape(3, 2)}, [output])
