"""Sparse gradients on several ranks."""

import numpy as np
import pytest
from distributed_support import Table, assert_one_result, on_ranks, weights

import headrace as hr


def trainer_of(optimizer, group=None, device="cpu", rows=30, head=True):
    g = hr.Graph()
    tokens = g.input("tokens", ("batch", 3), "int64")
    x = g.embedding(tokens, rows, 4, sparse=True, name="a")
    x = x * g.embedding(tokens, rows, 1, sparse=True, name="b")
    g.output("loss", g.mean(g.tanh(g.dense(x, 2) if head else x)))
    model = hr.Model(g, group.device if group and device == "cuda" else device)
    return hr.Trainer(model, optimizer, group=group, clip_grad_norm=0.05)


@pytest.mark.parametrize("head", [True, False])
@pytest.mark.parametrize("optimizer", [hr.SGD(1), hr.Adam(0.01, eps=1e-3)], ids=repr)
def test_ranks_update_the_rows_that_any_of_them_used(device, optimizer, head):
    batches = np.random.default_rng(0).integers(30, size=(3, 13, 3))
    cuts = [slice(0, 11), slice(11, 11), slice(11, 13)]

    def train(trainer, rows):
        for tokens in batches:
            trainer.step({"tokens": tokens[rows]})
        trainer.step({"tokens": batches[0, :0]})
        return weights(trainer)

    def program(group):
        return train(trainer_of(optimizer, group, device, head=head), cuts[group.rank])

    assert_one_result(on_ranks(3, program), train(trainer_of(optimizer, head=head), slice(None)))


def test_a_rank_that_has_run_out_of_batches_follows_the_others():
    source = hr.ArraySource({"tokens": np.random.default_rng(0).integers(30, size=(9, 3))})

    def fit(group, size, **place):
        trainer = trainer_of(hr.Adam(0.01, eps=1e-3), group)
        trainer.fit(hr.Feeder(source, size, **place))
        return weights(trainer)

    ranks = on_ranks(2, lambda g: fit(g, 2, rank=g.rank, world_size=2, pad_shards=False))
    assert_one_result(ranks, fit(None, 4))


def test_what_travels_in_a_step_does_not_grow_with_the_table():
    sent = []

    class Counting(Table):
        def all_reduce(self, values):
            sent.append(values.size)
            super().all_reduce(values)

    def floats_sent(rows):
        sent.clear()
        tokens = np.arange(12).reshape(2, 2, 3)
        on_ranks(
            2,
            lambda g: trainer_of(hr.Adam(), g, rows=rows).step({"tokens": tokens[g.rank]}),
            Counting,
        )
        return sum(sent)

    assert floats_sent(20) == floats_sent(20_000)


def test_a_bad_token_on_one_rank_fails_on_all_and_they_go_on():
    def program(group):
        trainer = trainer_of(hr.Adam(), group)
        before = weights(trainer)
        with pytest.raises(hr.OutOfRangeError, match="the token 30"):
            trainer.step({"tokens": np.full((1, 3), 29 + group.rank)})
        np.testing.assert_array_equal(weights(trainer), before)
        trainer.step({"tokens": np.full((1, 3), group.rank)})
        return weights(trainer).tobytes()

    assert len(set(on_ranks(2, program))) == 1
