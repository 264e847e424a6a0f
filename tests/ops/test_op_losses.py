"""What the table of ops cannot show of the losses: errors, extremes, and the means of an epoch."""

import itertools

import numpy as np
import op_losses as reference
import pytest
from op_cases import floats
from op_checks import assert_close, gradients, in_float64, run

import headrace as hr

INF = np.inf


def op(name, **attributes):
    return lambda graph, *values: getattr(graph, name)(*values, **attributes, name="op")


def zeros(*shape, dtype="float32"):
    return np.zeros(shape, dtype)


SCORES, LABELS = zeros(2, 3), zeros(2, dtype="int64")
STEPS, TARGETS = zeros(2, 5, 3), np.ones((2, 2), np.int64)
VALUE, SHAPE, DTYPE = hr.InvalidArgumentError, hr.ShapeError, hr.DTypeError


@pytest.mark.parametrize(
    ("name", "inputs", "options", "error", "message"),
    [
        ("cross_entropy", (SCORES, LABELS), {"label_smoothing": 1.5}, VALUE, "from 0 to 1, not"),
        ("cross_entropy", (SCORES, LABELS), {"label_smoothing": np.nan}, VALUE, "from 0 to 1"),
        ("cross_entropy", (SCORES, LABELS), {"weight": zeros(2)}, SHAPE, "for each class"),
        ("cross_entropy", (SCORES, LABELS), {"weight": [1, 2, 3]}, DTYPE, "'weight' must be float"),
        ("cross_entropy", (SCORES, LABELS), {"axis": 2}, SHAPE, "axis 2"),
        ("cross_entropy", (SCORES, LABELS), {"axis": 0}, SHAPE, r"labels of shape \(3"),
        ("cross_entropy", (SCORES, SCORES), {"ignore_index": 0}, VALUE, "needs integer labels"),
        ("accuracy", (SCORES, LABELS), {"top_k": 0}, VALUE, "top_k must be at least 1"),
        ("accuracy", (SCORES, LABELS), {"top_k": 4}, VALUE, "has only 3 classes"),
        ("l1_loss", (SCORES, zeros(2, 1)), {}, SHAPE, "does not broadcast"),
        ("kl_div", (SCORES, LABELS), {}, DTYPE, "'target' must be float32"),
        ("huber_loss", (SCORES, SCORES), {"delta": 0}, VALUE, "delta must be positive"),
        ("huber_loss", (SCORES, SCORES), {"delta": INF}, VALUE, "delta must be positive"),
        (
            "binary_cross_entropy_with_logits",
            (zeros(2, 1), zeros(2, 1)),
            {"pos_weight": zeros(2)},
            SHAPE,
            "'pos_weight' of shape .* must broadcast to 'logits'",
        ),
        ("ctc_loss", (SCORES, TARGETS), {}, SHAPE, r"must be \(batch, steps, classes\)"),
        ("ctc_loss", (zeros(5, 2, 3), TARGETS), {}, SHAPE, "whose first axis is the batch"),
        ("ctc_loss", (STEPS, LABELS), {}, SHAPE, "a row of labels for each sequence"),
        ("ctc_loss", (STEPS, zeros(2, 2)), {}, DTYPE, "'targets' must be int64"),
        ("ctc_loss", (STEPS, TARGETS, LABELS, [1]), {}, SHAPE, "'target_lengths' of shape"),
        ("ctc_loss", (STEPS, TARGETS), {"blank": 3}, VALUE, "blank is 3, which is not a class"),
        ("ctc_greedy_decode", (STEPS,), {"blank": -1}, VALUE, "blank is -1"),
    ],
)
def test_a_call_that_makes_no_sense_is_refused(name, inputs, options, error, message):
    with pytest.raises(error, match=message):
        getattr(hr.Graph(), name)(*inputs, **options)


@pytest.mark.parametrize("bad", [-100, -1, 3])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("cross_entropy", {}),
        ("cross_entropy", {"ignore_index": 7}),
        ("cross_entropy", {"label_smoothing": 0.1}),
        ("cross_entropy", {"weight": [1.0, 2, 3]}),
        ("accuracy", {"ignore_index": 7}),
        ("accuracy", {"top_k": 2}),
    ],
)
def test_a_label_that_is_not_ignored_is_still_checked(device, name, options, bad):
    message = f"'op': the label {bad} is out of range; it must be from 0 to 2"
    with pytest.raises(hr.OutOfRangeError, match=message):
        run(device, op(name, **options), logits=SCORES, labels=np.array([1, bad]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"targets": [[1, 2], [3, -1]]}, "the label 3 is out of range; it must be from 0 to 2"),
        ({"targets": [[1, -(2**62)], [0, 1]]}, f"the label {-(2**62)} is out of range"),
        ({"targets": [[1, 2], [0, 9]]}, "the targets must not hold the blank, which is class 0$"),
        ({"steps": [5, 6]}, "the input length 6 is out of range; it must be from 0 to 5"),
        ({"steps": [-1, 5]}, "the input length -1 is out of range"),
        ({"labels": [2, 2**62]}, f"the target length {2**62} is out of range; .* to 2"),
    ],
)
def test_a_bad_ctc_batch_is_reported_and_changes_nothing(device, change, message):
    g = hr.Graph()
    good = {"x": STEPS, "targets": TARGETS, "steps": np.array([5, 5]), "labels": np.array([2, 2])}
    x, *rest = (g.input(name, value.shape, value.dtype.name) for name, value in good.items())
    g.output("loss", g.ctc_loss(g.dense(x, 3), *rest, name="op"))
    model = hr.Model(g, device)
    trainer = hr.Trainer(model, hr.SGD(lr=1))
    before = model.to_bytes()
    bad = good | {name: np.array(value) for name, value in change.items()}
    with pytest.raises(hr.OutOfRangeError, match=f"'op': {message}"):
        trainer.step(bad, ["loss"])["loss"].item()
    assert model.to_bytes() == before
    trainer.step(good)
    assert model.to_bytes() != before


def test_decoding_checks_its_lengths(device):
    with pytest.raises(hr.OutOfRangeError, match="the length 6 is out of range"):
        run(device, op("ctc_greedy_decode"), x=STEPS, lengths=np.array([5, 6]))


@pytest.mark.parametrize("options", [{}, {"label_smoothing": 0.1, "weight": [1.0, 2, 3]}])
def test_a_batch_that_is_all_ignored_has_no_loss_and_no_gradient(device, options):
    loss = op("cross_entropy", ignore_index=0, **options)
    assert run(device, loss, logits=SCORES, labels=LABELS) == 0
    assert not gradients(device, loss, 1, logits=SCORES, labels=LABELS)[0].any()


def test_binary_cross_entropy_keeps_its_digits_at_large_logits(device):
    logits, target = np.float32([-30, 30, -3e38, 3e38]), np.float32([0, 1, 1, 0])
    loss, tail = op("binary_cross_entropy_with_logits", reduction="none"), np.exp(-30.0)
    assert_close(run(device, loss, x=logits, y=target), np.array([tail, tail, 3e38, 3e38]), 4)
    slope, _ = gradients(device, loss, np.ones(4), x=logits, y=target)
    assert_close(slope, np.array([tail, -tail, -1, 1]), 4)


@pytest.mark.parametrize("log_target", [False, True])
def test_a_class_that_both_sides_mask_adds_no_divergence(device, log_target):
    def loss(g, student, teacher):
        target = g.log_softmax(teacher) if log_target else g.softmax(teacher)
        return g.kl_div(g.log_softmax(student), target, reduction="sum", log_target=log_target)

    logits = {"student": np.float32([0, -INF, 0]), "teacher": np.float32([0, -INF, np.log(3)])}
    assert run(device, loss, **logits) == pytest.approx(np.log(0.5) / 4 + 0.75 * np.log(1.5))
    student, teacher = gradients(device, loss, 1, **logits)
    np.testing.assert_allclose(student, [0.25, 0, -0.25], 1e-6)
    np.testing.assert_allclose(teacher, np.array([-1, 0, 1]) * 3 / 16 * np.log(3), 1e-5)


def test_ctc_sums_the_probabilities_of_all_paths_that_spell_the_target(device):
    logits = floats(np.random.default_rng(0), (1, 6, 3))
    probabilities = np.exp(logits[0], dtype=float) / np.exp(logits[0], dtype=float).sum(1)[:, None]
    total = sum(
        probabilities[range(6), path].prod()
        for path in itertools.product(range(3), repeat=6)
        if [label for label, _ in itertools.groupby(path) if label] == [2, 2, 1]
    )
    found = run(device, op("ctc_loss", reduction="sum"), x=logits, y=np.array([[2, 2, 1]]))
    assert_close(found, np.asarray(-np.log(total)), 4)


def test_ctc_keeps_paths_that_are_far_less_likely_than_others(device):
    """The only path has e^-3000 of the blanks' probability, which underflows a double."""
    logits, targets = np.tile(np.float32([0, -100, -100]), (1, 30, 1)), np.array([[1, 2] * 15])
    loss = op("ctc_loss", reduction="sum")
    assert_close(run(device, loss, x=logits, y=targets), np.asarray(3000.0), 4)
    (slope,) = gradients(device, loss, 1, x=logits, y=targets)
    assert_close(slope, np.eye(3)[[0]] - np.eye(3)[targets], 4, scale=1)


def test_a_ctc_row_that_cannot_be_spelled_has_no_gradient(device):
    logits, targets = zeros(3, 2, 3), np.array([[1, 1], [1, 2], [2, 1]])
    logits[2, :, 1] = -INF
    losses = op("ctc_loss", reduction="none")
    assert_close(run(device, losses, x=logits, y=targets), np.array([INF, np.log(9), INF]), 4)
    (slope,) = gradients(device, losses, np.ones(3), x=logits, y=targets)
    assert slope.any(axis=(1, 2)).tolist() == [False, True, False]


@pytest.mark.parametrize("mask", [-1e4, -1e9, -1e30, np.finfo(np.float32).min, -INF])
def test_ctc_leaves_out_the_paths_through_a_masked_class(device, mask):
    logits, loss = zeros(1, 3, 2), op("ctc_loss", reduction="sum")
    logits[0, 1, 1] = mask  # Only "1 - -" and "- - 1" are left.
    assert_close(run(device, loss, x=logits, y=np.array([[1]])), np.asarray(np.log(2)), 4)
    (slope,) = gradients(device, loss, 1, x=logits, y=np.array([[1]]))
    assert_close(slope, np.zeros((1, 3, 2)), 4, scale=1)


def test_a_nan_reaches_the_ctc_loss_even_with_zero_infinity(device):
    logits = zeros(2, 5, 3)
    logits[1, 2, 2] = np.nan
    found = run(device, op("ctc_loss", reduction="none", zero_infinity=True), x=logits, y=TARGETS)
    assert np.isnan(found).tolist() == [False, True]


def test_the_means_of_an_epoch_are_those_of_one_large_batch(device):
    """Batches differ in how many rows count and in what those weigh. In one, none does."""
    rng = np.random.default_rng(0)
    x, label, weight = floats(rng, (37, 5)), rng.integers(5, size=37), np.float32([9, 1, 1, 0.1, 2])
    label[rng.random(37) < 0.4] = label[8:16] = -100
    g = hr.Graph()
    logits = g.input("x", ("batch", 5)) + g.parameter("bias", value=zeros(5))
    given = logits, g.input("label", ("batch",), "int64")
    ignoring = {"ignore_index": -100}
    g.output("loss", g.cross_entropy(*given, weight=weight, label_smoothing=0.1, **ignoring))
    g.output("plain", g.cross_entropy(*given, **ignoring))
    g.output("top_2", g.accuracy(*given, top_k=2, **ignoring))
    wide = x.astype(float)
    expected = {
        "loss": reference.cross_entropy(wide, label, weight, label_smoothing=0.1, **ignoring),
        "plain": reference.cross_entropy(wide, label, **ignoring),
        "top_2": reference.accuracy(wide, label, top_k=2, **ignoring),
    }
    trainer = hr.Trainer(hr.Model(g, device), hr.SGD(lr=0))
    feeder = hr.Feeder(hr.ArraySource({"x": x, "label": label}), 8, device=device)
    assert trainer.evaluate(feeder, expected) == pytest.approx(expected, rel=1e-6)
    assert trainer.fit(feeder) == pytest.approx([expected["loss"]], rel=1e-6)


def test_a_saved_model_keeps_the_options(device):
    rng = np.random.default_rng(0)
    logits, label, weight = floats(rng, (2, 3, 4)), np.uint8([[0, 255, 2, 1]] * 2), [1.0, 2, 3]
    options = {"ignore_index": 255, "label_smoothing": 0.2, "axis": 1}
    g = hr.Graph()
    given = g.input("logits", ("n", 3, "w")), g.input("label", ("n", "w"), "uint8")
    g.output("loss", g.cross_entropy(*given, weight=weight, **options))
    loaded = hr.load(hr.Model(g).to_bytes(), device)
    expected = in_float64(
        lambda *x: reference.cross_entropy(*x, **options), [logits, label, np.float32(weight)]
    )
    assert_close(loaded.run({"logits": logits, "label": label})["loss"].numpy(), expected, 4)
