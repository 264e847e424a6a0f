"""A problem to train on, one process's answer to it, and ranks that are threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import headrace as hr

FEATURES, CLASSES = 6, 3
ROWS, BATCH = 41, 4
"""On two ranks or four, the last step has one row: one rank has it, and the others have run out."""


def network(width=260, activation="tanh", dropout=0.0):
    """At the default width its gradients fill two buckets."""
    g = hr.Graph()
    x = g.input("x", ("batch", FEATURES))
    label = g.input("label", ("batch",), "int64")
    for name in "first", "second":
        x = g.dense(x, width, activation=activation, name=name)
    logits = g.dense(g.dropout(x, dropout), CLASSES, name="head")
    g.output("loss", g.cross_entropy(logits, label))
    g.output("accuracy", g.accuracy(logits, label))
    return g


def samples(rows=ROWS, seed=0):
    x = np.random.default_rng(seed).standard_normal((rows, FEATURES), dtype=np.float32)
    return {"x": x, "label": x[:, :CLASSES].argmax(axis=1)}


def new_trainer(group=None, device="cpu", graph=None, **options):
    """Each rank draws other weights, so that they agree only if rank 0's are broadcast."""
    model = hr.Model(graph or network(), device, seed=group.rank if group else 0)
    return hr.Trainer(model, hr.SGD(lr=0.1, momentum=0.5), group=group, **options)


def shard(group, device="cpu", **options):
    place = {"rank": group.rank, "world_size": group.world_size, "pad_shards": False}
    return hr.Feeder(hr.ArraySource(samples()), BATCH, True, device=device, **place | options)


def weights(trainer):
    return np.concatenate([value.numpy().ravel() for value in trainer.model.parameters().values()])


def train(trainer, feeder, epochs=2):
    """The epochs' losses, the scores after them, and the weights, in one array."""
    losses = trainer.fit(feeder, epochs)
    scores = trainer.evaluate(feeder, ["loss", "accuracy"])
    return np.concatenate([losses, list(scores.values()), weights(trainer)])


def train_alone(world_size, epochs=2, **options):
    """What one process makes of the batches of all ranks together."""
    feeder = hr.Feeder(hr.ArraySource(samples()), BATCH * world_size, shuffle=True)
    return train(new_trainer(**options), feeder, epochs)


def assert_one_result(ranks, alone):
    assert len({result.tobytes() for result in ranks}) == 1
    np.testing.assert_allclose(ranks[0], alone, rtol=0, atol=2e-6)


class Table:
    """The collectives of one rank among threads, which lay their arrays on a common table."""

    def __init__(self, rank, arrays, barrier):
        self.rank, self.arrays, self.barrier = rank, arrays, barrier

    def exchange(self, own):
        self.arrays[self.rank] = own.copy()
        self.barrier.wait()
        everyones = list(self.arrays)
        self.barrier.wait()
        assert len({(array.dtype, array.shape) for array in everyones}) == 1
        return everyones

    def all_reduce(self, values):
        values[:] = sum(self.exchange(values))

    def broadcast(self, data, root):
        data[:] = self.exchange(data)[root]


def on_ranks(world_size, program, collectives=Table):
    """What program(group) returns on each rank. If one raises, the others do not wait for it."""
    arrays, barrier = [None] * world_size, threading.Barrier(world_size, timeout=60)

    def run(rank):
        try:
            return program(hr.Group(collectives(rank, arrays, barrier), rank, world_size))
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(world_size) as pool:
        futures = [pool.submit(run, rank) for rank in range(world_size)]
    futures.sort(key=lambda future: isinstance(future.exception(), threading.BrokenBarrierError))
    return [future.result() for future in futures]
