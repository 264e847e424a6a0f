"""Schedules, groups, accumulation and averages: their edges. tests/peers has their arithmetic."""

import numpy as np
import pytest
from python_support import classifier, new_trainer, samples, weights

import headrace as hr

RECIPE = {
    "schedule": hr.CosineSchedule(20, 3),
    "param_groups": [hr.ParamGroup("*.bias", 0.0, 2.0)],
    "accumulate": 3,
    "ema_decay": 0.8,
}


def embedder():
    g = hr.Graph()
    vectors = g.embedding(g.input("tokens", ("batch",), "int64"), 9, 2, name="table")
    g.output("loss", g.sum(g.tanh(vectors)))
    return g


@pytest.mark.parametrize("fault", ["nan", "label"])
def test_a_skipped_step_is_as_if_it_had_not_been_taken(device, fault):
    plain, troubled = (new_trainer(device, hr.AdamW(0.01), **RECIPE) for _ in range(2))
    troubled.on_non_finite = "skip"
    for seed in range(7):
        plain.step(batch := samples(8, seed))
        troubled.step(batch)
        if fault == "nan":
            troubled.step(batch | {"x": batch["x"] * np.nan})
        else:
            with pytest.raises(hr.OutOfRangeError):
                troubled.step(batch | {"label": np.full(8, 3)}, ["loss"])["loss"].item()
    assert weights(troubled.model) == weights(plain.model)
    assert weights(troubled.ema_model()) == weights(plain.ema_model())
    assert (troubled.lr, plain.skipped_steps) == (plain.lr, 0)
    assert troubled.steps - troubled.skipped_steps == 7


def test_weights_and_average_move_only_with_an_update(device):
    trainer = new_trainer(device, **RECIPE)
    first = weights(trainer.model)
    for seed in range(3):
        assert weights(trainer.model) == weights(trainer.ema_model()) == first
        trainer.step(samples(8, seed))
    average = trainer.ema_model()
    seen = weights(average)
    assert first != seen != weights(trainer.model)
    for seed in range(3):
        trainer.step(samples(8, seed))
    assert weights(average) == seen
    assert average.device == trainer.model.device


def test_a_schedule_stays_at_its_end_and_setting_the_rate_scales_the_rest():
    trainer = new_trainer(schedule=hr.LinearSchedule(4))
    trainer.step(samples(4))
    trainer.lr /= 2
    rates = []
    for _ in range(5):
        rates.append(trainer.lr)
        trainer.step(samples(4))
    assert rates == pytest.approx([0.0375, 0.025, 0.0125, 0, 0])
    with pytest.raises(hr.StateError, match="the schedule has ended"):
        trainer.lr = 0.1


@pytest.mark.parametrize(
    ("pattern", "frozen"),
    [
        ("*", {"hidden.weight", "hidden.bias", "head.weight", "head.bias"}),
        ("h*d*.b*s", {"hidden.bias", "head.bias"}),
        ("h[a-f]ad.????", {"head.bias"}),
        ("h[!e]*", {"hidden.weight", "hidden.bias"}),
        ("head.weight**", {"head.weight"}),
    ],
)
def test_patterns_are_a_shells(pattern, frozen):
    trainer = new_trainer(param_groups=[hr.ParamGroup(pattern, lr_scale=0)])
    before = weights(trainer.model)
    trainer.step(samples(8))
    assert {name for name, now in weights(trainer.model).items() if now == before[name]} == frozen


def test_a_groups_decay_reaches_the_unused_rows_of_a_table_that_is_not_marked_sparse(device):
    model = hr.Model(embedder(), device)
    before = model.parameters()["table.weight"].numpy()
    groups = [hr.ParamGroup("table.*", weight_decay=0.5)]
    hr.Trainer(model, hr.SGD(1), param_groups=groups).step({"tokens": np.array([0])})
    np.testing.assert_array_equal(model.parameters()["table.weight"].numpy()[1:], before[1:] / 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schedule": hr.CosineSchedule(0)}, "total_steps must be at least 1, not 0"),
        ({"schedule": hr.CosineSchedule(10, 10)}, "warmup_steps is 10, but must be below total"),
        ({"schedule": hr.LinearSchedule(10, -1)}, "warmup_steps must be at least 0"),
        ({"schedule": hr.LinearSchedule(10, min_lr=1)}, "min_lr is 1, which is above"),
        ({"schedule": hr.StepSchedule(0)}, "step_size must be at least 1"),
        ({"schedule": hr.StepSchedule(5, np.nan)}, "gamma must be a finite number above 0"),
        ({"schedule": hr.StepSchedule(5, 10)}, "gamma must be at most 1"),
        ({"schedule": hr.MultiStepSchedule([])}, "milestones must not be empty"),
        ({"schedule": hr.MultiStepSchedule([5, 3])}, "rising order"),
        ({"schedule": hr.MultiStepSchedule(range(17))}, "17 milestones; the most is 16"),
        ({"schedule": hr.OneCycleSchedule(10, 1.5)}, "pct_start"),
        ({"schedule": hr.OneCycleSchedule(10, div_factor=0)}, "div_factor"),
        ({"schedule": hr.OneCycleSchedule(10), "optimizer": hr.Adagrad()}, "Adagrad lacks"),
        ({"schedule": hr.PlateauSchedule(factor=1)}, "factor must be"),
        ({"schedule": "cosine"}, "schedule must be a Schedule"),
        ({"schedule": hr.CosineSchedule(10.5)}, "total_steps must be an integer"),
        ({"param_groups": [hr.ParamGroup(["*.bias", "norm.*"])]}, r"'norm\.\*' matches no param"),
        ({"param_groups": [hr.ParamGroup([])]}, "at least one pattern"),
        ({"param_groups": [hr.ParamGroup("*", lr_scale=-1)]}, "lr_scale"),
        ({"param_groups": ["*.bias"]}, "must be a ParamGroup"),
        ({"accumulate": 0}, "accumulate must be positive"),
        ({"accumulate": -2}, "accumulate must be at least 1"),
        ({"ema_decay": 1}, "ema_decay must be at least 0 and below 1"),
        ({"optimizer": hr.RMSprop(alpha=1)}, "alpha"),
        ({"optimizer": hr.Adagrad(lr_decay=-1)}, "lr_decay"),
    ],
)
def test_a_recipe_that_makes_no_sense_is_refused_and_changes_nothing(options, message):
    model = hr.Model(classifier())
    before = model.to_bytes()
    with pytest.raises(hr.Error, match=message):
        hr.Trainer(model, **{"optimizer": hr.SGD(0.1)} | options)
    assert model.to_bytes() == before


def test_parts_that_a_trainer_lacks_say_so():
    with pytest.raises(hr.StateError, match="ema_decay"):
        new_trainer().ema_model()
    with pytest.raises(hr.StateError, match="PlateauSchedule"):
        new_trainer().report_metric(1.0)


def test_own_gradients_may_be_partial_frozen_or_float64(device):
    trainer = new_trainer(device, hr.SGD(0.5), parameters=["head.bias", "head.weight"])
    before = weights(trainer.model)
    bias = trainer.model.parameters()["head.bias"].numpy()
    trainer.apply_gradients({"head.bias": np.ones(3), "hidden.bias": np.ones(16)})
    assert weights(trainer.model) == before | {"head.bias": (bias - 0.5).tobytes()}
    assert trainer.steps == 1


def test_own_dense_gradients_are_accumulated_with_a_steps_sparse_ones(device):
    mixed, plain = (hr.Trainer(hr.Model(embedder(), device), hr.SGD(1), accumulate=2) for _ in "ab")
    first, second = {"tokens": np.array([1, 2])}, {"tokens": np.array([2, 7])}
    plain.step(first)
    plain.step(second)
    mixed.step(first)
    mixed.apply_gradients(mixed.model.gradients(second))
    assert weights(mixed.model) == weights(plain.model)


@pytest.mark.parametrize(
    ("gradients", "error", "message"),
    [
        ({"head.bais": np.ones(3)}, hr.UnknownNameError, "head.bais"),
        ({"head.bias": np.ones(4)}, hr.ShapeError, r"its gradient has shape \(4"),
        ({"head.bias": np.ones(3, np.int64)}, hr.DTypeError, "head.bias"),
        ({"head.bias": np.full(3, np.inf)}, hr.NonFiniteError, "gradient of 'head.bias'"),
        ({}, hr.InvalidArgumentError, "no gradient"),
    ],
)
def test_bad_gradients_change_nothing(device, gradients, error, message):
    trainer = new_trainer(device)
    before = weights(trainer.model)
    with pytest.raises(error, match=message):
        trainer.apply_gradients(gradients)
    assert (weights(trainer.model), trainer.steps) == (before, 0)


def test_a_non_finite_step_points_to_the_check():
    with pytest.raises(hr.NonFiniteError, match=r"model\.find_non_finite\(batch\)"):
        new_trainer().step(samples(2) | {"x": np.full((2, 6), np.nan, np.float32)})


def test_the_repr_tells_the_recipe():
    trainer = new_trainer(**RECIPE)
    trainer.step(samples(2))
    for part in "SGD(lr=0.1", "total_steps=20", "'*.bias'", "accumulate=3", "0.8", "steps=1,":
        assert part in repr(trainer)
