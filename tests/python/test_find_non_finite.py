"""Model.find_non_finite."""

import numpy as np
import pytest
from python_support import classifier, new_feeder, samples, weights

import headrace as hr

INF = np.inf
SEES = np.tril(np.ones((3, 3), bool))
MASK = np.where(SEES, 0, -INF).astype(np.float32)


def place(report):
    return report and (report.kind, report.name, report.backward)


def search(device, build, x, **more):
    """In the sum of what `build` makes of x, which is first multiplied by a parameter of ones."""
    g, x = hr.Graph(), np.float32(x)
    scaled = g.mul(g.input("x", x.shape), g.parameter("w", x.shape, init="ones"), name="scaled")
    others = [g.input(name, value.shape) for name, value in more.items()]
    g.output("loss", g.sum(build(g, scaled, *others), name="total"))
    return hr.Model(g, device).find_non_finite({"x": x, **more})


def test_a_sound_batch_gives_nothing(device):
    model = hr.Model(classifier(dropout=0.5), device)
    assert model.find_non_finite(next(iter(new_feeder(device=device)))) is None


@pytest.mark.parametrize("bad", [np.nan, INF, -INF])
def test_an_input_or_a_parameter_is_named(device, bad):
    model, batch = hr.Model(classifier(), device), samples(4)
    batch["x"][2, 1] = bad
    report = model.find_non_finite(batch)
    assert place(report) == ("input", "x", False)
    assert str(report) == f"the input 'x' holds {'a NaN' if np.isnan(bad) else 'an infinity'}"
    for name in ("head.bias", "hidden.bias"):
        model = hr.Model(classifier(), device)
        bias = model.parameters()[name].numpy()
        bias[0] = bad
        model.load_parameters({name: bias}, strict=False)
        assert place(model.find_non_finite(samples(4))) == ("parameter", name, False)


@pytest.mark.parametrize(
    ("op", "x", "what"),
    [("log", -1, "a NaN"), ("log", 0, "an infinity"), ("exp", 99, "an infinity")],
)
def test_the_first_layer_of_a_chain_is_named(device, op, x, what):
    report = search(device, lambda g, x: getattr(g, op)(x + 0, name="bad") * 0 + 1, [1, x])
    assert place(report) == ("layer", "bad", False)
    assert report.message == f"the layer 'bad' ({op}) makes {what} in the forward pass"


def test_a_flaw_that_spoils_the_loss_comes_before_one_that_is_absorbed(device):
    def build(g, x):
        return g.tanh(g.exp(x, name="absorbed")) + g.log(x, name="harmful")

    assert search(device, build, [99, -1]).name == "harmful"
    assert search(device, build, [99, 1]).name == "absorbed"


def test_the_backward_pass_names_the_one_reader_at_fault(device):
    report = search(device, lambda g, x: g.tanh(x) + g.sqrt(x, name="root") + g.exp(x), [1, 0])
    assert place(report) == ("layer", "root", True)
    assert report.message == (
        "the layer 'root' (sqrt) makes an infinity in the backward pass, "
        "in the gradient of 'scaled'"
    )


def test_the_backward_pass_is_followed_through_layers_of_every_kind(device):
    g = hr.Graph()
    x = g.layer_norm(g.embedding(g.input("tokens", (2, 4), "int64"), 9, 6))
    x = g.dropout(g.attention(x, x, g.lstm(x, 6)[0], causal=True))
    x = g.max_pool2d(g.batch_norm(g.conv2d(g.unsqueeze(x, 1), 3, 3, padding=1)), 2)
    g.output("loss", g.sqrt(g.sum(g.dense(g.flatten(x), 2)) * 0, name="root"))
    report = hr.Model(g, device).find_non_finite({"tokens": np.arange(8).reshape(2, 4)})
    assert place(report) == ("layer", "root", True)


def test_a_running_variance_may_overflow(device):
    g = hr.Graph()
    g.output("loss", g.sum(g.batch_norm(g.input("x", (2, 1)), affine=False, name="norm")))
    report = hr.Model(g, device).find_non_finite({"x": [[1e20], [-1e20]]})
    assert str(report) == "the parameter 'norm.running_var' gets an infinity in its update"


def test_a_gradient_that_no_parameter_gets_does_not_count(device):
    assert search(device, lambda g, x, z: x + g.sqrt(z + 0), [1], z=np.float32([0])) is None


def test_without_parameters_the_inputs_are_differentiated(device):
    g = hr.Graph()
    g.output("loss", g.sum(g.sqrt(g.input("x", (1,)), name="root")))
    assert place(hr.Model(g, device).find_non_finite({"x": [0.0]})) == ("layer", "root", True)


def test_a_sum_of_finite_gradients_may_overflow(device):
    g = hr.Graph()
    w = g.parameter("w", (), init="zeros")
    g.output("loss", w * 2e38 + w * 2e38)
    report = hr.Model(g, device).find_non_finite({})
    assert str(report) == "the parameter 'w' gets an infinity in its gradient"


MASKED = {
    "constant": lambda g, x, mask: g.softmax(x + MASK),
    "where": lambda g, x, mask: g.softmax(g.where(g.constant(SEES), x, -INF)),
    "input": lambda g, x, mask: g.softmax(x + g.reshape(mask, (1, 3, 3))),
    "logarithm": lambda g, x, mask: g.softmax(x + g.log(g.constant(np.float32(SEES)))),
    "attention": lambda g, x, mask: g.attention(x, x, x, mask=mask),
}


@pytest.mark.parametrize("kind", MASKED)
def test_a_mask_does_not_count_and_hides_nothing(device, kind):
    def before(g, x, mask):
        return MASKED[kind](g, g.log(x, name="bad"), mask)

    def after(g, x, mask):
        return g.log(MASKED[kind](g, x, mask) - 5, name="bad")

    x = np.ones((1, 3, 3))
    assert search(device, MASKED[kind], x, mask=MASK) is None
    assert search(device, before, -x, mask=MASK).name == "bad"
    assert search(device, after, x, mask=MASK).name == "bad"


def test_the_layer_that_turns_a_mask_into_a_nan_is_named(device):
    def overflowing(g, x, mask):
        return g.attention(x, x, x, mask=mask, name="attend")

    assert search(device, overflowing, np.full((1, 3, 3), 1e30), mask=MASK).name == "attend"
    assert (
        search(device, lambda g, x: g.mul(x + MASK, 0, name="zero"), np.ones((3, 3))).name == "zero"
    )


def test_a_nan_that_the_graph_tests_for_is_expected(device):
    def fill(g, x, z):
        return x * g.where(g.isnan(z), 0, z)

    assert search(device, fill, [1, 2], z=np.float32([1, np.nan])) is None


def test_only_the_branch_that_is_taken_is_searched(device):
    def build(g, x):
        return g.cond(g.sum(x) > 0, g.log(x, name="yes") + 1, g.sqrt(-x, name="no") + 1)

    assert search(device, build, [1, 2]) is None
    assert search(device, build, [-1, -2]) is None
    assert place(search(device, build, [-1, 2])) == ("layer", "yes", False)
    assert place(search(device, build, [-1, 0])) == ("layer", "no", True)


def test_a_loop_is_one_layer_in_the_forward_pass(device):
    def build(g, x):
        step, state = g.begin_loop(3, [x])
        return g.end_loop(step, [g.sqrt(state, name="root") - 1], name="loop")[0]

    assert search(device, build, [1e4]) is None
    assert place(search(device, build, [1])) == ("layer", "loop", False)
    assert place(search(device, build, [4])) == ("layer", "root", True)


def test_the_mode_and_the_output_can_be_chosen(device):
    g = hr.Graph()
    x = g.input("x", (64,))
    g.output("ratio", g.div(1, g.dropout(x), name="inverse"))
    g.output("log", g.log(x, name="logarithm"))
    model, ones = hr.Model(g, device), np.ones(64)
    assert model.find_non_finite({"x": ones}).name == "inverse"
    assert model.find_non_finite({"x": ones}, training=False) is None
    assert model.find_non_finite({"x": -ones}, training=False).name == "logarithm"
    assert model.find_non_finite({"x": ones}, of="log") is None
    with pytest.raises(hr.UnknownNameError, match="no output 'cost'"):
        model.find_non_finite({"x": ones}, of="cost")
    with pytest.raises(hr.UnknownNameError, match="'x' is missing"):
        model.find_non_finite({})


def test_it_changes_no_weight_statistic_or_random_state(device):
    def train(searches):
        g = hr.Graph()
        y = g.dropout(g.batch_norm(g.dense(g.input("x", ("batch", 6)), 8)))
        g.output("loss", g.sqrt(g.mean(y * y) * g.input("scale", ())))
        model, batch = hr.Model(g, device), {"x": samples(8)["x"], "scale": 1.0}
        for _ in range(2):
            if searches:
                assert model.find_non_finite(batch) is None
                assert model.find_non_finite(batch | {"scale": 0.0}).backward
            hr.Trainer(model, hr.SGD(lr=0.1)).step(batch)
        return weights(model)

    assert train(searches=True) == train(searches=False)


def test_a_frozen_part_behind_a_custom_op_without_a_gradient_is_passed_over():
    g = hr.Graph()
    frozen = g.dense(g.input("x", ("batch", 2)), 2)
    y = g.dense(g.custom_op(np.tanh, [frozen], frozen), 1)
    g.output("loss", g.mean(g.sqrt(y * 0, name="root")))
    report = hr.Model(g).find_non_finite({"x": np.ones((2, 2))})
    assert (report.name, report.backward) == ("root", True)
