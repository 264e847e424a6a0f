"""Where finite differences cannot go: the ends of float32, NaN, kinks, ties and randomness."""

import numpy as np
import op_references as ref
import pytest
from op_cases import ACTIVATIONS, DTYPES, floats
from op_checks import assert_close, gradients, in_float64, run
from op_table import OPS

INF, NAN, LARGEST = np.inf, np.nan, np.finfo(np.float32).max
SPECIALS = np.float32([NAN, INF, -INF, 0, -0.0, 1, -1, 2, -2, 0.5, 3, -3, LARGEST, -LARGEST])
FUNCTIONS = [*ACTIVATIONS, "exp", "log", "sqrt", "abs", "neg"]
EXP_UNDERFLOW = -86.5  # Below it exp is under 3e-38, and may give zero to avoid slow subnormals.
ARITHMETIC = ["add", "sub", "mul", "div", "pow", "maximum", "minimum"]


def op(name, **attributes):
    return lambda graph, *values: getattr(graph, name)(*values, **attributes)


def array(*values):
    return np.array(values, np.float32)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_accurate_over_all_of_float32(device, name):
    magnitudes = np.concatenate([np.geomspace(1e-44, 3e38, 3001), np.linspace(0, 110, 6001)])
    x = np.concatenate([magnitudes, -magnitudes, SPECIALS], dtype=np.float32)
    row = OPS[name]
    actual, expected = run(device, op(name), x=x), in_float64(row.reference, [x])
    if name in {"exp", "sigmoid", "softplus", "silu"}:
        expected = np.where(np.isfinite(x) & (x < EXP_UNDERFLOW) & (actual == 0), 0, expected)
    assert_close(actual, expected, row.epsilons, row.scale and row.scale(x))


@pytest.mark.parametrize("name", ARITHMETIC)
def test_arithmetic_on_special_values_is_ieee(device, name):
    a, b = SPECIALS[:, None], SPECIALS[None, :]
    expected = in_float64(OPS[name].reference, [a, b])
    assert_close(run(device, op(name), a=a, b=b), expected, OPS[name].epsilons)


def test_pow_is_accurate_for_large_results(device):
    a, b = np.geomspace(1e-6, 1e6, 201, dtype=np.float32)[:, None], array(-6, -2.5, 0.5, 2, 3, 6)
    assert_close(
        run(device, op("pow"), a=a, b=b), in_float64(np.power, [a, b]), OPS["pow"].epsilons
    )


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_a_saturated_activation_has_a_finite_slope(device, name):
    x = array(-1e18, -1e4, -100, 100, 1e4, 1e18)
    (slope,) = gradients(device, op(name), np.ones(6), x=x)
    below, above = 0.01 * (name == "leaky_relu"), name not in {"sigmoid", "tanh"}
    assert_close(slope, np.repeat([below, above], 3), 1, scale=1)


@pytest.mark.parametrize("name", ACTIVATIONS)
@pytest.mark.float32
def test_nan_passes_through_a_dense_layer_in_its_own_row(device, name):
    x = floats(np.random.default_rng(0), (19, 7))
    x[11, 3] = NAN
    y = run(device, op("dense", units=37, activation=name), x=x)
    assert np.isnan(y[11]).all()
    assert np.isfinite(np.delete(y, 11, axis=0)).all()


@pytest.mark.parametrize("name", ["sum", "max", "min", "argmax", "softmax", "log_softmax"])
@pytest.mark.parametrize("special", [NAN, INF, -INF])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_special_value_counts_wherever_it_lies(device, name, special, axis):
    x = floats(np.random.default_rng(0), (40, 40))
    np.fill_diagonal(x[:37], special)
    row = OPS[name]
    expected = in_float64(lambda x: row.reference(x, axis=axis), [x])
    scale = row.scale and in_float64(lambda x: row.scale(x, axis=axis), [x])
    assert_close(run(device, op(name, axis=axis), x=x), expected, row.epsilons, scale)


@pytest.mark.parametrize("offset", [-3e4, 3e4])
def test_large_logits_lose_no_accuracy(device, offset):
    logits, labels = floats(np.random.default_rng(0), (5, 21)) + np.float32(offset), np.arange(5)
    probabilities = in_float64(ref.softmax, [logits])
    assert_close(run(device, op("softmax"), x=logits), probabilities, 8)
    losses = op("cross_entropy", reduction="none")
    expected = -np.log(probabilities.diagonal())
    assert_close(run(device, losses, logits=logits, labels=labels), expected, 4)
    (slope,) = gradients(device, losses, np.ones(5), logits=logits, labels=labels)
    assert_close(slope, probabilities - np.eye(5, 21), 4, scale=1)


def test_a_class_masked_by_minus_infinity_takes_no_part(device):
    inputs = {"logits": array([0, -INF, 0]), "labels": np.array([2])}
    assert_close(run(device, op("cross_entropy"), **inputs), np.asarray(np.log(2)), 2)
    assert_close(gradients(device, op("cross_entropy"), 1, **inputs)[0], array([0.5, 0, -0.5]), 2)


@pytest.mark.parametrize(("shape", "axis"), [((1 << 20,), 0), ((1 << 18, 3), 0), ((3, 1 << 18), 1)])
def test_a_long_sum_does_not_drift(device, shape, axis):
    """A running float32 total of these is off by thousands of epsilons."""
    x = np.full(shape, 0.1, np.float32)
    assert_close(run(device, op("sum", axis=axis), x=x), np.asarray(x.sum(axis, float)), 64)


@pytest.mark.parametrize(
    ("name", "slope"), [("relu", 0), ("abs", 0), ("leaky_relu", 0.01), ("elu", 1)]
)
def test_the_slope_at_a_kink_is_pytorchs(device, name, slope):
    assert gradients(device, op(name), 1, x=array(0))[0] == np.float32(slope)


@pytest.mark.parametrize(("name", "sign"), [("max", 1), ("min", -1)])
def test_ties_share_the_gradient(device, name, sign):
    x = sign * array([2, 2, 1, 2, 2], [0, 3, 0, 0, 0])
    (slope,) = gradients(device, op(name, axis=1), [4, 5], x=x)
    assert slope.tolist() == [[1, 1, 0, 1, 1], [0, 5, 0, 0, 0]]
    a, b = gradients(device, op(f"{name}imum"), 2, a=sign * array(1, 2, 3), b=sign * array(2, 2, 2))
    assert (a.tolist(), b.tolist()) == ([0, 1, 2], [2, 1, 0])


def test_pow_has_its_slopes_at_zero_and_below(device):
    base, _ = gradients(device, op("pow"), 1, a=array(0, 0, 0, -3, -2), b=array(0, 1, 2, 2, 3))
    assert_close(base, array(0, 1, 0, -6, 12), 4)
    _, exponent = gradients(device, op("pow"), 1, a=array(0, 0), b=array(1, 2))
    assert exponent.tolist() == [0, 0]


def test_detach_stops_a_gradient_and_a_float32_cast_does_not(device):
    x = array(1, -2, 3)
    (slope,) = gradients(device, lambda g, x: g.cast(x, "float32") * g.detach(x), 1, x=x)
    assert slope.tolist() == x.tolist()


@pytest.mark.parametrize("source", ["float32", "float64"])
@pytest.mark.parametrize("target", [dtype for dtype in DTYPES if "int" in dtype])
def test_a_cast_to_integers_truncates_and_saturates(device, source, target):
    x = np.array([NAN, INF, 1e30, -INF, -1e30, 2.9, -0.9] * 5, source)
    low, high = np.iinfo(target).min, np.iinfo(target).max
    assert (
        run(device, op("cast", dtype=target), x=x).tolist() == [0, high, high, low, low, 2, 0] * 5
    )


@pytest.mark.parametrize("p", [0, 0.1, 0.5, 0.9, 1])
def test_dropout_drops_its_share_and_rescales_the_rest(device, p):
    x = np.ones((200, 201), np.float32)
    (mask,) = gradients(device, op("dropout", p=p), 1, training=True, x=x)
    kept = mask != 0
    assert_close(mask[kept] * np.float32(1 - p), x[kept], 4)
    for events, chance in (kept, 1 - p), (kept[:, 1:] & kept[:, :-1], (1 - p) ** 2):
        assert abs(events.mean() - chance) <= 6 * np.sqrt(chance * (1 - chance) / events.size)


def test_dropout_has_one_mask_for_both_passes_and_one_for_each_layer(device):
    def two_layers(graph, a, b, probe):
        return graph.dropout(a) * probe + graph.dropout(b)

    ones = np.ones(1000, np.float32)
    first, second, forward = gradients(device, two_layers, 1, True, a=ones, b=ones, probe=ones)
    assert first.tolist() == forward.tolist()
    assert 0.4 < (first == second).mean() < 0.6
