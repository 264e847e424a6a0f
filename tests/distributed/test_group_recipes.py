"""Schedules, accumulation, averages, validation and periodic checkpoints among ranks."""

import shutil

import numpy as np
import pytest
from distributed_support import (
    BATCH,
    assert_one_result,
    network,
    new_trainer,
    on_ranks,
    samples,
    shard,
    weights,
)

import headrace as hr

RECIPE = {
    "schedule": hr.CosineSchedule(12, 2),
    "param_groups": [hr.ParamGroup("*.bias", lr_scale=2)],
    "accumulate": 2,
    "ema_decay": 0.5,
}


def outcome(trainer):
    average = [value.numpy().ravel() for value in trainer.ema_model().parameters().values()]
    history = [list(epoch.values()) for epoch in trainer.history]
    return np.concatenate([weights(trainer), *average, *history])


def test_ranks_follow_a_recipe_as_one_process_does(device):
    def fit(trainer, feeder, group=None):
        trainer.fit(feeder, 3, validation=feeder, patience=2)
        loss = trainer.ema_model().evaluate(feeder, group=group)["loss"]
        return np.append(outcome(trainer), loss)

    def program(group):
        where = group.device if device == "cuda" else device
        return fit(new_trainer(group, where, network(8), **RECIPE), shard(group, where), group)

    feeder = hr.Feeder(hr.ArraySource(samples()), 2 * BATCH, shuffle=True)
    assert_one_result(on_ranks(2, program), fit(new_trainer(graph=network(8), **RECIPE), feeder))


def test_own_gradients_are_averaged_over_the_ranks():
    def learn(group, rows):
        trainer = new_trainer(group, graph=network(8), **RECIPE)
        for seed in range(4):
            batch = {name: array[rows] for name, array in samples(8, seed).items()}
            trainer.apply_gradients(trainer.model.gradients(batch))
        return outcome(trainer)

    ranks = on_ranks(2, lambda group: learn(group, slice(group.rank, None, 2)))
    assert_one_result(ranks, learn(None, slice(None)))


def test_ranks_resume_from_a_step_that_one_took_without_a_batch(tmp_path):
    """An epoch has six steps, and rank 1 has five batches."""
    path, copy = tmp_path / "checkpoint", tmp_path / "copy"

    def program(group):
        def batches():
            if group.rank == 0 and not copy.exists():
                shutil.copy(path, copy)
            yield samples(8, 1 + group.rank)

        options = {"validation": hr.Feeder(hr.IterableSource(batches)), "patience": 2}
        whole, resumed = (new_trainer(group, graph=network(8), **RECIPE) for _ in range(2))
        whole.metadata = {"rank": str(group.rank)}
        whole.fit(shard(group), 3, checkpoint=path, checkpoint_every_steps=6, **options)
        resumed.load(copy, feeder := shard(group))
        assert (resumed.steps, resumed.history, resumed.metadata) == (6, [], {"rank": "0"})
        resumed.fit(feeder, 3, **options)
        return outcome(whole).tobytes(), outcome(resumed).tobytes()

    assert len({result for pair in on_ranks(2, program) for result in pair}) == 1


def test_ranks_that_differ_are_refused():
    def program(group):
        with pytest.raises(hr.InvalidArgumentError, match="where rank 1 has accumulate=2"):
            new_trainer(group, graph=network(8), accumulate=1 + group.rank)
        trainer = new_trainer(group, graph=network(8))
        with pytest.raises(hr.InvalidArgumentError, match="differ in validation"):
            trainer.fit(shard(group), validation=shard(group), patience=1 + group.rank)
        with pytest.raises(hr.InvalidArgumentError, match="which gradients"):
            trainer.apply_gradients({("first.bias", "second.bias")[group.rank]: np.ones(8)})

    on_ranks(2, program)
