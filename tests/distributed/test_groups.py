"""Training on several ranks, which here are threads with collectives written in Python."""

import contextlib
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from distributed_support import (
    CLASSES,
    FEATURES,
    Table,
    assert_one_result,
    network,
    new_trainer,
    on_ranks,
    samples,
    shard,
    train,
    train_alone,
    weights,
)

import headrace as hr


def own(group, device):
    return group.device if device == "cuda" else device


def rows_of(batch, rows):
    return {name: values[rows] for name, values in batch.items()}


def test_ranks_end_as_one_process_with_their_batches_combined(device):
    def program(group):
        trainer = new_trainer(group, own(group, device), clip_grad_norm=0.9)
        return train(trainer, shard(group, own(group, device)), epochs=1)

    assert_one_result(on_ranks(2, program), train_alone(2, epochs=1, clip_grad_norm=0.9))


def test_steps_weigh_each_rank_by_its_rows(device):
    batch, cuts = samples(9), [slice(0, 7), slice(7, 7), slice(7, 9)]

    def step(trainer, rows):
        for outputs in (), ["accuracy"]:
            assert list(trainer.step(rows_of(batch, rows), outputs)) == list(outputs)
        return weights(trainer)

    def program(group):
        return step(new_trainer(group, own(group, device), network(8)), cuts[group.rank])

    assert_one_result(on_ranks(3, program), step(new_trainer(graph=network(8)), slice(None)))


def test_a_loss_with_lengths_weighs_each_rank_by_its_tokens(device):
    random = np.random.default_rng(0)
    batch = {
        "x": random.standard_normal((4, 5, 2), np.float32),
        "label": random.integers(3, size=(4, 5)),
        "lengths": np.array([5, 4, 1, 2]),
    }

    def step(group, rows):
        g = hr.Graph()
        logits = g.dense(g.input("x", ("batch", "time", 2)), 3)
        label = g.input("label", ("batch", "time"), "int64")
        lengths = g.input("lengths", ("batch",), "int64")
        g.output("loss", g.cross_entropy(logits, label, lengths=lengths))
        trainer = new_trainer(group, own(group, device) if group else "cpu", g)
        trainer.step(rows_of(batch, rows))
        return weights(trainer)

    halves = on_ranks(2, lambda group: step(group, slice(2 * group.rank, 2 * group.rank + 2)))
    assert_one_result(halves, step(None, slice(None)))


def test_running_statistics_are_averaged(device):
    x = np.random.default_rng(0).standard_normal((8, 2, 3), np.float32)

    def program(group):
        g = hr.Graph()
        g.output("loss", g.mean(g.batch_norm(g.input("x", ("batch", 2, 3)), name="norm")))
        trainer = new_trainer(group, own(group, device), g)
        trainer.step({"x": np.split(x, [6])[group.rank]})
        return trainer.model.parameters()["norm.running_mean"].numpy()

    assert_one_result(on_ranks(2, program), 0.1 * x.mean(axis=(0, 2)))


def test_each_rank_draws_its_own_dropout_masks():
    def program(group):
        trainer = new_trainer(group, graph=network(dropout=0.5))
        return trainer.step(samples(8), ["loss"])["loss"].item()

    assert len(set(on_ranks(2, program))) == 2


@pytest.mark.parametrize(
    ("spoiled", "error", "message"),
    [
        ({"label": np.full(2, CLASSES)}, hr.OutOfRangeError, "the label 3 is out of range"),
        ({"x": np.zeros((2, 1), np.float32)}, hr.ShapeError, "the input 'x' has shape"),
    ],
)
def test_a_bad_batch_on_one_rank_skips_the_step_on_all(device, spoiled, error, message):
    batch = samples(2)

    def program(group):
        trainer = new_trainer(group, own(group, device))
        with pytest.raises(error, match=message) as raised:
            trainer.step(batch | spoiled if group.rank == 1 else batch)
        assert str(raised.value).startswith("on rank 1: ") == (group.rank == 0)
        assert trainer.steps == 0
        trainer.step(batch)
        return weights(trainer)

    alone = new_trainer()
    alone.step(batch)
    assert_one_result(on_ranks(2, program), weights(alone))


@pytest.mark.parametrize("policy", ["raise", "skip"])
@pytest.mark.parametrize("spoiled", ["x", "extra"])  # The second reaches the loss alone.
def test_a_nan_on_one_rank_skips_the_step_on_all(device, policy, spoiled):
    batch = samples(2) | {"extra": np.zeros(2, np.float32)}

    def graph():
        g = hr.Graph()
        y = g.dense(g.input("x", ("batch", FEATURES)), 1, "tanh")
        g.output("loss", g.mean(y) + g.mean(g.input("extra", ("batch",))))
        return g

    def program(group):
        trainer = new_trainer(group, own(group, device), graph(), on_non_finite=policy)
        bad = batch | {spoiled: batch[spoiled] * np.nan} if group.rank == 1 else batch
        with pytest.raises(hr.NonFiniteError) if policy == "raise" else contextlib.nullcontext():
            trainer.step(bad)
        assert trainer.steps == trainer.skipped_steps == int(policy == "skip")
        trainer.step(batch)
        return weights(trainer)

    alone = new_trainer(graph=graph())
    alone.step(batch)
    assert_one_result(on_ranks(2, program), weights(alone))


def test_ranks_must_agree_on_what_becomes_of_a_nan():
    def program(group):
        trainer = new_trainer(group, graph=network(8), on_non_finite=["raise", "skip"][group.rank])
        with pytest.raises(hr.InvalidArgumentError, match="on_non_finite"):
            trainer.step(samples(2))

    on_ranks(2, program)


def test_another_thread_cannot_save_amid_an_epoch_but_can_after_it(tmp_path):
    def program(group):
        trainer = new_trainer(group, graph=network(8))

        def batches():  # On the feeder's thread.
            yield samples(2)
            with pytest.raises(hr.StateError, match="another thread is in fit"):
                trainer.save(tmp_path / "amid")
            yield samples(2)

        trainer.fit(hr.Feeder(hr.IterableSource(batches)))
        with ThreadPoolExecutor(1) as pool:
            pool.submit(trainer.save, tmp_path / "after").result()
        return trainer.steps

    assert on_ranks(2, program) == [2, 2]
    assert [path.name for path in tmp_path.iterdir()] == ["after"]


def test_a_transport_of_ones_own_has_no_timeout():
    group = hr.Group(Table(0, [], None), 0, 1)
    with pytest.raises(hr.InvalidArgumentError, match="only an MPI group"):
        group.timeout = 5
    assert group.timeout is None


@pytest.mark.parametrize("job", ["fit", "evaluate"])
def test_a_source_that_fails_on_one_rank_ends_the_job_on_all(job):
    def program(group):
        def batches():
            yield samples(2)
            if group.rank == 0:
                raise KeyError("lost")
            yield samples(2)

        trainer = new_trainer(group, graph=network(8))
        with pytest.raises(KeyError if group.rank == 0 else hr.StateError, match="lost|on rank 0"):
            getattr(trainer, job)(hr.Feeder(hr.IterableSource(batches)))
        group.barrier()
        return trainer.steps

    assert on_ranks(2, program) == [int(job == "fit")] * 2


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"graph": network(9)}, r"rank 0 has the parameter 'first.weight' of shape \(8, 6\) where"),
        ({"graph": network(8, "relu")}, "rank 1 has a loss whose ops"),
        ({"graph": network(8, dropout=0.1)}, "rank 1 has a loss whose ops"),
        ({"parameters": ["head.bias"]}, "rank 1 has the untrained parameter 'first.weight'"),
        ({"clip_grad_norm": 2}, "rank 1 has clip_grad_norm=2"),
        ({"loss": "cost"}, "no output 'cost'"),
    ],
)
def test_ranks_that_differ_are_refused_at_the_start(other, message):
    def program(group):
        with pytest.raises(ValueError, match=message):
            new_trainer(group, **{"graph": network(8)} | (other if group.rank == 1 else {}))

    on_ranks(2, program)


def test_a_rank_may_have_outputs_of_its_own():
    def program(group):
        g = network(8)
        if group.rank == 0:
            g.output("norm", g.sum(g.parameter("head.bias")))
        return train(new_trainer(group, graph=g), shard(group))

    assert_one_result(on_ranks(2, program), train_alone(2, graph=network(8)))


def test_ranks_may_spell_one_layer_differently():
    def program(group):
        g = hr.Graph()
        x = g.input("x", (1, 1, 4, 4))
        g.output("loss", g.mean(g.conv2d(x, 1, (3, 3) if group.rank else 3, name="conv")))
        return weights(new_trainer(group, graph=g)).tobytes()

    assert len(set(on_ranks(2, program))) == 1


def test_ranks_that_make_different_calls_are_told_so(tmp_path):
    def program(group):
        trainer = new_trainer(group, graph=network(8))
        with pytest.raises(hr.StateError, match="there are 2 in a training step, 1 in save"):
            trainer.step(samples(2)) if group.rank else trainer.save(tmp_path / "checkpoint")
        with pytest.raises(hr.InvalidArgumentError, match="different epochs, metrics or logging"):
            trainer.fit(shard(group), log_dir=None if group.rank else tmp_path)
        with pytest.raises(hr.InvalidArgumentError, match="different numbers of values"):
            group.all_reduce(np.zeros(group.rank, np.float32))
        trainer.lr = group.rank
        with pytest.raises(hr.InvalidArgumentError, match="different trainers or learning rates"):
            trainer.step(samples(2))
        return trainer.steps

    assert on_ranks(3, program) == [0, 0, 0]


def test_collectives_for_the_programs_own_use():
    def program(group):
        values, text = np.full((2, 2), group.rank + 1, np.float32), np.array([f"{group.rank}!"])
        group.all_reduce(values)
        group.broadcast(text, root=2)
        with pytest.raises(hr.InvalidArgumentError, match="root must be from 0 to 2, not 3"):
            group.broadcast(text, root=3)
        with pytest.raises(hr.InvalidArgumentError, match="must be contiguous and writable"):
            group.all_reduce(values.T)
        with pytest.raises(hr.DTypeError, match="must be float32, not float64"):
            group.all_reduce(np.zeros(2))
        return values.tolist(), text.item(), group.local_rank

    assert on_ranks(3, program) == [([[6, 6], [6, 6]], "2!", rank) for rank in range(3)]


def test_a_transports_exception_is_raised_as_itself_and_ends_the_group(device):
    class Fraying(Table):
        def all_reduce(self, values):
            if values.size > 1 << 16:  # The first bucket, which another thread sends.
                raise ConnectionResetError("frayed")
            super().all_reduce(values)

    def program(group):
        trainer = new_trainer(group, own(group, device))
        before = weights(trainer)
        with pytest.raises(ConnectionResetError, match="frayed"):
            trainer.step(samples(2))
        with pytest.raises(hr.StateError, match="the group cannot go on"):
            trainer.step(samples(2))
        np.testing.assert_array_equal(weights(trainer), before)

    on_ranks(2, program, Fraying)


def test_a_group_checks_its_arguments_and_can_be_collected():
    table = Table(0, [], None)
    with pytest.raises(hr.InvalidArgumentError, match="rank must be from 0 to 1, not 2"):
        hr.Group(table, 2, 2)
    with pytest.raises(hr.ArgumentTypeError, match="the methods all_reduce and broadcast"):
        hr.Group(object(), 0, 1)
    table.group = hr.Group(table, 0, 1)
    assert train(new_trainer(table.group), shard(table.group)).tobytes() == train_alone(1).tobytes()
    alive = weakref.ref(table)
    del table
    gc.collect()
    assert alive() is None
