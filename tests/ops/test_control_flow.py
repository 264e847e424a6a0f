"""Branches and loops, whether shapes or the data decide them."""

import numpy as np
import pytest

import headrace as hr

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape).astype(np.float32)


def run(model, **inputs):
    return {name: tensor.numpy() for name, tensor in model.run(inputs).items()}


def layers_run(model, **inputs):
    layers = model.profile(inputs, repeats=1).layers
    return {name for layer in layers for name in (layer.name, *layer.fused)}


def test_shapes_pick_a_branch_and_the_other_may_be_invalid(device):
    g = hr.Graph()
    x = g.input("x", ("n",))
    pairs = g.sum(g.reshape(x, (-1, 2)), axis=1, name="pairs")
    half = g.trunc_divide(g.shape(x), 2)
    g.output("y", g.cond(g.equal(half * 2, g.shape(x)), pairs, g.neg(x, name="odd")))
    model = hr.Model(g, device=device)
    even, odd = np.float32([1, 2, 3, 4]), np.float32([1, 2, 3])
    assert run(model, x=even)["y"].tolist() == [3, 7]
    assert run(model, x=odd)["y"].tolist() == [-1, -2, -3]
    assert layers_run(model, x=even) == {"pairs"}
    assert layers_run(model, x=odd) == {"odd"}


def gated(device):
    """A layer, and then one of two more, by the sign of the input's sum."""
    g = hr.Graph()
    x = g.input("x", ("batch", 3))
    hidden = g.tanh(g.dense(x, 3, name="first"))
    up, down = g.dense(hidden, 2, name="up"), g.dense(hidden, 2, name="down")
    y = g.cond(g.greater(g.sum(x, name="total"), 0.0), up, down)
    g.output("y", y)
    g.output("loss", g.mse_loss(y, g.input("target", ("batch", 2))))
    return hr.Model(g, device=device)


def plain(model, device, branch):
    g = hr.Graph()
    hidden = g.tanh(g.dense(g.input("x", ("batch", 3)), 3, name="first"))
    y = g.dense(hidden, 2, name=branch)
    g.output("y", y)
    g.output("loss", g.mse_loss(y, g.input("target", ("batch", 2))))
    twin = hr.Model(g, device=device)
    twin.load_parameters(model.parameters(), strict=False)
    return twin


@pytest.mark.parametrize(("sign", "taken", "other"), [(1, "up", "down"), (-1, "down", "up")])
def test_the_data_picks_a_branch_and_only_that_one_learns(device, sign, taken, other):
    model = gated(device)
    twin = plain(model, device, taken)
    batch = {"x": sign * np.abs(normal(4, 3)), "target": normal(4, 2)}
    np.testing.assert_array_equal(run(model, **batch)["y"], run(twin, **batch)["y"])
    assert {"first", "total", taken} <= layers_run(model, **batch)
    assert other not in layers_run(model, **batch)

    before = model.parameters()
    for trained in model, twin:
        hr.Trainer(trained, hr.SGD(lr=0.1)).step(batch)
    expected = {**before, **twin.parameters()}
    assert not np.array_equal(expected["first.weight"].numpy(), before["first.weight"].numpy())
    for name, value in model.parameters().items():
        np.testing.assert_allclose(value.numpy(), expected[name].numpy(), atol=1e-7, err_msg=name)


def test_evaluation_weights_a_mean_that_an_early_stage_could_give(device):
    g = hr.Graph()
    x, lengths = g.input("x", ("batch", 4)), g.input("lengths", ("batch",), "int64")
    y = x * g.parameter("scale", value=np.float32([1]))
    loss = g.mse_loss(y, x * 0, lengths=lengths)
    g.output("loss", loss)
    g.output("other", g.cond(g.greater(g.sum(x), 0.0), g.mean(x), g.sum(x)))
    g.output("chosen", g.cond(g.greater(loss, 0.0), loss, -loss))
    trainer = hr.Trainer(hr.Model(g, device=device), hr.SGD(lr=0.1))
    data = {"x": np.float32([[1] * 4, [3] * 4]), "lengths": np.int64([1, 3])}
    with hr.Feeder(hr.ArraySource(data), batch_size=1, device=device) as feeder:
        assert trainer.evaluate(feeder, ["loss", "other"]) == {"loss": 7.0, "other": 2.0}
        assert trainer.evaluate(feeder, ["chosen"]) == {"chosen": 7.0}


def test_a_branch_that_is_left_out_is_an_error(device):
    g = hr.Graph()
    g.output("y", g.cond(g.input("flag", (), "bool"), g.input("x", (2,)), name="guard"))
    model = hr.Model(g, device=device)
    assert run(model, flag=np.array(True), x=np.float32([1, 2]))["y"].tolist() == [1, 2]
    with pytest.raises(hr.InvalidArgumentError, match="'guard': its condition is false"):
        run(model, flag=np.array(False), x=np.float32([1, 2]))


def recurrence(device, count):
    """h = tanh(x[t] + h * w), for as many steps as `count` gives."""
    g = hr.Graph()
    x, first = g.input("x", ("steps", "width")), g.input("h", ("width",))
    w = g.parameter("w", value=np.float32([0.5]))
    step, h = g.begin_loop(count(g, x), [first])
    after = g.tanh(g.take(x, step) + h * w, name="cell")
    last, every = g.end_loop(step, [after, after * 2], stacked=1)
    g.output("last", last)
    g.output("every", every)
    g.output("loss", g.sum(last) + g.sum(every))
    return hr.Model(g, device=device)


def reference(x, h, w=0.5):
    every = np.zeros(x.shape)
    for step, row in enumerate(x):
        h = np.tanh(row + h * w)
        every[step] = 2 * h
    return h, every


COUNTS = {
    "shapes": lambda g, x: g.take(g.shape(x), 0),
    "data": lambda g, x: g.input("count", (), "int64"),
}


@pytest.mark.parametrize("decided_by", COUNTS)
@pytest.mark.parametrize("steps", [0, 1, 5])
def test_a_loop_and_its_gradient(device, decided_by, steps):
    model = recurrence(device, COUNTS[decided_by])
    x, h = normal(steps, 3), normal(3)
    inputs = {"x": x, "h": h, "count": np.array(steps)}
    results = run(model, **inputs)
    for name, expected in zip(("last", "every"), reference(x, h), strict=True):
        assert results[name].shape == expected.shape
        np.testing.assert_allclose(results[name], expected, atol=1e-6)

    def loss(w):
        return sum(part.sum() for part in reference(x.astype(float), h.astype(float), w))

    slope = (loss(0.5 + 1e-6) - loss(0.5 - 1e-6)) / 2e-6
    assert model.gradients(inputs, "loss")["w"].item() == pytest.approx(slope, abs=1e-5)


def test_a_loop_too_long_to_unroll_runs_step_by_step():
    x, h = normal(6000, 2), normal(2)
    results = run(recurrence("cpu", COUNTS["shapes"]), x=x, h=h)
    np.testing.assert_allclose(results["every"], reference(x, h)[1], atol=1e-5)


def test_a_while_loop_with_a_branch_a_size_and_a_growing_state(device):
    """The Collatz sequence, and after each of its numbers n, arange(n % 3)."""
    g = hr.Graph()
    start = g.input("n", (1,), "int64")
    step, n, trail = g.begin_loop(
        1000, [start, start], condition=g.greater(start, 1), varying=[(1, 0)]
    )
    half = g.trunc_divide(n, 2)
    after = g.cond(g.equal(half * 2, n), half, n * 3 + 1)
    longer = g.concat([trail, after, g.arange(after - g.trunc_divide(after, 3) * 3)])
    results = g.end_loop(step, [after, longer, step], condition=g.greater(after, 1), stacked=1)
    g.output("trail", results[1])
    g.output("steps", results[2])
    model = hr.Model(g, device=device)
    for n in 1, 6, 7:
        got, trail, steps = run(model, n=np.array([n])), [n], 0
        while n > 1:
            n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
            trail += [n, *range(n % 3)]
        assert (got["trail"].tolist(), got["steps"].tolist()) == (trail, list(range(steps)))


def test_a_loop_that_the_data_ends_inside_one_that_shapes_do(device):
    g = hr.Graph()
    x = g.input("x", (3,))
    row, total = g.begin_loop(3, [np.float32(0)])
    step, value = g.begin_loop(100, [g.take(x, row)])
    (small,) = g.end_loop(step, [value * 0.5], condition=g.greater(value * 0.5, 1.0))
    (total,) = g.end_loop(row, [total + small], name="outer")
    g.output("loss", total)
    g.output("scaled", g.detach(total) * g.sum(x))
    model = hr.Model(g, device=device)
    assert run(model, x=np.float32([8, 3, 1]))["loss"] == 1 + 0.75 + 0.5
    with pytest.raises(hr.InvalidArgumentError, match="'outer' has no gradient.* the data decides"):
        model.gradients({"x": np.float32([8, 3, 1])}, "loss", ["x"])
    assert model.gradients({"x": np.float32([8, 3, 1])}, "scaled", ["x"])["x"].numpy()[0] == 2.25


def test_the_gradient_of_a_while_loop_counts_its_steps(device):
    g = hr.Graph()
    step, value = g.begin_loop(100, [g.input("x", ())])
    g.output("loss", g.end_loop(step, [value * 0.5], condition=g.greater(value, 2.0))[0])
    model = hr.Model(g, device=device)
    for x, slope in (16, 1 / 16), (3, 1 / 4), (16, 1 / 16):
        assert model.gradients({"x": np.array(x, np.float32)}, "loss", ["x"])["x"].item() == slope


def test_each_step_has_its_own_dropout_mask(device):
    g = hr.Graph()
    x = g.input("x", (2, 256))
    step, total = g.begin_loop(2, [np.float32(0)])
    g.output("loss", g.end_loop(step, [total + g.sum(g.dropout(g.take(x, step)))])[0])
    inputs = {"x": np.ones((2, 256), np.float32)}
    masks = hr.Model(g, device=device).gradients(inputs, "loss", ["x"], training=True)["x"].numpy()
    assert 64 < np.count_nonzero(masks[0] != masks[1]) < 192


def test_an_unrolled_loop_has_the_same_masks_in_every_stage(device):
    g = hr.Graph()
    step, h = g.begin_loop(2, [g.input("x", (64,))])
    (h,) = g.end_loop(step, [g.dropout(h)])
    g.output("loss", g.sum(h) - g.sum(g.take(h, g.nonzero(h))) * 2)
    model, ones = hr.Model(g, device=device), np.ones(64, np.float32)
    assert set(model.gradients({"x": ones}, "loss", ["x"], training=True)["x"].numpy()) == {0, -4}


@pytest.mark.parametrize(("count", "slope"), [(0, 3), (2, 0)])
def test_a_loop_of_no_steps_passes_on_the_gradient_of_a_state_that_it_ignores(count, slope):
    g = hr.Graph()
    step, _ = g.begin_loop(g.input("count", (), "int64"), [g.input("x", ()) * 3])
    g.output("loss", g.end_loop(step, [g.cast(step, "float32")])[0])
    inputs = {"x": np.array(1, np.float32), "count": np.array(count)}
    assert hr.Model(g).gradients(inputs, "loss", ["x"])["x"].item() == slope


@pytest.mark.parametrize("grows", [True, False])
def test_varying_states_come_back_from_onnx(grows):
    g = hr.Graph()
    x, varying = g.input("x", ("n",)), [(0, 0)]
    count = g.input("count", (), "int64")
    step, h = g.begin_loop(count, [g.slice(x, 0, 1) if grows else np.zeros(2)], varying=varying)
    (last,) = g.end_loop(step, [g.concat([h, h]) if grows else np.ones(4)], varying=varying)
    g.output("extent", g.shape(last))
    for model in hr.Model(g), hr.load(hr.Model(g).to_bytes("onnx")):
        for steps, extent in (0, 2), (1, 4):
            assert run(model, x=normal(3), count=np.array(steps))["extent"] == [extent]


def test_batch_norm_that_only_feeds_a_condition_moves_its_statistics(device):
    g = hr.Graph()
    x = g.input("x", (4, 1))
    score = g.max(g.batch_norm(x, momentum=0.5, name="gate"))
    y = g.dense(x, 1)
    g.output("loss", g.sum(g.cond(g.greater(score, 0.0), y, -y)))
    model = hr.Model(g, device=device)
    hr.Trainer(model, hr.SGD(lr=0.1)).step({"x": np.float32([[1], [1], [3], [3]])})
    assert model.parameters()["gate.running_mean"].item() == 1


def test_neighbouring_conds_of_different_blocks_stay_apart():
    g = hr.Graph()
    x, flag = g.input("x", ("n",)), g.input("flag", (), "bool")
    step, h = g.begin_loop(2, [x])
    longer, doubled = h + 1, x * 2
    inside, outside = g.cond(flag, longer, h), g.cond(flag, doubled, x)
    g.output("y", g.end_loop(step, [inside])[0] + outside)
    assert run(hr.Model(g), x=np.float32([1]), flag=np.array(True))["y"] == [5]


def test_control_flow_is_saved_and_included(tmp_path):
    model, inputs = recurrence("cpu", COUNTS["shapes"]), {"x": normal(4, 3), "h": normal(3)}
    expected = run(model, **inputs)["every"]
    for name in "loop.safetensors", "loop.onnx":
        model.save(tmp_path / name)
        g = hr.Graph()
        given = {key: g.input(key, value.shape) for key, value in inputs.items()}
        g.output("every", g.include(hr.load(tmp_path / name), given, ["every"])["every"])
        np.testing.assert_array_equal(run(hr.Model(g), **inputs)["every"], expected)


def escapes(g, step, x):
    return g.end_loop(step, [x + 1])[0] + x


def ends_twice(g, step, x):
    return g.end_loop(step, [x + 1])[0] + g.end_loop(step, [x + 2])[0]


MISTAKES = {
    "a value from inside the loop is used outside": escapes,
    "is ended twice": ends_twice,
    "used outside it; give it to end_loop": lambda g, step, x: x + 1,
    "'step' must be the first result": lambda g, step, x: g.end_loop(step + 0, [x])[0],
    "next values for 2 states": lambda g, step, x: g.end_loop(step, [x, x])[0],
    "its next value is int64": lambda g, step, x: g.end_loop(step, [g.cast(x, "int64")])[0],
    "only `varying` axes": lambda g, step, x: g.end_loop(step, [g.concat([x, x])])[0],
    "cannot be stacked": lambda g, step, x: g.end_loop(step, [x, g.arange(step)], stacked=1)[1],
}


@pytest.mark.parametrize("decided_by", ["constant", "data"])
@pytest.mark.parametrize("message", MISTAKES)
def test_a_malformed_loop_is_refused(message, decided_by):
    g = hr.Graph()
    count = g.input("count", (), "int64") if decided_by == "data" else 3
    g.output("y", MISTAKES[message](g, *g.begin_loop(count, [g.input("x", (2,))])))
    with pytest.raises(hr.Error, match=message):
        run(hr.Model(g), x=normal(2), count=np.array(3))


def test_bad_arguments_are_refused_at_once():
    g = hr.Graph()
    x, flag = g.input("x", (2,)), g.input("flag", (), "bool")
    with pytest.raises(hr.DTypeError, match="'condition'.* must be bool"):
        g.cond(g.sum(x), x, x)
    with pytest.raises(hr.ShapeError, match="must have the shape"):
        g.cond(g.less(x, 0.0), x, x)
    with pytest.raises(hr.ShapeError, match="equal ranks"):
        g.cond(flag, x, g.sum(x))
    with pytest.raises(hr.InvalidArgumentError, match="names state 1"):
        g.begin_loop(2, [x], varying=[(1, 0)])
    with pytest.raises(hr.InvalidArgumentError, match="stacked must be from 0 to 0"):
        g.end_loop(g.begin_loop(2, [x])[0], [x], stacked=1)


@pytest.mark.parametrize("decided_by", ["constant", "data"])
def test_a_loop_past_the_limit_takes_no_step(decided_by):
    g = hr.Graph()
    count = g.input("count", (), "int64") if decided_by == "data" else 10_000_001
    step, x = g.begin_loop(count, [g.input("x", (2,))])
    g.output("y", g.end_loop(step, [g.take(x, g.input("bad", (2,), "int64"))])[0])
    with pytest.raises(hr.InvalidArgumentError, match="more than 10000000 steps"):
        run(hr.Model(g), x=normal(2), count=np.array(10_000_001), bad=np.array([5, 5]))


def test_nesting_has_a_limit():
    def nested(depth):
        g = hr.Graph()
        x, flag = g.input("x", ()), g.input("flag", (), "bool")
        for _ in range(depth):
            x = g.cond(flag, x + 1, 0.0)
        g.output("y", x)
        return run(hr.Model(g), x=np.array(0, np.float32), flag=np.array(True))["y"]

    assert nested(32) == 32
    with pytest.raises(hr.InvalidArgumentError, match="nested more than 32 deep"):
        nested(33)


def test_if_training_goes_by_the_mode_and_computes_one_side(device):
    g = hr.Graph()
    x, w = g.input("x", (2,)), g.parameter("w", (2,), init="ones")
    g.output("loss", g.sum(g.if_training(x * w * 3, g.take(x * w, g.input("i", (2,), "int64")))))
    model, x = hr.Model(g, device), np.float32([1, 2])
    assert model.run({"x": x, "i": np.array([1, 1])})["loss"].item() == 4
    out_of_range = {"x": x, "i": np.array([7, 7])}
    assert model.gradients(out_of_range, training=True)["w"].tolist() == [3, 6]
    assert hr.Trainer(model, hr.SGD()).step(out_of_range, ["loss"])["loss"].item() == 9
    with pytest.raises(hr.ShapeError, match="one shape"):
        g.if_training(w, w[:1])
