"""A NaN or an infinity in a step's loss or gradients never reaches the weights unasked."""

import numpy as np
import pytest
from python_support import weights

import headrace as hr

WIDTH = 48  # Wide enough that a gradient is larger than the batch that makes it.
RECIPES = {
    "sgd": {"optimizer": hr.SGD(lr=0.1)},
    "momentum": {"optimizer": hr.SGD(lr=0.1, momentum=0.9)},
    "adam": {"optimizer": hr.Adam()},
    "clipped": {"optimizer": hr.AdamW(), "clip_grad_norm": 1.0},
}
each_recipe = pytest.mark.parametrize("recipe", RECIPES)


def new_trainer(recipe, device, **options):
    g = hr.Graph()
    hidden = g.dense(g.input("x", ("batch", WIDTH)), WIDTH, "tanh", name="hidden")
    g.output(
        "loss", g.mean(g.dense(hidden, 1, name="head") ** 2) + g.mean(g.input("extra", ("batch",)))
    )
    return hr.Trainer(hr.Model(g, device), **RECIPES[recipe], **options)


def rows(count=4, seed=0, **spoiled):
    x = np.random.default_rng(seed).standard_normal((count, WIDTH), np.float32)
    batch = {"x": x, "extra": np.zeros(count, np.float32)}
    for name, value in spoiled.items():
        batch[name].flat[-1] = value
    return batch


def step(trainer, batch):
    """On a GPU, it is the read that raises."""
    return trainer.step(batch, ["loss"])["loss"].item()


@each_recipe
@pytest.mark.parametrize(
    ("spoiled", "subject"),
    [
        ({"x": np.nan}, "the loss 'loss'"),
        ({"extra": np.inf}, "the loss 'loss'"),  # All gradients are finite.
        ({"x": -np.inf}, "the gradient of 'hidden.weight'"),  # The loss is finite, after tanh.
    ],
)
def test_the_step_raises_and_training_goes_on_as_if_without_it(recipe, spoiled, subject, device):
    trainer, spared = new_trainer(recipe, device), new_trainer(recipe, device)
    for seed in range(2):
        with pytest.raises(hr.NonFiniteError, match=f"^{subject} has a NaN or an infinity"):
            step(trainer, rows(**spoiled))
        assert step(trainer, rows(seed=seed)) == step(spared, rows(seed=seed))
    assert weights(trainer.model) == weights(spared.model)


@each_recipe
def test_fit_raises_or_skips_and_counts(recipe, device, tmp_path):
    def feeder(*batches):
        streams = {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
        return hr.Feeder(hr.ArraySource(streams), 4, device=device)

    spoiled = feeder(rows(seed=1), rows(x=np.nan), rows(seed=2))
    raising = new_trainer(recipe, device)
    with pytest.raises(hr.NonFiniteError):
        raising.fit(spoiled)
    assert all(np.isfinite(value.numpy()).all() for value in raising.model.parameters().values())

    skipping, spared = (
        new_trainer(recipe, device, on_non_finite="skip"),
        new_trainer(recipe, device),
    )
    assert skipping.fit(spoiled, 2) == spared.fit(feeder(rows(seed=1), rows(seed=2)), 2)
    assert weights(skipping.model) == weights(spared.model)
    assert (skipping.steps, skipping.skipped_steps, spared.skipped_steps) == (6, 2, 0)
    skipping.save(tmp_path / "checkpoint")
    spared.load(tmp_path / "checkpoint")
    assert spared.skipped_steps == 2


@each_recipe
def test_allowing_them_changes_no_finite_step(recipe, device):
    allowing, checking = new_trainer(recipe, device), new_trainer(recipe, device)
    allowing.on_non_finite = "allow"
    for trainer in allowing, checking:
        step(trainer, rows())
    assert weights(allowing.model) == weights(checking.model)
    assert np.isnan(step(allowing, rows(x=np.nan)))
    assert np.isnan(allowing.model.parameters()["head.weight"].numpy()).all()


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
def test_a_product_of_large_factors_is_judged_by_its_own_value(dtype, device):
    g = hr.Graph()
    x = g.cast(g.input("x", (2, WIDTH), dtype), "float32")
    y = g.matmul(x, g.parameter("w", (WIDTH, WIDTH), init="zeros"))
    g.output("loss", g.sum(y * g.input("slope", (2, WIDTH))))
    trainer = hr.Trainer(hr.Model(g, device), hr.SGD(lr=1))

    def batch(x):
        return {"x": np.full((2, WIDTH), x, dtype), "slope": np.full((2, WIDTH), 2.0**120, "f4")}

    with pytest.raises(hr.NonFiniteError, match="the gradient of 'w'"):
        step(trainer, batch(200))
    step(trainer, batch(1))
    assert (trainer.model.parameters()["w"].numpy() == -(2.0**121)).all()


def test_an_embeddings_gradient_may_overflow_in_its_sum(device):
    g = hr.Graph()
    picked = g.embedding(g.input("tokens", (2,), "int64"), 100, 1, name="table")
    g.output("loss", g.sum(picked * g.input("slope", (2, 1))))
    trainer = hr.Trainer(hr.Model(g, device), hr.SGD(lr=0))
    trainer.model.load_parameters({"table.weight": np.zeros((100, 1))})
    slope = np.full((2, 1), 3e38, np.float32)
    step(trainer, {"tokens": np.array([5, 6]), "slope": slope})
    with pytest.raises(hr.NonFiniteError, match="the gradient of 'table.weight'"):
        step(trainer, {"tokens": np.array([5, 5]), "slope": slope})


def test_running_statistics_stay_finite(device):
    g = hr.Graph()
    g.output("loss", g.mean(g.batch_norm(g.input("x", (2, 1, 1)), name="norm")))
    trainer = hr.Trainer(hr.Model(g, device), hr.SGD())
    before = weights(trainer.model)
    with pytest.raises(hr.NonFiniteError, match="the new 'norm.running_var'"):
        step(trainer, {"x": np.float32([1e30, -1e30]).reshape(2, 1, 1)})
    assert weights(trainer.model) == before


@pytest.mark.parametrize("first", [True, False])
def test_a_skipped_step_leaves_the_carried_state(first, device):
    def train(values):
        g = hr.Graph()
        y, h = g.gru(g.input("x", (1, 1, 1)), 2, state=g.input("h0", (1, 1, 2)))
        g.output("loss", g.sum(y))
        g.output("h", h)
        trainer = hr.Trainer(hr.Model(g, device), hr.SGD(), carry={"h0": "h"}, on_non_finite="skip")
        for value in values:
            trainer.step({"x": np.full((1, 1, 1), value, np.float32)})
        return weights(trainer.model)

    assert train([np.nan, 1, 2] if first else [1, np.nan, 2]) == train([1, 2])


def test_a_skipped_step_does_not_hide_a_later_bad_label(device):
    g = hr.Graph()
    logits = g.dense(g.input("x", (1, 1)), 2)
    g.output("loss", g.cross_entropy(logits, g.input("y", (1,), "int64")))
    trainer = hr.Trainer(hr.Model(g, device), hr.SGD(), on_non_finite="skip")
    trainer.step({"x": np.float32([[np.nan]]), "y": np.array([0])})
    with pytest.raises(hr.OutOfRangeError, match="the label 7"):
        trainer.step({"x": np.float32([[1]]), "y": np.array([7])})
        weights(trainer.model)


def test_the_mean_over_an_empty_batch_is_no_fault(device):
    trainer = new_trainer("sgd", device)
    before = weights(trainer.model)
    assert np.isnan(step(trainer, rows(0)))
    assert weights(trainer.model) == before


def test_an_unknown_policy_is_refused():
    trainer = new_trainer("sgd", "cpu", on_non_finite="skip")
    with pytest.raises(hr.InvalidArgumentError, match="'raise', 'skip' or 'allow', not 'ignore'"):
        trainer.on_non_finite = "ignore"
    assert (trainer.on_non_finite, new_trainer("sgd", "cpu").on_non_finite) == ("skip", "raise")


@pytest.mark.parametrize("poisoned", [0, 1])
def test_a_nan_is_found_in_either_part_of_a_gradient_that_is_added_in_place(device, poisoned):
    """The part that is written first has factors that show it to be finite."""
    g = hr.Graph()
    table = g.parameter("table", value=np.ones((50, 4), np.float32))
    rows = [g.take(table, np.array([index])) for index in range(2)]
    rows[poisoned] = g.sqrt(rows[poisoned] * g.input("zero", ()))
    g.output("loss", g.sum(rows[0]) + g.sum(rows[1]))
    model = hr.Model(g, device)
    trainer = hr.Trainer(model, hr.Adam(), on_non_finite="skip")
    trainer.step({"zero": np.float32(0)})
    assert trainer.skipped_steps == 1
    np.testing.assert_array_equal(model.parameters()["table"].numpy(), 1)
