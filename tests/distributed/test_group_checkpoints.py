"""Rank 0 writes and reads checkpoints, and every rank resumes from them."""

import itertools

import numpy as np
import pytest
from distributed_support import network, new_trainer, on_ranks, shard, weights

import headrace as hr

CARRY = {"h0": "h"}


def recurrent():
    g = hr.Graph()
    y, h = g.gru(g.input("x", ("batch", "time", 2)), 4, state=g.input("h0", (1, "batch", 4)))
    g.output("loss", g.mean(g.dropout(y * y, 0.25)))
    g.output("h", h)
    return g


def own_stream(group):
    """Each rank has other rows, a feeder with a seed of its own, and so its own carried state."""
    x = np.random.default_rng(group.rank).standard_normal((10 + group.rank, 3, 2), np.float32)
    return hr.Feeder(hr.ArraySource({"x": x}), 2, shuffle=True, seed=group.rank, drop_last=True)


def test_ranks_resume_in_mid_epoch_with_the_same_bits(device, tmp_path):
    def start(group):
        where = group.device if device == "cuda" else device
        return new_trainer(group, where, recurrent(), carry=CARRY), own_stream(group)

    def program(group):
        whole, feeder = start(group)
        whole.fit(feeder, epochs=2)

        path = tmp_path / f"rank{group.rank}.safetensors"  # As if ranks shared no disk.
        stopped, feeder = start(group)
        for batch in itertools.islice(feeder, 3):
            stopped.step(batch)
        stopped.save(path, feeder)
        resumed, feeder = start(group)
        resumed.load(path, feeder)
        resumed.fit(feeder, epochs=2)
        return weights(whole).tobytes(), weights(resumed).tobytes()

    assert len(set(itertools.chain(*on_ranks(2, program)))) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["rank0.safetensors"]


def test_a_failure_to_save_or_load_reaches_every_rank_and_changes_none(tmp_path):
    def program(group):
        trainer, feeder = new_trainer(group, graph=network(8)), shard(group)
        with pytest.raises(hr.FileError, match="nowhere"):
            trainer.save(tmp_path / "nowhere" / "checkpoint")
        with pytest.raises(hr.FileMissingError, match="checkpoint"):
            trainer.load(tmp_path / "checkpoint")
        trainer.save(tmp_path / "checkpoint", feeder)
        trainer.fit(feeder)
        before = weights(trainer).tobytes(), feeder.state_dict()
        with pytest.raises(hr.InvalidArgumentError, match="its feeder had other rows"):
            trainer.load(tmp_path / "checkpoint", own_stream(group) if group.rank else feeder)
        assert (weights(trainer).tobytes(), feeder.state_dict()) == before

    on_ranks(2, program)


def test_another_number_of_ranks_resumes_without_feeders(tmp_path):
    def save(group):
        trainer, feeder = new_trainer(group, graph=recurrent(), carry=CARRY), own_stream(group)
        trainer.fit(feeder)
        trainer.save(tmp_path / "checkpoint", feeder)
        return weights(trainer).tobytes(), trainer.steps

    def resume(group):
        trainer = new_trainer(group, graph=recurrent(), carry=CARRY)
        with pytest.raises(hr.InvalidArgumentError, match="those of 2 ranks, and there are now 3"):
            trainer.load(tmp_path / "checkpoint", own_stream(group))
        trainer.load(tmp_path / "checkpoint")
        return weights(trainer).tobytes(), trainer.steps

    assert len({*on_ranks(2, save), *on_ranks(3, resume)}) == 1
