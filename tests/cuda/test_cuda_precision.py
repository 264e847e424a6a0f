"""Models at the precisions of the tensor cores."""

import copy
import pickle

import numpy as np
import pytest
from cuda_support import (
    WORDS,
    convolutional_network,
    network,
    pictures,
    samples,
    sentences,
    transformer,
)
from fresh_process import run_python
from language_model import network as language_model

import headrace as hr

REDUCED = ["tf32", "bfloat16"]
PROBLEMS = {
    "dense": (network, samples),
    "convolutional": (convolutional_network, pictures),
    "language": (lambda: language_model(WORDS, 16), sentences),
    "transformer": (transformer, sentences),
}


def model_at(precision, graph):
    try:
        return hr.Model(graph, "cuda", precision=precision)
    except hr.DeviceError as error:
        if "compute capability" not in str(error):
            raise
        pytest.skip(str(error))


def to_bfloat16(values):
    """By the definition: the nearest number of 8 significant bits, and from a tie the even one."""
    fraction, exponent = np.frexp(np.asarray(values, np.float64))
    return np.ldexp(np.rint(fraction * 256) / 256, exponent)


def test_the_cpu_has_only_float32(tmp_path):
    model = hr.Model(network())
    model.save(tmp_path / "model.safetensors")
    assert model.precision == hr.load(model.to_bytes()).precision == "float32"
    for make in (
        lambda precision: hr.Model(network(), precision=precision),
        lambda precision: hr.load(tmp_path / "model.safetensors", precision=precision),
        lambda precision: hr.load(model.to_bytes(), precision=precision),
        lambda precision: hr.networks.create("resnet18", precision=precision),
    ):
        with pytest.raises(hr.DeviceError, match=r"CPU has no precision 'bfloat16'.*'cuda'"):
            make("bfloat16")
        with pytest.raises(hr.InvalidArgumentError, match="'tf32' or 'bfloat16', not 'half'"):
            make("half")


@pytest.mark.emulator
def test_a_card_without_the_precision_says_what_to_do():
    code = """
for precision in "tf32", "bfloat16", "float32":
    attempt(lambda: hr.Model(network(), "auto", precision=precision))
"""
    *refusals, last = run_python(code, HEADRACE_EMULATOR="chip=t4")
    for precision, refusal in zip(REDUCED, refusals, strict=True):
        assert refusal.startswith("DeviceError cuda:0 (")
        assert f"no precision '{precision}'" in refusal
        assert refusal.endswith("8.0 or more, and this is 7.5; use the precision 'float32'")
    assert last == "worked"


@pytest.mark.cuda
def test_copies_keep_the_precision_and_files_do_not():
    model = model_at("bfloat16", network())
    assert model.to_bytes() == hr.Model(network()).to_bytes()
    trainer = hr.Trainer(model, hr.SGD(), ema_decay=0.5)
    for twin in pickle.loads(pickle.dumps(model)), copy.deepcopy(model), trainer.ema_model():
        assert twin.precision == "bfloat16"
    assert hr.load(model.to_bytes(), "cuda", "tf32").precision == "tf32"
    assert repr(model).endswith("device='cuda:0', precision='bfloat16')")


@pytest.mark.cuda
@pytest.mark.parametrize("activation", [None, "relu", "tanh"])
def test_bfloat16_rounds_operands_and_hidden_values_and_nothing_else(activation):
    g = hr.Graph()
    hidden = g.dense(g.input("x", ("batch", 19)), 21, activation=activation, bias=False, name="a")
    g.output("y", g.dense(hidden, 7, name="b"))
    model = model_at("bfloat16", g)
    x = np.random.default_rng(0).standard_normal((5, 19), np.float32)
    a, b, bias = (model.parameters()[name].numpy() for name in ("a.weight", "b.weight", "b.bias"))

    sums = to_bfloat16(to_bfloat16(x) @ to_bfloat16(a).T)
    finish = {None: lambda sums: sums, "relu": lambda sums: sums.clip(0), "tanh": np.tanh}
    expected = to_bfloat16(finish[activation](sums)) @ to_bfloat16(b).T + bias
    np.testing.assert_allclose(model.run({"x": x})["y"].numpy(), expected, rtol=0, atol=1e-6)


@pytest.mark.emulator
@pytest.mark.parametrize("precision", ["float32", *REDUCED])
def test_a_product_takes_its_epilogue_along_or_else_a_second_pass(emulator, precision):
    g = hr.Graph()
    x = g.input("x", ("batch", 9))
    g.output("y", g.relu(g.dense(x, 9) + x))
    g.output("biased", g.dense(x, 4))
    batch = {"x": np.random.default_rng(0).standard_normal((3, 9), np.float32)}
    results, fused = [], []
    for offered in 1, 0:
        emulator["epilogues"], emulator["fused_products"] = offered, 0
        results.append(hr.Model(g, "cuda", precision=precision).run(batch))
        fused.append(emulator["fused_products"])
    assert fused == [1 if precision == "float32" else 2, 0], "float32's ReLU passes a NaN on"
    for name in "y", "biased":
        np.testing.assert_allclose(*(result[name].numpy() for result in results), atol=1e-6)


def small_integers(rng, shape):
    return rng.integers(-1, 2, shape).astype(np.float32)


CONVOLUTIONS = {
    "first layer": (3, 8, 3, {"padding": 1}),
    "pointwise": (8, 12, 1, {}),
    "pointwise with a stride": (8, 4, 1, {"stride": 2}),
    "strided": (4, 6, 3, {"stride": 2, "padding": 1}),
    "dilated": (5, 3, 2, {"dilation": 2, "padding": 3}),
    "grouped": (8, 6, 3, {"groups": 2}),
    "grouped pointwise": (6, 9, 1, {"groups": 3}),
    "depthwise": (6, 6, 3, {"groups": 6, "stride": 2, "padding": 1}),
}


@pytest.mark.cuda
@pytest.mark.parametrize("precision", REDUCED)
@pytest.mark.parametrize("case", CONVOLUTIONS)
def test_convolutions_of_small_integers_are_exact(precision, case):
    """The layers around it copy channels, so that what it reads and writes is 16 bits wide."""
    channels, filters, size, options = CONVOLUTIONS[case]
    rng = np.random.default_rng(0)
    g = hr.Graph()

    def copied(x, count):
        return g.convolve(x, g.constant(np.eye(count, dtype=np.float32)[..., None, None]))

    x = copied(g.input("x", ("batch", channels, 9, 7)), channels)
    y = g.conv2d(x, filters, size, activation="relu", name="conv", **options)
    y = copied(y, filters)
    g.output("y", y)
    g.output("loss", g.sum(y * g.constant(small_integers(rng, y.shape[1:]))))
    reference, model = hr.Model(g), model_at(precision, g)
    values = {name: small_integers(rng, value.shape) for name, value in model.parameters().items()}
    batch = {"x": small_integers(rng, (5, channels, 9, 7))}
    results = []
    for each in reference, model:
        each.load_parameters(values)
        results.append({**each.run(batch, ["y"]), **each.gradients(batch, wrt=["x", *values])})
    for name, expected in results[0].items():
        np.testing.assert_allclose(
            results[1][name].numpy(), expected.numpy(), atol=1e-3, err_msg=name
        )


@pytest.mark.cuda
@pytest.mark.parametrize(("precision", "bound"), [("tf32", 0.01), ("bfloat16", 0.05)])
@pytest.mark.parametrize("problem", PROBLEMS)
def test_gradients_are_near_those_of_float32(precision, bound, problem):
    graph, data = PROBLEMS[problem]
    expected, got = (
        np.concatenate([value.numpy().ravel() for value in model.gradients(data(16)).values()])
        for model in (hr.Model(graph()), model_at(precision, graph()))
    )
    assert 0 < np.linalg.norm(got - expected) < bound * np.linalg.norm(expected)


@pytest.mark.emulator
@pytest.mark.parametrize("precision", REDUCED)
@pytest.mark.parametrize("problem", PROBLEMS)
def test_every_product_reaches_the_tensor_cores(emulator, monkeypatch, precision, problem):
    monkeypatch.setenv("HEADRACE_CUDA_RECURRENCE", "stepwise")
    graph, data = PROBLEMS[problem]
    counters = {name: f"{name}_products" for name in ("float32", *REDUCED)}
    for counter in counters.values():
        emulator[counter] = 0
    hr.Model(graph(), "cuda", precision=precision).gradients(data(4), training=True)
    used = {name for name, counter in counters.items() if emulator[counter] > 0}
    assert used == {precision}
    assert emulator[counters[precision]] >= 5


@pytest.mark.cuda
def test_bfloat16_halves_the_memory_between_products_and_leaves_winograd_aside():
    g = hr.Graph()
    x = g.input("x", (8, 32, 8, 8))
    for _ in range(6):
        x = g.relu(g.batch_norm(g.conv2d(x, 32, 3, padding=1)))
    g.output("loss", g.mean(x))
    batch = {"x": np.ones((8, 32, 8, 8), np.float32)}
    wide, narrow = (model_at(each, g).profile(batch, True, repeats=1) for each in REDUCED)
    gradients = 4 * wide.parameters
    assert narrow.memory_bytes - gradients < 0.65 * (wide.memory_bytes - gradients)
    assert {layer.algorithm for layer in narrow.layers if layer.op == "conv2d"} == {"direct"}


@pytest.mark.cuda
@pytest.mark.parametrize(
    ("problem", "lr"), [("convolutional", 0.004), ("language", 0.02), ("transformer", 0.004)]
)
def test_training_in_bfloat16_follows_the_loss_curve_of_float32(monkeypatch, problem, lr):
    monkeypatch.setenv("HEADRACE_CUDA_RECURRENCE", "stepwise")  # The other path is float32.
    graph, data = PROBLEMS[problem]

    def curve(model):
        feeder = hr.Feeder(hr.ArraySource(data(256)), 32, shuffle=True, device=model.device)
        return np.array(hr.Trainer(model, hr.Adam(lr)).fit(feeder, epochs=6))

    expected = curve(hr.Model(graph()))
    assert expected[-1] < 0.7 * expected[0]
    np.testing.assert_allclose(curve(model_at("bfloat16", graph())), expected, rtol=0.02)


@pytest.mark.cuda
def test_parts_of_a_weight_leave_no_rounded_copies_behind():
    g = hr.Graph()
    x = g.input("x", (1, "rows"))
    part = g.dynamic_slice(g.parameter("w", (64, 64)), 0, [0], g.shape(x)[1:2])
    g.output("y", g.matmul(x, part))
    model = model_at("bfloat16", g)
    before = hr.memory_stats("cuda").bytes_in_use
    for rows in range(1, 64):
        model.run({"x": np.ones((1, rows), np.float32)})["y"].numpy()
    assert hr.memory_stats("cuda").bytes_in_use - before < 64 * 64 * 4


@pytest.mark.cuda
def test_the_tf32_variable_leaves_a_relu_passing_nans_on():
    code = """
g = hr.Graph()
g.output("y", g.dense(g.input("x", (2, 4)), 4, activation="relu"))
y = hr.Model(g, "cuda").run({"x": np.full((2, 4), np.nan, np.float32)})["y"]
print(np.isnan(y.numpy()).all())
"""
    assert run_python(code, HEADRACE_TF32="1") == ["True"]
