"""A custom op in a group of ranks, each of which has its own function."""

import numpy as np
import pytest
from distributed_support import on_ranks

import headrace as hr


def test_an_exception_on_one_rank_skips_the_step_on_all(tmp_path):
    def program(group):
        def double(x):
            if (x < 0).any():
                raise KeyError("negative")
            return x * 2

        g = hr.Graph()
        x = g.input("x", ("batch",)) * g.parameter("w", 1, init="ones")
        g.output("loss", g.mean(g.custom_op(double, [x], x, lambda _x, _y, dy: dy * 2)))
        trainer = hr.Trainer(hr.Model(g), hr.SGD(lr=0.25), group=group)
        with pytest.raises(KeyError if group.rank == 1 else hr.StateError, match="negative|rank 1"):
            trainer.step({"x": np.float32([-group.rank])})
        with pytest.raises(hr.InvalidArgumentError, match="cannot be saved"):
            trainer.save(tmp_path / "checkpoint")
        trainer.step({"x": np.float32([group.rank])})
        return trainer.model.parameters()["w"].item()

    assert on_ranks(2, program) == [0.75, 0.75]
