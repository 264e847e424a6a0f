"""`fit` with validation, early stopping and checkpoints, and evaluation without a trainer."""

import math
import shutil
import time

import numpy as np
import pytest
from python_support import new_feeder, new_trainer, samples, weights

import headrace as hr

STOPPING = {"patience": 3, "monitor": "loss"}


def start(device="cpu", seed=0, **changes):
    """A trainer with every kind of state, on rows that it overfits, five batches to an epoch."""
    g = hr.Graph()
    words = g.embedding(g.input("word", ("batch",), "int64"), 30, 6, sparse=True, name="table")
    x = g.dropout(g.input("x", ("batch", 6)) + words, 0.1)
    logits = g.dense(g.batch_norm(x, name="norm"), 3, name="head")
    label = g.input("label", ("batch",), "int64")
    g.output("loss", g.cross_entropy(logits, label))
    g.output("hits", g.accuracy(logits, label))
    recipe = {
        "schedule": hr.PlateauSchedule(0.8, patience=1, warmup_steps=2),
        "param_groups": [hr.ParamGroup("*.bias", 0.0)],
        "accumulate": 3,
        "ema_decay": 0.7,
    }
    trainer = hr.Trainer(hr.Model(g, device, seed), hr.AdamW(0.2), **recipe | changes)
    sources = (hr.ArraySource(samples(20, s) | {"word": np.arange(20) + 5 * s}) for s in (0, 1))
    return trainer, *(hr.Feeder(s, 4, shuffle=True, seed=seed, device=device) for s in sources)


def outcome(trainer):
    state = trainer.history, trainer.best_epoch, trainer.lr, dict(trainer.metadata)
    return weights(trainer.model), weights(trainer.ema_model()), state


def test_a_fit_stops_after_its_patience_and_ends_on_the_best_weights(device):
    trainer, feeder, held_out = start(device)
    losses = trainer.fit(feeder, 10**12, validation=held_out, patience=3)
    scores = [epoch["val_loss"] for epoch in trainer.history]
    assert losses == [epoch["loss"] for epoch in trainer.history]
    assert 0 < trainer.best_epoch == np.argmin(scores) == len(losses) - 4
    assert trainer.evaluate(held_out) == trainer.model.evaluate(held_out) == {"loss": min(scores)}

    shorter, feeder, held_out = start(device)
    shorter.fit(feeder, trainer.best_epoch + 1, validation=held_out)
    assert outcome(shorter)[:2] == outcome(trainer)[:2]
    assert len(trainer.fit(feeder, 2, validation=held_out, patience=3)) == 2


def test_validation_alone_changes_nothing_in_the_run():
    (plain, feeder, _), (watched, *feeders) = start(schedule=None), start(schedule=None)
    assert plain.fit(feeder, 12) == watched.fit(feeders[0], 12, validation=feeders[1])
    assert watched.best_epoch < 11
    assert weights(plain.model) == weights(watched.model)
    assert plain.best_epoch is None


@pytest.mark.parametrize(("mode", "best"), [(None, np.argmax), ("min", np.argmin)])
def test_a_chosen_metric_judges_the_epochs(mode, best):
    trainer, feeder, held_out = start()
    options = {"metrics": [], "monitor": "hits", "mode": mode, "keep_best": True}
    trainer.fit(feeder, 8, validation=held_out, **options)
    scores = [epoch["val_hits"] for epoch in trainer.history]
    assert min(scores) < max(scores)
    assert trainer.best_epoch == best(scores)
    assert trainer.evaluate(held_out, "hits")["hits"] == scores[best(scores)]


def test_an_improvement_must_pass_min_delta():
    trainer, feeder, held_out = start()
    assert len(trainer.fit(feeder, 9, validation=held_out, patience=2, min_delta=100)) == 3


def test_the_history_spans_fits():
    trainer = new_trainer()
    first = trainer.fit(new_feeder())
    trainer.fit(new_feeder(), validation=new_feeder())
    one, two = trainer.history
    assert list(two) == ["steps", "lr", "loss", "accuracy", "val_loss", "val_accuracy"]
    assert (one["steps"], one["lr"], one["loss"], two["steps"]) == (3, 0.1, first[0], 6)
    assert math.isnan(one["val_loss"])


def test_a_run_resumes_from_each_periodic_checkpoint_with_the_same_bits(device, tmp_path):
    """The validation's source copies the checkpoints of steps, and the callback those of epochs."""
    path, copies = tmp_path / "checkpoint", []

    def keep(_=None):
        copies.append(shutil.copy(path, tmp_path / str(len(copies))))

    def batches():
        keep()
        yield samples(20, 1) | {"word": np.arange(20) + 5}

    whole, feeder, _ = start(device)
    whole.metadata = {"run": "größe", "empty": ""}
    held_out = hr.Feeder(hr.IterableSource(batches), device=device)
    whole.fit(
        feeder,
        30,
        lambda progress: progress.epoch_finished and keep(),
        validation=held_out,
        checkpoint=path,
        checkpoint_every_steps=4,
        **STOPPING,
    )
    assert 2 * len(whole.history) == len(copies) < 60
    for copy in copies[:]:
        resumed, feeder, _ = start(device, seed=9)
        resumed.load(copy, feeder)
        resumed.fit(feeder, 30 - len(resumed.history), validation=held_out, **STOPPING)
        assert outcome(resumed) == outcome(whole)


def test_a_fit_that_is_cancelled_amid_validation_resumes_there(tmp_path):
    def slow_batches():
        time.sleep(0.3)  # Longer than a slice.
        yield samples(20, 1) | {"word": np.arange(20)}

    def cancel(progress):
        if progress.batch == 5 and held_out.stats().wait_seconds > 0:
            raise KeyboardInterrupt

    held_out = hr.Feeder(hr.IterableSource(slow_batches))
    (stopped, feeder, _), (resumed, fresh, _), (whole, other, _) = start(), start(), start()
    with pytest.raises(KeyboardInterrupt):
        stopped.fit(feeder, 2, cancel, validation=held_out)
    stopped.save(tmp_path / "checkpoint", feeder)
    resumed.load(tmp_path / "checkpoint", fresh)
    resumed.fit(fresh, 2 - len(resumed.history), validation=held_out)
    whole.fit(other, 2, validation=held_out)
    assert outcome(resumed) == outcome(whole)


def test_checkpoints_come_every_so_many_epochs_and_last(tmp_path):
    trainer, path, seen = new_trainer(), tmp_path / "checkpoint", []

    def look(progress):
        if progress.epoch_finished:
            seen.append(path.exists() and hr.read_safetensors(path)["__state__.steps"].item())

    trainer.fit(new_feeder(), 5, look, checkpoint=path, checkpoint_every=2)
    assert seen == [False, 6, 6, 12, 15]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    "change",
    [{"schedule": None}, {"param_groups": None}, {"accumulate": 2}, {"ema_decay": 0.5}],
    ids=lambda change: next(iter(change)),
)
def test_a_checkpoint_of_another_recipe_is_refused(change, tmp_path):
    start()[0].save(tmp_path / "checkpoint")
    with pytest.raises(hr.InvalidArgumentError, match=f"its {next(iter(change))} is .*, but this"):
        start(**change)[0].load(tmp_path / "checkpoint")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validation": None, "patience": 2}, "need a feeder for validation"),
        ({"validation": [1]}, "validation must be a Feeder"),
        ({"patience": 0}, "patience must be positive"),
        ({"patience": -1}, "patience must be at least 1"),
        ({"monitor": "acuracy"}, "acuracy"),
        ({"mode": "up"}, "'min' or 'max'"),
        ({"min_delta": -1}, "min_delta"),
        ({"checkpoint_every": 2}, "need a path"),
        ({"checkpoint": "model.onnx"}, "ONNX has no place"),
        ({"checkpoint": "no/such/folder/checkpoint"}, "no/such/folder"),
    ],
)
def test_bad_options_are_refused_before_the_first_step(options, message):
    trainer, feeder = new_trainer(), new_feeder()
    with pytest.raises(hr.Error, match=message):
        trainer.fit(feeder, **{"validation": new_feeder()} | options)
    assert (trainer.steps, trainer.history, feeder.state_dict()["epoch"]) == (0, [], 0)


def test_validation_that_lacks_a_stream_is_refused_before_the_first_step():
    trainer, feeder, _ = start()
    with pytest.raises(hr.UnknownNameError, match="in validation: the input 'word' is missing"):
        trainer.fit(feeder, validation=hr.Feeder(hr.ArraySource(samples(20))))
    assert (trainer.steps, trainer.history, feeder.state_dict()["epoch"]) == (0, [], 0)


def test_validation_needs_no_stream_for_lengths_or_carried_state():
    g = hr.Graph()
    x, lengths = g.input("x", ("batch", "steps", 2)), g.input("x_lengths", ("batch",), "int64")
    _, h = g.gru(x, 3, lengths=lengths, state=g.input("before", (1, "batch", 3)))
    g.output("after", h)
    g.output("loss", g.mean(h * h))
    source = hr.ArraySource({"x": [np.ones((steps, 2), np.float32) for steps in (1, 2, 3, 4)]})
    trainer = hr.Trainer(hr.Model(g), hr.SGD(), carry={"before": "after"})
    trainer.fit(hr.Feeder(source, 2), validation=hr.Feeder(source, 2))
    assert trainer.history[0]["val_loss"] == trainer.evaluate(hr.Feeder(source, 2))["loss"] > 0


def test_the_validation_sources_own_error_reaches_the_caller():
    def batches():
        yield samples(4)
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        new_trainer().fit(new_feeder(), validation=hr.Feeder(hr.IterableSource(batches)))


def test_bars_show_the_monitored_metric_and_end_with_the_fit(capsys):
    trainer, feeder, held_out = start()
    epochs = len(trainer.fit(feeder, 99, True, validation=held_out, patience=1))
    shown = capsys.readouterr().err
    assert f"val_loss={trainer.history[-1]['val_loss']:.4f}" in shown
    assert f"epoch {epochs}/99" in shown
    assert f"epoch {epochs + 1}/99" not in shown


def test_metadata_is_text_of_a_limited_size():
    trainer = new_trainer()
    trainer.metadata = {"a": "b"}
    with pytest.raises(hr.ArgumentTypeError, match=r"metadata\['epoch'\] must be a str"):
        trainer.metadata = {"epoch": 3}
    with pytest.raises(hr.InvalidArgumentError, match="the most is 1048576"):
        trainer.metadata = {"a": "b" * 2**20}
    assert trainer.metadata == {"a": "b"}


def test_a_model_is_evaluated_with_carried_state(device):
    g = hr.Graph()
    total = g.input("before", (1,)) + g.sum(g.input("x", ("batch",)))
    g.output("total", total)
    feeder = hr.Feeder(hr.ArraySource({"x": np.ones(6, np.float32)}), 2, device=device)
    assert hr.Model(g, device).evaluate(feeder, "total", carry={"before": "total"}) == {"total": 4}


def test_the_best_weights_are_kept_after_a_checkpoint_that_has_none(tmp_path):
    trainer, feeder, held_out = start()
    path = tmp_path / "checkpoint.safetensors"
    trainer.fit(feeder, 4, validation=held_out, checkpoint=path)
    trainer.load(path, feeder)
    trainer.fit(feeder, 20, validation=held_out, **STOPPING)
    assert trainer.best_epoch >= 4
    best = trainer.history[trainer.best_epoch]["val_loss"]
    assert trainer.model.evaluate(held_out)["loss"] == pytest.approx(best, rel=1e-5)


def test_validation_without_rows_is_refused():
    trainer, feeder, held_out = start()
    too_few = hr.Feeder(hr.ArraySource(samples(4) | {"word": np.arange(4)}), 8, drop_last=True)
    with pytest.raises(hr.InvalidArgumentError, match="validation feeder gives no rows"):
        trainer.fit(feeder, 3, validation=too_few, patience=1)
    held_out.close()
    with pytest.raises(hr.StateError):
        trainer.fit(feeder, 3, validation=held_out)
    assert trainer.steps == 0
    with pytest.raises(hr.InvalidArgumentError, match="validation feeder gives no rows"):
        trainer.fit(feeder, 3, validation=hr.Feeder(hr.IterableSource([])), patience=1)


def test_a_plateau_does_not_compare_one_metric_with_another():
    trainer, feeder, held_out = start(schedule=hr.PlateauSchedule(patience=0))
    least = min(trainer.fit(feeder, 4))
    before = trainer.lr
    trainer.fit(feeder, validation=held_out)
    assert trainer.history[-1]["val_loss"] > least
    assert trainer.lr == before


def test_an_output_does_not_replace_the_historys_own_columns():
    g = hr.Graph()
    y = g.mean(g.dense(g.input("x", ("batch", 6)), 1))
    g.output("loss", y * y)
    g.output("steps", y)
    trainer = hr.Trainer(hr.Model(g), hr.SGD())
    feeder, held_out = (hr.Feeder(hr.ArraySource(samples(20)), 4) for _ in range(2))
    trainer.fit(feeder, validation=held_out)
    assert trainer.history[0]["steps"] == 5
