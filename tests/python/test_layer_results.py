"""Any layer's result and gradient, by name."""

import numpy as np
import pytest
from python_support import classifier, new_trainer, samples, weights

import headrace as hr

BATCH = samples(8)


def arrays(tensors):
    return {name: tensor.numpy() for name, tensor in tensors.items()}


def random(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def hidden_of(model):
    w = arrays(model.parameters())
    return np.maximum(BATCH["x"] @ w["hidden.weight"].T + w["hidden.bias"], 0)


def test_a_run_gives_a_layer_from_the_inputs_that_it_needs(device):
    model = hr.Model(classifier(), device)
    results = model.run({"x": BATCH["x"]}, ["hidden", "logits", "head"])
    np.testing.assert_allclose(results["hidden"], hidden_of(model), atol=1e-6)
    np.testing.assert_array_equal(results["head"], results["logits"])


def test_a_step_gives_a_layer_from_before_its_update(device):
    trainer, twin = new_trainer(device), new_trainer(device)
    expected = hidden_of(trainer.model)
    np.testing.assert_allclose(trainer.step(BATCH, ["hidden"])["hidden"], expected, atol=1e-6)
    twin.step(BATCH)
    assert weights(trainer.model) == weights(twin.model)


def test_a_bound_call_writes_a_layer(device):
    model, hidden = hr.Model(classifier(), device), np.zeros((8, 16), np.float32)
    model.bind({"x": BATCH["x"]}, {"hidden": hidden}).run()
    np.testing.assert_allclose(hidden, hidden_of(model), atol=1e-6)


def test_layers_are_listed_under_names_that_give_them():
    g = hr.Graph()
    y, (h, c) = g.lstm(g.input("x", ("batch", 3, 2)), 4, name="rnn")
    g.output("head", g.dense(y, 5, name="head") * 0)
    g.output("h", h)
    g.output("c", c)
    model = hr.Model(g)
    listed = {layer.name: layer.shape for layer in model.layers()}
    assert list(listed) == ["rnn", "rnn[1]", "rnn[2]", "head[0]", "mul_0"]
    assert listed["head[0]"] == ("batch", 3, 5)
    results = arrays(model.run({"x": random(2, 3, 2)}, [*listed, "head", "h", "c"]))
    assert not results["head"].any()  # The output takes precedence.
    assert results["head[0]"].all()
    np.testing.assert_array_equal(results["rnn[1]"], results["h"])
    np.testing.assert_array_equal(results["rnn[2]"], results["c"])


def images(cut=None):
    """Layers that the compiler fuses, moves to another layout or raises to one op. With `cut`, the
    input "nudge" is added to that layer's result, and so has its gradient."""
    g = hr.Graph()

    def layer(op, *inputs, name, **settings):
        y = getattr(g, op)(*inputs, name=name, **settings)
        return y + g.input("nudge", y.shape) if name == cut else y

    x = layer("pad", g.input("x", (2, 3, 6, 5)), [(0, 0), (0, 0), (1, 1), (1, 1)], name="pad")
    conv = layer("conv2d", x, 4, 3, name="conv")
    norm = layer("batch_norm", conv, name="norm")
    silu = layer("mul", norm, layer("sigmoid", norm, name="gate"), name="silu")
    dropped = layer("dropout", silu, name="dropout")  # In evaluation it is its input.
    total = layer("add", layer("conv2d", dropped, 4, 1, name="mix"), silu, name="residual")
    tokens = layer("reshape", layer("relu", total, name="relu"), (2, 4, 30), name="tokens")
    scores = layer("matmul", tokens, g.transpose(tokens, (0, 2, 1)), name="scores")
    mixed = g.matmul(layer("softmax", scores, name="weights"), tokens)
    g.output("loss", g.sum(mixed * random(2, 4, 30)) + g.sum(g.slice(conv, 1, stop=2)))
    return g


IMAGE_LAYERS = [
    *("pad", "conv", "norm", "gate", "silu", "dropout"),
    *("mix", "residual", "relu", "tokens", "scores", "weights"),
]


def test_results_are_the_same_alone_and_together_and_have_channels_first(device):
    model, inputs = hr.Model(images(), device), {"x": random(2, 3, 6, 5)}
    together = arrays(model.run(inputs, IMAGE_LAYERS))
    for name in IMAGE_LAYERS:
        np.testing.assert_allclose(model.run(inputs, [name, "loss"])[name], together[name], 0, 1e-5)
    w = arrays(model.parameters())
    windows = np.lib.stride_tricks.sliding_window_view(together["pad"], (3, 3), (2, 3))
    conv = np.einsum("nchwij,ocij->nohw", windows, w["conv.weight"]) + w["conv.bias"][:, None, None]
    np.testing.assert_allclose(together["conv"], conv, 0, 1e-5)


@pytest.mark.parametrize("name", IMAGE_LAYERS)
def test_a_layers_gradient_is_that_of_an_input_added_to_it(device, name):
    model, inputs = hr.Model(images(), device), {"x": random(2, 3, 6, 5)}
    alone = model.gradients(inputs, wrt=[name])[name]
    nudged = inputs | {"nudge": np.zeros(alone.shape, np.float32)}
    expected = hr.Model(images(name), device).gradients(nudged, wrt=["nudge"])["nudge"].numpy()
    assert expected.any()
    together = model.gradients(inputs, wrt=[*IMAGE_LAYERS, "conv.weight", "x"])[name]
    for gradient in (alone, together):
        np.testing.assert_allclose(gradient, expected, 0, 1e-5 * abs(expected).max())


def test_a_layer_that_the_loss_ignores_has_a_gradient_of_zeros(device):
    g = hr.Graph()
    x = g.input("x", ("n",))
    g.output("aside", g.exp(x, name="exp"))
    g.output("loss", g.sum(g.detach(g.tanh(x, name="tanh")) * x))
    gradients = hr.Model(g, device).gradients(
        {"x": random(3)}, wrt=["exp", "tanh", "aside", "loss"]
    )
    assert [t.tolist() for t in gradients.values()] == [[0, 0, 0]] * 3 + [1]


def test_layers_around_branches_and_loops(device):
    g = hr.Graph()
    x = g.input("x", (2,))
    taken = g.cond(g.sum(x) > 0, g.mul(x, 2, name="double"), x * 3, name="branch")
    step, state = g.begin_loop(g.input("count", (), "int64"), [taken])
    (last,) = g.end_loop(step, [g.mul(state, 5, name="body")], name="loop")
    g.output("loss", g.sum(last))
    model = hr.Model(g, device)
    assert {"double", "branch", "loop"} < {layer.name for layer in model.layers()}
    assert "body" not in {layer.name for layer in model.layers()}
    for sign, factor in ((1, 2), (-1, 3)):
        inputs = {"x": np.float32([1, 2]) * sign, "count": np.int64(2)}
        assert model.run(inputs, ["branch"])["branch"].tolist() == (inputs["x"] * factor).tolist()
        gradients = model.gradients(inputs, wrt=["double", "branch", "loop"])
        assert [t.tolist()[0] for t in gradients.values()] == [25 * (sign > 0), 25, 1]
    with pytest.raises(hr.InvalidArgumentError, match="'body' is inside a loop"):
        model.run(inputs, ["body"])


def test_an_imported_model_keeps_its_layers(device):
    model = hr.Model(classifier(), device)
    imported = hr.load(model.to_bytes("onnx"), device)
    results = imported.run(BATCH, [layer.name for layer in imported.layers()])
    assert any(
        t.shape == (8, 16) and np.allclose(t, hidden_of(model), atol=1e-6) for t in results.values()
    )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.run(BATCH, ["hiden"]), hr.UnknownNameError, r"did you mean 'hidden'\?"),
        (lambda m: m.run(BATCH, ["entropy"]), hr.UnknownNameError, "mean 'cross_entropy_0'"),
        (lambda m: m.run(BATCH, ["hidden[1]"]), hr.UnknownNameError, "mean 'hidden'"),
        (lambda m: m.run(BATCH, ["zzz"]), hr.UnknownNameError, "layer; the outputs are: 'logits'"),
        (lambda m: m.run(BATCH, ["z" * 10**6]), hr.UnknownNameError, r"z\.\.\.', and no such"),
        (lambda m: m.gradients(BATCH, wrt=["head.bais"]), hr.UnknownNameError, "mean 'head.bias'"),
        (lambda m: m.gradients(BATCH, wrt=["best"]), hr.DTypeError, "'best' is int64"),
    ],
)
def test_a_bad_name_is_explained(call, error, message):
    g = classifier()
    g.argmax(g.input("other", (3,)), 0, name="best")
    with pytest.raises(error, match=message):
        call(hr.Model(g))


def test_float64_is_rounded_for_a_float32_input(device):
    wide = BATCH | {"x": BATCH["x"].astype(np.float64) * (1 + 1e-10)}
    trainer, twin = new_trainer(device), new_trainer(device)
    model = trainer.model
    on_device = wide | {"x": hr.asarray(wide["x"]).to(device)}
    for inputs in (wide, on_device, wide | {"x": wide["x"].tolist()}):
        np.testing.assert_array_equal(model.run(inputs)["logits"], model.run(BATCH)["logits"])
    np.testing.assert_array_equal(
        model.gradients(wide, wrt=["x"])["x"], model.gradients(BATCH, wrt=["x"])["x"], strict=True
    )
    trainer.step(wide)
    twin.step(BATCH)
    assert weights(model) == weights(twin.model)
    with pytest.raises(hr.DTypeError, match="'label' is float64"):
        model.run(wide | {"label": np.zeros(8)})


def test_a_bound_call_and_a_decoder_read_float64(device):
    g = hr.Graph()
    g.output("present", g.input("past", (2,)) + g.input("x", (2,)))
    model, x, out = hr.Model(g, device), np.zeros(2), np.zeros(2, np.float32)
    call = model.bind({"past": np.ones(2), "x": x}, {"present": out})
    x[:] = 3, 4
    call.run()
    assert out.tolist() == [4, 5]
    decoder = hr.Decoder(model, outputs=["present"])
    decoder.run({"past": np.ones(2), "x": x})
    assert decoder.run({"x": x})["present"].tolist() == [7, 9]
