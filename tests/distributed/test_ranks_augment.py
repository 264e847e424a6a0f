"""Augmentation in a group of ranks."""

import numpy as np
import pytest
from distributed_support import on_ranks

import headrace as hr


@pytest.mark.parametrize("seed", [None, 1])
def test_each_rank_draws_its_own_crops(seed):
    def program(group):
        g = hr.Graph()
        g.output("crop", g.random_crop(g.input("x", (16, 9, 9)), 3, seed=seed))
        g.output("loss", g.sum(g.parameter("w", 1)))
        trainer = hr.Trainer(hr.Model(g), hr.SGD(), group=group)
        x = np.arange(16 * 81, dtype="f").reshape(16, 9, 9)
        return trainer.step({"x": x}, ["crop"])["crop"].numpy().tobytes()

    assert len({*on_ranks(3, program)}) == 3
