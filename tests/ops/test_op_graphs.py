"""Ops together: what fusion, shared values, reused memory and threads must not change."""

from types import SimpleNamespace

import numpy as np
import pytest
from op_cases import floats, pick
from op_checks import assert_close, assert_gradients_match, build_model, declare, in_float64
from op_table import OPS

import headrace as hr

# Stands in for a graph, and computes at once.
NUMPY = SimpleNamespace(**{name: row.reference for name, row in OPS.items()})

# Each makes a (SIDE, SIDE) value from two. They are smooth, and keep values near 1.
SIDE = 5
STEPS = [
    lambda g, a, b: g.add(a, b) * 0.5,
    lambda g, a, b: g.sub(a, b) * 0.5,
    lambda g, a, b: g.mul(g.tanh(a), b),
    lambda g, a, b: g.div(a, g.exp(g.sigmoid(b))),
    lambda g, a, b: g.matmul(a, b) * 0.2,
    lambda g, a, b: g.tanh(g.matmul(g.transpose(a), b * 0.2)),
    lambda g, a, b: g.linear(a * 0.2, b, bias=g.mean(a, axis=0)),
    lambda g, a, b: g.sigmoid(g.linear(a, b)),
    lambda g, a, b: g.add(g.softmax(a, axis=0), g.mean(b, axis=1, keepdims=True)),
    lambda g, a, b: g.slice(g.add(a, g.transpose(b)), axis=1, step=-1) * 0.5,
    lambda g, a, _: g.reshape(g.flatten(a, start_axis=0), (SIDE, -1)),
    lambda g, a, _: g.transpose(a),
    lambda g, a, _: g.dropout(a),
    lambda g, a, _: g.silu(a),
]


def random_program(rng):
    """Returns all the values that it computes. Any may be used many times, or never."""
    plan = [
        (pick(rng, STEPS), rng.integers(max(0, known - 3), known), rng.integers(known))
        for known in range(2, 10)
    ]

    def program(g, *inputs):
        values = list(inputs)
        for step, first, second in plan:
            values.append(step(g, values[first], values[second]))
        return values

    return program


@pytest.mark.parametrize("seed", range(60))
def test_a_random_graph_matches_its_reference(device, seed):
    rng = np.random.default_rng(seed)
    program = random_program(rng)
    inputs = {name: floats(rng, (SIDE, SIDE)) / np.float32(2) for name in "ab"}
    weights = floats(rng, (SIDE, SIDE)) / np.float32(2)

    def total(g, a, b):
        values = program(g, a, b)
        return values[-1] + values[-2] + a * b

    def reference(a, b):
        return total(NUMPY, a, b)

    model = build_model(device, total, inputs, symbolic=seed % 2, weights=weights)
    assert_close(model.run(inputs)["y"].numpy(), in_float64(reference, inputs.values()), 8, scale=1)
    found = model.gradients(inputs, "score", list(inputs))
    assert_gradients_match(rng, found, reference, inputs, weights, f"seed {seed}")

    graph = hr.Graph()
    for index, value in enumerate(
        program(graph, *(declare(graph, *item) for item in inputs.items()))
    ):
        graph.output(f"value{index}", value)
    expected = in_float64(lambda a, b: program(NUMPY, a, b), inputs.values())
    wanted = rng.permutation(len(expected))[:4]
    outputs = hr.Model(graph, device=device).run(inputs, [f"value{index}" for index in wanted])
    for index in wanted:
        assert_close(outputs[f"value{index}"].numpy(), expected[index], 8, scale=1)


def test_a_shared_layer_gathers_the_gradient_of_each_use(device):
    rng = np.random.default_rng(0)
    x, weights = floats(rng, (3, 6)), floats(rng, (3, 6))

    def thrice(g, x):
        for use in range(3):
            x = g.dense(x, 6, activation="tanh", name="cell", reuse=use > 0)
        return x

    def reference(x, weight, bias):
        for _ in range(3):
            x = np.tanh(x @ weight.T + bias)
        return x

    model = build_model(device, thrice, {"x": x}, weights=weights)
    arrays = {"x": x} | {name: tensor.numpy() for name, tensor in model.parameters().items()}
    found = model.gradients({"x": x}, "score", list(arrays))
    assert_gradients_match(rng, found, reference, arrays, weights, "three uses")


def test_a_long_concat_gives_gradients_to_some_parts_and_sums_those_that_repeat(device):
    graph = hr.Graph()
    a, b, fixed = (graph.input(name, (2, f"{name}_width")) for name in ("a", "b", "fixed"))
    whole = graph.concat([fixed, a, b] * 200, axis=1)
    graph.output("loss", graph.sum(whole * graph.input("weights", (2, "width"))))
    inputs = {"a": (2, 3), "b": (2, 0), "fixed": (2, 1)}
    inputs = {name: np.zeros(shape, np.float32) for name, shape in inputs.items()}
    weights = np.arange(1600, dtype=np.float32).reshape(2, 800)
    found = hr.Model(graph, device).gradients(inputs | {"weights": weights}, wrt=["a", "b"])
    assert np.array_equal(found["a"].numpy(), weights.reshape(2, 200, 4).sum(1)[:, 1:])
    assert found["b"].shape == (2, 0)


def test_one_model_serves_more_shapes_than_it_caches(device):
    graph = hr.Graph()
    x = graph.input("x", ("rows", "columns"))
    graph.output("y", graph.concat([graph.sum(x * x, axis=0), graph.flatten(x, 0)]))
    model = hr.Model(graph, device=device)
    rng = np.random.default_rng(0)
    inputs = [rng.integers(-9, 9, rng.integers(0, 14, 2)).astype(np.float32) for _ in range(300)]
    outputs = [model.run({"x": x})["y"] for x in inputs]
    for x, y in zip(inputs, outputs, strict=True):
        assert np.array_equal(y.numpy(), np.concatenate([(x * x).sum(0), x.ravel()]))


@pytest.fixture
def restore_threads():
    threads = hr.get_num_threads()
    yield
    hr.set_num_threads(threads)


@pytest.mark.usefixtures("restore_threads")
@pytest.mark.parametrize("batch", [1, 64, 701])
def test_the_thread_count_changes_no_bit(batch):
    rng = np.random.default_rng(0)
    inputs = {"x": floats(rng, (batch, 520)), "label": rng.integers(130, size=batch)}

    def network(g, x, label):
        hidden = g.dropout(g.dense(x, 300, activation="gelu"))
        hidden = hidden - g.mean(hidden, axis=0) * g.max(g.softmax(hidden), axis=1, keepdims=True)
        return g.cross_entropy(g.dense(hidden, 130), label) + g.mean(hidden * hidden)

    def train(threads):
        hr.set_num_threads(threads)
        model = build_model("cpu", network, inputs)
        trainer = hr.Trainer(model, hr.Adam(), loss="y", clip_grad_norm=0.1)
        results = [trainer.step(inputs, outputs=["y"])["y"] for _ in range(2)]
        results += [*model.gradients(inputs, "y").values(), *model.parameters().values()]
        return b"".join(tensor.numpy().tobytes() for tensor in results)

    assert len({train(threads) for threads in (1, 2, 3, 7)}) == 1
