"""Other activations, clipping, coupled gates and peepholes, against float64 numpy."""

import numpy as np
import pytest
from op_references import sigmoid

import headrace as hr

FUNCTIONS = {
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "leaky_relu(0.2)": lambda x: np.where(x > 0, x, 0.2 * x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "thresholded_relu(0.1)": lambda x: x * (x > 0.1),
    "hardsigmoid": lambda x: np.clip(x / 6 + 0.5, 0, 1),
    "hardsigmoid(0.9, 0.4)": lambda x: np.clip(0.9 * x + 0.4, 0, 1),
    "scaled_tanh(1.5, 0.5)": lambda x: 1.5 * np.tanh(0.5 * x),
    "affine(0.5, -1e-1)": lambda x: 0.5 * x - 0.1,
}
LENGTHS = np.array([2, 0, 4])


def reference(op, arrays, activations, clip=np.inf, input_forget=False, peepholes=False):
    """y and the last part of the final state, one sequence at a time."""
    f, *others = (FUNCTIONS[name] for name in activations)
    weight_ih, weight_hh = arrays["r.weight_ih_l0"], arrays["r.weight_hh_l0"]
    p = np.split(arrays["r.peephole_l0"], 3) if peepholes else (0, 0, 0)
    y, last = np.zeros((3, 4, 2)), np.zeros((1, 3, 2))

    def limited(function, total):
        return function(np.clip(total, -clip, clip))

    for row, length in enumerate(LENGTHS):
        h = c = arrays["state"][0, row]
        for step in range(length):
            a = (weight_ih @ arrays["x"][row, step] + arrays["r.bias_ih_l0"]).reshape(-1, 2)
            s = (weight_hh @ h + arrays["r.bias_hh_l0"]).reshape(-1, 2)
            if op == "rnn":
                h = limited(f, a[0] + s[0])
            elif op == "gru":
                r, z = limited(f, a[:2] + s[:2])
                h = z * h + (1 - z) * limited(others[0], a[2] + r * s[2])
            else:
                i = limited(f, a[0] + s[0] + p[0] * c)
                forget = 1 - i if input_forget else limited(f, a[1] + s[1] + p[1] * c)
                c = forget * c + i * limited(others[0], a[2] + s[2])
                h = limited(f, a[3] + s[3] + p[2] * c) * others[1](c)
            y[row, step] = h
        last[0, row] = c if op == "lstm" else h
    return y, last


@pytest.mark.parametrize(
    ("op", "activations", "options"),
    [
        ("lstm", ["hardsigmoid(0.9, 0.4)", "relu", "softsign"], {}),
        ("lstm", ["sigmoid", "tanh", "tanh"], {"peepholes": True}),
        ("lstm", ["hardsigmoid", "elu", "affine(0.5, -1e-1)"], {"input_forget": True, "clip": 0.6}),
        ("gru", ["sigmoid", "scaled_tanh(1.5, 0.5)"], {"clip": 0.6}),
        ("gru", ["softplus", "thresholded_relu(0.1)"], {}),
        ("rnn", ["leaky_relu(0.2)"], {}),
    ],
)
def test_results_and_gradients(op, activations, options, device):
    rng = np.random.default_rng(1)
    seeds = [rng.uniform(-1, 1, shape).astype(np.float32) for shape in [(3, 4, 2), (1, 3, 2)]]
    g = hr.Graph()
    x, state = g.input("x", ("batch", "steps", 3)), g.input("state", (1, "batch", 2))
    y, final = getattr(g, op)(
        x,
        2,
        lengths=g.input("lengths", ("batch",), "int64"),
        state=(state, state) if op == "lstm" else state,
        activations=", ".join(activations),
        name="r",
        **options,
    )
    g.output("y", y)
    g.output("loss", g.sum(y * seeds[0]) + g.sum((final[1] if op == "lstm" else final) * seeds[1]))
    model = hr.Model(g, device=device, seed=0)
    inputs = {"x": rng.uniform(-1, 1, (3, 4, 3)), "state": rng.uniform(-1, 1, (1, 3, 2))}
    inputs = {name: value.astype(np.float32) for name, value in inputs.items()}
    inputs["x"][np.arange(4) >= LENGTHS[:, None]] = np.nan
    arrays = inputs | {name: value.numpy() for name, value in model.parameters().items()}
    arrays = {name: value.astype(float) for name, value in arrays.items()}
    inputs["lengths"] = LENGTHS

    def loss(name, index, shift):
        moved = arrays[name].copy()
        moved[index] += shift
        results = reference(op, arrays | {name: moved}, activations, **options)
        return sum((result * seed).sum() for result, seed in zip(results, seeds, strict=True))

    expected, _ = reference(op, arrays, activations, **options)
    np.testing.assert_allclose(model.run(inputs)["y"].numpy(), expected, 0, 2e-6)
    gradients = model.gradients(inputs, wrt=list(arrays))
    for name, value in arrays.items():
        slopes = [
            (loss(name, i, 1e-7) - loss(name, i, -1e-7)) / 2e-7 for i in np.ndindex(value.shape)
        ]
        assert np.any(slopes), name
        np.testing.assert_allclose(gradients[name].numpy().ravel(), slopes, 0, 1e-5, err_msg=name)


def test_without_steps_the_state_is_kept(device):
    g = hr.Graph()
    x, c0 = g.input("x", ("batch", "steps", 3)), g.input("c0", (1, "batch", 2))
    _, (_, c) = g.lstm(x, 2, state=(None, c0), peepholes=True, clip=1)
    g.output("c", c)
    inputs = {"x": np.ones((1, 0, 3), np.float32), "c0": np.float32([[[3, 4]]])}
    assert hr.Model(g, device=device).run(inputs)["c"].tolist() == [[[3, 4]]]


@pytest.mark.parametrize(
    ("op", "options", "message"),
    [
        ("rnn", {"activations": "swish"}, "no activation 'swish'; there are: 'sigmoid'"),
        ("rnn", {"activations": ""}, "no activation ''"),
        ("rnn", {"activations": "tanh(1)"}, "too many arguments; it takes 0"),
        ("rnn", {"activations": "elu(1"}, "must be a list"),
        ("rnn", {"activations": "elu(inf)"}, "finite arguments"),
        ("rnn", {"activations": "tanh tanh"}, "must be a list"),
        ("rnn", {"activations": "tanh, tanh"}, "but it lists 2"),
        ("rnn", {"activations": "elu", "nonlinearity": "relu"}, "not both"),
        ("lstm", {"activations": "relu"}, "as many functions as 'sigmoid, tanh, tanh'"),
        ("gru", {"clip": 0}, "clip must be positive"),
        ("gru", {"clip": float("nan")}, "clip must be positive"),
        ("lstm", {"peepholes": True, "algorithm": "fused"}, "the fused kernels have no"),
    ],
)
def test_bad_options_are_refused(op, options, message):
    g = hr.Graph()
    with pytest.raises(hr.InvalidArgumentError, match=message):
        getattr(g, op)(g.input("x", ("batch", "steps", 3)), 2, **options)


def test_the_number_of_steps_may_depend_on_the_data(device):
    g = hr.Graph()
    x = g.input("x", (1, "steps", 3))
    kept = g.squeeze(g.nonzero(g.input("keep", ("steps",), "bool")), 1)
    g.output("all", g.rnn(x, 2, activations="softplus", name="r")[0])
    some = g.take(x, kept, axis=1)
    g.output("some", g.rnn(some, 2, activations="softplus", name="r", reuse=True)[0])
    inputs = {"x": np.ones((1, 3, 3), np.float32), "keep": np.array([True, False, True])}
    results = hr.Model(g, device=device).run(inputs)
    np.testing.assert_array_equal(results["some"].numpy(), results["all"].numpy()[:, :2])
