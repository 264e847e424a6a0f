"""Views, chains of elementwise ops and gradients that are added in place, in random mixtures.

Which of them a value ends up in depends on its neighbours, so no single op's test reaches them.
"""

import numpy as np
import pytest
from op_checks import assert_gradients_match, build_model, gradients, in_float64, run

import headrace as hr

SHAPES = (3, 4, 5), (2, 6, 70), (5, 1, 9), (4, 4, 4)


class Numpy:
    """The graph's methods that the steps use."""

    tanh, transpose, reshape, where = map(
        staticmethod, (np.tanh, np.transpose, np.reshape, np.where)
    )
    take, matmul, less = map(staticmethod, (np.take, np.matmul, np.less))
    concat, mean = staticmethod(np.concatenate), staticmethod(np.mean)

    @staticmethod
    def slice(x, axis, start, stop, step):
        return x[(slice(None),) * axis + (slice(start, stop, step),)]

    @staticmethod
    def constant(array):
        return array


def part(g, rng, x, _):
    axis = int(rng.integers(3))
    start = int(rng.integers(x.shape[axis]))
    return g.slice(x, axis, start, None, int(rng.choice([1, 1, 2, -1])))


def picked(g, rng, x, _):
    axis = int(rng.integers(3))
    return g.take(x, g.constant(rng.integers(x.shape[axis], size=2)), axis)


def gram(g, rng, x, _):
    other = g.transpose(x, (0, 2, 1))
    product = g.matmul(x, other) if rng.random() < 0.5 else g.matmul(other, x)
    return g.tanh(product * 0.125)


STEPS = [
    part,
    part,
    picked,
    gram,
    lambda g, rng, x, _: g.transpose(x, tuple(map(int, rng.permutation(3)))),
    lambda g, rng, x, _: g.reshape(x, (x.shape[1], x.shape[0], x.shape[2])),
    lambda g, rng, x, _: x - g.mean(x, int(rng.integers(3)), keepdims=True) * 0.5,
    lambda g, rng, x, y: g.tanh(g.concat([x, y], int(rng.integers(3)))),
    lambda g, rng, x, y: g.tanh(x * y + 0.25),
    lambda g, rng, x, y: x + y,
    lambda g, rng, x, y: g.where(g.constant(rng.random(x.shape[1:]) < 0.5), x, y * 0.5),
]


def mixture(g, x, seed):
    """Every value, in order. A step's second operand is an earlier value of the same shape."""
    rng = np.random.default_rng(seed)
    values = [x]
    for _ in range(14):
        first = values[-min(len(values), int(rng.geometric(0.5)))]
        alike = [value for value in values if tuple(value.shape) == tuple(first.shape)]
        second = alike[rng.integers(len(alike))]
        values.append(STEPS[rng.integers(len(STEPS))](g, rng, first, second))
    return values


def joined(g, x, seed):
    return g.concat([g.reshape(value, (-1,)) for value in mixture(g, x, seed)[2::3]], 0)


@pytest.mark.parametrize("seed", range(60))
def test_a_mixture_matches_numpy(device, seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-0.5, 0.5, SHAPES[seed % len(SHAPES)]).astype(np.float32)

    def reference(x):
        return joined(Numpy, x, seed)

    expected = in_float64(reference, [x])
    weights = rng.standard_normal(expected.shape, np.float32)
    model = build_model(device, lambda g, x: joined(g, x, seed), {"x": x}, weights=weights)
    np.testing.assert_allclose(model.run({"x": x})["y"].numpy(), expected, 1e-5, 1e-5)
    found = model.gradients({"x": x}, "score", ["x"])
    assert_gradients_match(rng, found, reference, {"x": x}, weights, f"seed {seed}")


@pytest.mark.parametrize("seed", range(20))
def test_any_value_can_be_an_output(device, seed):
    x = np.random.default_rng(seed).uniform(-0.5, 0.5, SHAPES[seed % len(SHAPES)]).astype("f")
    g = hr.Graph()
    for number, value in enumerate(mixture(g, g.input("x", x.shape), seed)):
        g.output(f"v{number}", value)
    found = hr.Model(g, device).run({"x": x})
    for number, expected in enumerate(mixture(Numpy, x.astype(float), seed)):
        np.testing.assert_allclose(found[f"v{number}"].numpy(), expected, 1e-5, 1e-5)


def test_a_chain_gives_the_bits_of_its_links(device):
    x = np.random.default_rng(0).standard_normal((7, 1031), np.float32)
    links = [lambda g, x: x * 0.3, lambda g, x: x + 0.7, lambda g, x: g.gelu(x), lambda g, x: x / 3]
    one_by_one = x
    for link in links * 9:
        one_by_one = run(device, link, x=one_by_one)

    def chain(g, x):
        for link in links * 9:
            x = link(g, x)
        return x

    np.testing.assert_array_equal(run(device, chain, x=x), one_by_one)


def test_a_cast_within_a_chain_still_rounds(device):
    x = np.array([-1.5, 0, 0.25, 2.75, 300], np.float32)
    for dtype, expected in (
        ("int32", [-1, 0, 0, 2, 300]),
        ("uint8", [0, 0, 0, 2, 255]),
        ("bool", [1, 0, 1, 1, 1]),
    ):
        found = run(device, lambda g, x, to=dtype: g.cast(g.cast(x + 0, to), "float32") + 0, x=x)
        np.testing.assert_array_equal(found, expected)


def test_adding_in_place_spares_a_gradient_that_two_values_share(device):
    """The sum hands one buffer to both a and b, and then a slice adds to that of a."""
    a = b = np.zeros(4, np.float32)

    def build(g, a, b):
        head = g.slice(a, 0, 0, 2)
        return g.concat([head, g.exp(a + b)], 0)

    da, db = gradients(device, build, [10, 20, 1, 2, 3, 4], a=a, b=b)
    np.testing.assert_array_equal(da, [11, 22, 3, 4])
    np.testing.assert_array_equal(db, [1, 2, 3, 4])


SPELLINGS = {
    "silu": lambda g, x: g.sigmoid(x) * x,
    "hardsigmoid": lambda g, x: g.relu6(3 + x) / 6,
    "hardswish": lambda g, x: x * g.relu6(x + 3) / 6,
    "gelu": lambda g, x: 0.5 * x * (1 + g.erf(x / 2**0.5)),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_an_activation_that_is_spelled_out_becomes_the_op(device, name):
    x = np.linspace(-7, 7, 1001, dtype=np.float32)
    builds = SPELLINGS[name], lambda g, x: getattr(g, name)(x)
    np.testing.assert_array_equal(*(run(device, build, x=x) for build in builds))
    np.testing.assert_array_equal(*(gradients(device, build, x, x=x) for build in builds))


@pytest.mark.parametrize("exponent", [2, 3, 4])
def test_a_small_power_is_a_product(device, exponent):
    x = np.linspace(-7, 7, 1001, dtype=np.float32)
    expected = {2: x * x, 3: x * x * x, 4: (x * x) * (x * x)}[exponent]
    np.testing.assert_array_equal(run(device, lambda g, x: x**exponent, x=x), expected)


def test_packed_weights_follow_a_change_of_the_weights():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((700, 600), np.float32)
    g = hr.Graph()
    g.output("y", g.dense(g.input("x", x.shape), 150, bias=False, name="layer"))
    model = hr.Model(g)
    for _ in range(2):
        weight = rng.standard_normal((150, 600), np.float32)
        model.load_parameters({"layer.weight": weight})
        as_input = run("cpu", lambda g, x, weight: g.linear(x, weight), x=x, weight=weight)
        np.testing.assert_array_equal(model.run({"x": x})["y"].numpy(), as_input)
