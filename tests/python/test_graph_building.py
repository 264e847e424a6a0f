"""Building graphs: the op methods, operators, parameters and refusals."""

import ast
import inspect
import operator
import re

import numpy as np
import pytest

import headrace as hr
from headrace._library import lib, to_str
from headrace.graph.builder import Builder

SIGNATURES = {line.partition("(")[0]: line for line in to_str(lib.hr_op_signatures()).splitlines()}
REQUIRED = inspect.Parameter.empty
X = np.float32([[1, 2], [3, 4]])


def parse(signature):
    """The names of an op's inputs, and the default of each input and attribute."""
    inputs, _, attributes = re.fullmatch(r"\w+\((.*)\) -> (?:\d+|\.\.\.)", signature)[1].partition(
        "; "
    )
    defaults = {x.rstrip("?."): None if "?" in x else REQUIRED for x in inputs.split(", ")}
    input_names = list(defaults)
    for name, kind, default in re.findall(r"(\w+): ([\w|]+\??)(?: = ([^,]+))?", attributes):
        if default:
            literal = default.strip("[]")  # One number stands for a list of one.
            defaults[name] = ast.literal_eval({"true": "1", "false": "0"}.get(literal, literal))
        else:
            defaults[name] = None if kind.endswith("?") else REQUIRED
    return input_names, defaults


def with_state(by_input, pair):
    """The methods of recurrent ops take the inputs h0 and c0 as one `state`."""
    rest = dict(by_input)
    state = [rest.pop(name) for name in ("h0", "c0") if name in rest]
    return {**rest, "state": pair(state) if len(state) == 2 else state[0]} if state else rest


def with_ranges(by_attribute):
    """Methods take the attributes min_x and max_x as one pair `x`."""
    rest = dict(by_attribute)
    names = [name[4:] for name in rest if name.startswith("min_") and f"max_{name[4:]}" in rest]
    ranges = {name: (rest.pop(f"min_{name}"), rest.pop(f"max_{name}")) for name in names}
    return rest | ranges


def compute(build, x=X):
    g = hr.Graph()
    g.output("y", build(g, g.input("x", x.shape, x.dtype)))
    return hr.Model(g).run({"x": x})["y"].numpy()


def test_there_is_a_method_for_each_op_and_no_other():
    assert set(dir(hr.Graph)) - set(dir(Builder)) == {*SIGNATURES, "network", "custom_op"}


@pytest.mark.parametrize("op", SIGNATURES)
def test_a_method_has_the_names_and_defaults_of_its_op(op):
    parameters = inspect.signature(getattr(hr.Graph, op)).parameters
    defaults = {name: p.default for name, p in parameters.items() if name not in ("self", "reuse")}
    expected = with_ranges(with_state(parse(SIGNATURES[op])[1], lambda _: None))
    assert defaults == {**expected, "name": None}


@pytest.mark.parametrize("op", SIGNATURES)
def test_a_method_hands_on_every_argument(op, monkeypatch):
    calls = []

    def record(_, count, *passed, **attributes):
        calls.append((passed, attributes))
        return [None] * (count or 1)

    monkeypatch.setattr(Builder, "_apply_many", record)
    input_names, defaults = parse(SIGNATURES[op])
    g = hr.Graph()
    inputs = {name: [name] for name in input_names}
    if op in ("convolve", "convolve_transposed", "max_pool_indices"):
        inputs["x"] = g.input("x", (1, 1, 1))  # Its rank is read.
    attributes = {name: [n, n] for n, name in enumerate(defaults) if name not in inputs}
    attributes.update({"dtype": "int32"} if "dtype" in attributes else {})
    getattr(g, op)(**with_state(inputs, tuple), **with_ranges(attributes), name="chosen")
    ((passed, passed_attributes),) = calls
    expected = list(inputs.values())
    if "..." in SIGNATURES[op].partition(" -> ")[0]:
        expected += expected.pop()
    assert (passed[:3], passed_attributes) == ((op, expected, "chosen"), attributes)


@pytest.mark.parametrize("op", [operator.add, operator.sub, operator.mul, operator.truediv, pow])
@pytest.mark.parametrize(
    "other",
    [2, 0.5, np.float32(2), np.float64(0.5), np.int64(2), np.float32([2, 1]), np.array([2.0, 1])],
    ids=repr,
)
def test_operators_take_numbers_and_arrays_on_either_side(op, other):
    for build in (lambda _, x: op(x, other), lambda _, x: op(other, x)):
        result = compute(build)
        assert result.dtype == np.float32
        np.testing.assert_allclose(result, build(None, X), rtol=1e-6)


@pytest.mark.parametrize(
    "build",
    [lambda x: -x, lambda x: abs(1 - x), lambda x: x @ X.T, lambda x: X.T @ x, lambda x: x * x],
)
def test_the_other_operators(build):
    np.testing.assert_array_equal(compute(lambda _, x: build(x)), build(X))


def test_a_tensor_is_an_operand():
    np.testing.assert_array_equal(compute(lambda _, x: hr.asarray(X) - x * 3), X * -2)


def test_a_number_takes_the_dtype_of_the_value_or_is_refused():
    counts = np.int64([1, 2])
    assert compute(lambda _, x: x + (2**60 + 1), counts).tolist() == [2**60 + 2, 2**60 + 3]
    assert compute(lambda g, x: g.maximum(2, x), counts.astype("i4")).dtype == np.int32
    with pytest.raises(hr.Error, match="int64"):
        compute(lambda _, x: x * 0.5, counts)


def test_values_know_their_shapes():
    g = hr.Graph()
    x = g.input("x", ("batch", 2, 3), np.uint8)
    y = g.dense(g.cast(g.flatten(x), np.float32), 5, name="layer")
    assert (x.name, x.shape, x.ndim, x.dtype) == ("x", ("batch", 2, 3), 3, "uint8")
    assert repr(y) == "Value('layer', shape=('batch', 5), dtype=float32)"
    assert g.concat([y, y]).shape == (None, 5)
    assert g.sum(y, axis=1).shape == g.sum(y, axis=(1,)).shape == ("batch",)


def test_a_layer_is_shared_only_on_request():
    g = hr.Graph()
    x = g.input("x", (2, 2))
    first = g.dense(x, 2, name="layer")
    with pytest.raises(hr.UnknownNameError, match="layer"):
        g.dense(x, 2, name="layer")
    g.output("y", g.dense(first, 2, name="layer", reuse=True))
    assert list(hr.Model(g).parameters()) == ["layer.weight", "layer.bias"]


def test_parameters_are_created_and_looked_up():
    g = hr.Graph()
    start = X.copy()
    g.parameter("given", value=start)
    start[:] = 0
    g.output("y", g.parameter("given") + g.parameter("ones", shape=2, init="ones"))
    np.testing.assert_array_equal(hr.Model(g).run({})["y"], X + 1)


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda g, x: x + g.input("y", (3,)), hr.ShapeError, r"add.*2.*3"),
        (lambda g, x: x + g.input("y", (2,), "int64"), hr.DTypeError, "int64"),
        (lambda g, x: x + hr.Graph().input("y", (2,)), hr.InvalidArgumentError, "another graph"),
        (lambda g, x: x + None, hr.InvalidArgumentError, "add"),
        (lambda g, x: x + "one", hr.DTypeError, "U3"),
        (lambda g, x: x + 1j, hr.DTypeError, "complex"),
        (lambda g, x: x * 10**400, hr.SizeOverflowError, "mul"),
        (lambda g, x: g.input("x", (2,)), hr.UnknownNameError, "'x'"),
        (lambda g, x: g.input("y", "batch"), hr.ArgumentTypeError, r"\('batch',\)"),
        (lambda g, x: g.input("y", (None, 2)), hr.ArgumentTypeError, "shape"),
        (lambda g, x: g.input("y", (1,) * 9), hr.ShapeError, "9"),
        (lambda g, x: g.output("y", X), hr.ArgumentTypeError, "Value"),
        (lambda g, x: g.parameter("absent"), hr.UnknownNameError, "absent"),
        (lambda g, x: g.parameter("p", (2,), X), hr.InvalidArgumentError, "not both"),
        (lambda g, x: g.parameter("p", init="ones"), hr.InvalidArgumentError, "shape="),
        (lambda g, x: g.dense(x, 2.5), hr.InvalidArgumentError, "units"),
        (lambda g, x: g.dense(x, 2**70), hr.SizeOverflowError, "units"),
        (lambda g, x: g.dense(x, 2, "rellu"), hr.Error, "rellu"),
        (lambda g, x: g.dense(x, 2, name="a\0b"), hr.InvalidArgumentError, "NUL"),
        (lambda g, x: g.argmax(x, axis=None), hr.ArgumentTypeError, "axis"),
        (lambda g, x: g.cast(x, "float16"), hr.DTypeError, "float16"),
        (lambda g, x: g.concat(x), hr.ArgumentTypeError, "sequence"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_the_graph_usable(build, error, cause):
    def refuse_then_build(g, x):
        with pytest.raises(error, match=cause):
            build(g, x)
        return -x

    np.testing.assert_array_equal(compute(refuse_then_build), -X)
