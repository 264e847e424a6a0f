"""TensorBoard's own reader, which checks every record's checksums, returns what was logged."""

import shutil
import time

import numpy as np
import pytest
from distributed_support import BATCH, ROWS, network, new_trainer, on_ranks, samples, shard
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import headrace as hr

PACE = {"optimizer/lr", "speed/samples_per_second", "speed/data_wait_seconds"}


def read(folder):
    """{tag: {step: value}}"""
    events = EventAccumulator(str(folder)).Reload()
    assert events.file_version == 2
    return {
        tag: {event.step: event.value for event in events.Scalars(tag)}
        for tag in events.Tags()["scalars"]
    }


def new_feeder(batch_size=BATCH):
    return hr.Feeder(hr.ArraySource(samples()), batch_size, shuffle=True)


def test_a_fit_records_the_means_of_each_stretch_of_steps(tmp_path):
    trainer, feeder = new_trainer(), new_feeder()
    losses = trainer.fit(feeder, log_dir=tmp_path, log_every=4)
    trainer.lr = 0.25
    losses += trainer.fit(feeder, log_dir=tmp_path, log_every=4)
    scores = trainer.evaluate(feeder, ["accuracy"], log_dir=tmp_path)
    logged = read(tmp_path)

    twin, feeder, steps = new_trainer(), new_feeder(), []
    for twin.lr in 0.1, 0.25:
        for batch in feeder:
            outputs = twin.step(batch, ["loss", "accuracy"])
            steps.append({"rows": len(batch["x"]), **{k: v.item() for k, v in outputs.items()}})

    def mean(name, stretch):
        return np.average([step[name] for step in stretch], weights=[s["rows"] for s in stretch])

    ends = [4, 8, 11, 12, 16, 20, 22]
    for name in "loss", "accuracy":
        for prefix, cuts in ("train", ends), ("epoch", [11, 22]):
            means = {b: mean(name, steps[a:b]) for a, b in zip([0, *cuts], cuts, strict=False)}
            assert logged.pop(f"{prefix}/{name}") == pytest.approx(means, rel=1e-6)
    assert losses == pytest.approx([mean("loss", steps[:11]), mean("loss", steps[11:])])
    assert logged.pop("evaluate/accuracy") == {22: np.float32(scores["accuracy"])}
    assert {tag: list(values) for tag, values in logged.items()} == dict.fromkeys(PACE, ends)
    assert list(logged["optimizer/lr"].values()) == [np.float32(0.1)] * 3 + [0.25] * 4
    assert all(0 < rate < np.inf for rate in logged["speed/samples_per_second"].values())


def test_the_wait_for_data_is_the_feeders_own_count(tmp_path):
    def batches():
        for _ in range(4):
            time.sleep(0.01)
            yield samples(2)

    feeder = hr.Feeder(hr.IterableSource(batches))
    new_trainer().fit(feeder, log_dir=tmp_path, log_every=3)
    waits = read(tmp_path)["speed/data_wait_seconds"]
    assert list(waits) == [3, 4]
    assert sum(waits.values()) == pytest.approx(feeder.stats().wait_seconds)


@pytest.mark.parametrize(
    ("metrics", "recorded"),
    [(None, {"loss", "accuracy", "bias"}), (["bias"], {"loss", "bias"}), ([], {"loss"})],
)
def test_the_metrics_are_by_default_the_scalars_that_the_batches_suffice_for(
    metrics, recorded, tmp_path
):
    g = network(8)
    g.output("bias", g.sum(g.parameter("head.bias")))
    g.output("biases", g.parameter("head.bias"))
    g.output("elsewhere", g.sum(g.input("other", ("batch",))))
    new_trainer(graph=g).fit(new_feeder(), log_dir=tmp_path, metrics=metrics)
    tags = {f"{prefix}/{name}" for prefix in ("train", "epoch") for name in recorded}
    assert set(read(tmp_path)) == tags | PACE


def test_rank_0_records_the_means_of_all_ranks(tmp_path):
    def program(group):
        new_trainer(group).fit(shard(group), log_dir=tmp_path / str(group.rank), log_every=4)

    on_ranks(2, program)
    assert [folder.name for folder in tmp_path.iterdir()] == ["0"]
    new_trainer().fit(new_feeder(2 * BATCH), log_dir=tmp_path / "alone", log_every=4)
    together, alone = read(tmp_path / "0"), read(tmp_path / "alone")
    assert list(together["train/loss"]) == [4, -(-ROWS // (2 * BATCH))]
    for tag in "train/loss", "train/accuracy", "epoch/loss":
        assert together[tag] == pytest.approx(alone[tag], rel=1e-6)


def test_own_scalars_come_back_even_after_the_folder_was_removed(tmp_path):
    hr.log_scalar(tmp_path, "gone", 1, 0)
    shutil.rmtree(tmp_path)
    values = {-1: 0.5, 0: -np.inf, 2**40: 3.0}
    for step, value in values.items():
        hr.log_scalar(tmp_path, "égen/" + "lång" * 50, value, step)
    assert read(tmp_path) == {"égen/" + "lång" * 50: values}
