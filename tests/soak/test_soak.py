"""The soak through the binding, where the collector decides when handles go, and on which thread.

soak.h explains the twin towers. HEADRACE_SOAK_SECONDS sets the length.
"""

import gc
import itertools
import os
import random
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import headrace as hr

SECONDS = float(os.environ.get("HEADRACE_SOAK_SECONDS", "2"))
THREADS = 3
LOGITS = ["a.logits", "b.logits"]


def twin_graph():
    g = hr.Graph()
    x = g.input("x", ("batch", "steps", 3))
    lengths, label = (g.input(name, ("batch",), "int64") for name in ("x_lengths", "label"))
    losses = []
    for tower in "ab":
        y = g.conv1d(g.transpose(x, (0, 2, 1)), 8, 3, padding="causal", name=f"{tower}.conv")
        _, (h, _) = g.lstm(g.transpose(y, (0, 2, 1)), 24, lengths=lengths, name=f"{tower}.lstm")
        logits = g.dense(g.squeeze(h, 0), 2, name=f"{tower}.head")
        g.output(f"{tower}.logits", logits)
        losses.append(g.cross_entropy(logits, label))
    g.output("loss", losses[0] + losses[1])
    return g


def check_twins(results):
    names = [name for name in results if name.startswith("a.")]
    assert names
    for name in names:
        assert np.isfinite(results[name]).all()
        np.testing.assert_array_equal(results[name], results["b" + name[1:]])


def check_rows(x):
    """A sequence of n steps is filled with 1 / n."""
    for row in np.asarray(x):
        steps = np.count_nonzero(row[:, 0])
        assert (row[:steps] == np.float32(1 / steps)).all() and not row[steps:].any()


class Soak:
    def __init__(self, folder):
        self.folder = folder
        self.lent = weakref.WeakValueDictionary()
        self.held = {}
        self.model = hr.Model(twin_graph())
        self.load_parameters(random.Random(0))
        self.trainer = hr.Trainer(self.model, hr.Adam())

    def rows(self, dice, count):
        lengths = [dice.randint(1, 9) for _ in range(count)]
        label = np.array(lengths) % 2
        self.lent[id(label)] = label
        return {"x": [np.full((n, 3), 1 / n, np.float32) for n in lengths], "label": label}

    def feeder(self, dice):
        if dice.random() < 0.6:
            source = hr.ArraySource(self.rows(dice, dice.randint(1, 40)))
            return hr.Feeder(source, dice.randint(2, 9), shuffle=True)
        batches = [self.rows(dice, dice.randint(1, 9)) for _ in range(4)]
        return hr.Feeder(hr.IterableSource(lambda: iter(batches)))

    def batch(self, dice):
        return next(iter(self.feeder(dice)))

    def hold(self, dice, value, check):
        """Keeps a value for a while, and then leaves it to the collector."""
        place = dice.randrange(16)
        if cycle := self.held.pop(place, None):
            cycle[1](cycle[0])
        self.held[place] = cycle = [value, check]
        cycle.append(cycle)

    def run(self, dice):
        self.hold(dice, self.model.run(self.batch(dice), LOGITS), check_twins)

    def step(self, dice):
        self.hold(dice, self.trainer.step(self.batch(dice), LOGITS), check_twins)

    def fit(self, dice):
        assert np.isfinite(self.trainer.fit(self.feeder(dice))).all()

    def load_parameters(self, dice):
        drawn = hr.Model(twin_graph(), seed=dice.randrange(1000)).parameters()
        self.model.load_parameters({name: drawn["a" + name[1:]].numpy() for name in drawn})
        self.hold(dice, self.model.parameters(), check_twins)

    def save_and_load(self, dice):
        path = self.folder / "checkpoint.safetensors"
        self.trainer.save(path)
        check_twins(hr.load(path).run(self.batch(dice), LOGITS))
        self.trainer.load(path)

    def profile(self, dice):
        profile = self.model.profile(self.batch(dice), backward=True, repeats=1)
        assert "b.lstm" in [layer.name for layer in profile.layers]

    def abandon_a_feeder(self, dice):
        batches = iter(self.feeder(dice))
        for batch in itertools.islice(batches, dice.randint(0, 3)):
            self.hold(dice, dice.choice([batch["x"], batch["x"].numpy()]), check_rows)
        cycle = [batches]
        cycle.append(cycle)

    def collect(self, dice):
        gc.collect(dice.randint(0, 2))

    def work(self, seed):
        dice, deadline = random.Random(seed), time.monotonic() + SECONDS
        activities = [self.run, self.step, self.fit, self.load_parameters, self.save_and_load]
        activities += [self.profile, self.abandon_a_feeder, self.collect]
        for activity in activities:
            activity(dice)
        while time.monotonic() < deadline:
            dice.choice(activities)(dice)


def test_soak(tmp_path):
    gc.collect()
    before = hr.memory_stats().bytes_in_use
    soak = Soak(tmp_path)
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(soak.work, range(THREADS)))
    lent = soak.lent
    del soak

    def all_returned():
        gc.collect()
        return hr.memory_stats().bytes_in_use <= before and not lent

    # A feeder's thread may outlive its handle for a moment.
    deadline = time.monotonic() + 10
    while not all_returned() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert all_returned()
