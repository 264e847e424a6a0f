"""Checkpoints: a resumed run cannot be told from one that never stopped."""

import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest
from python_support import classifier, new_feeder, new_trainer, run_script, samples, weights

import headrace as hr

VERSION_1 = Path(__file__).with_name("checkpoint_v1.safetensors")
OPTIMIZERS = {
    "sgd": hr.SGD(lr=0.1),
    "nesterov": hr.SGD(lr=0.1, momentum=0.9, nesterov=True),
    "adamw": hr.AdamW(lr=0.01),
}


def start(optimizer="adamw", device="cpu", seed=0):
    """A trainer with every kind of state, and its feeder, which has four batches an epoch."""
    g = hr.Graph()
    # Dropout comes first: after batch norm, its masks would follow the back end's layout.
    x = g.batch_norm(g.dropout(g.input("x", ("batch", 3, 2)), 0.25), name="norm")
    y, h = g.gru(x, 2, state=g.input("h0", (1, "batch", 2)), name="gru")
    g.output("loss", g.mse_loss(y, g.input("target", ("batch", 3, 2))))
    g.output("h", h)
    trainer = hr.Trainer(hr.Model(g, device, seed), OPTIMIZERS[optimizer], carry={"h0": "h"})
    ramp = np.arange(72, dtype=np.float32).reshape(12, 3, 2)
    source = hr.ArraySource({"x": np.sin(ramp), "target": np.cos(ramp) / 2})
    return trainer, hr.Feeder(source, 3, shuffle=True, seed=seed, device=device)


def stop_in_the_second_epoch(path, *arguments):
    trainer, feeder = start(*arguments)
    trainer.fit(feeder)
    trainer.lr /= 2
    trainer.reset_carry()
    for batch in itertools.islice(feeder, 2):
        trainer.step(batch)
    trainer.save(path, feeder=feeder)


def resume(path, optimizer="adamw", device="cpu"):
    trainer, feeder = start(optimizer, device, seed=99)
    trainer.load(path, feeder=feeder)
    assert (trainer.steps, feeder.state_dict()["epoch"]) == (6, 1)
    trainer.fit(feeder, epochs=2)
    return trainer.model


def never_stop(*arguments):
    trainer, feeder = start(*arguments)
    trainer.fit(feeder)
    trainer.lr /= 2
    trainer.fit(feeder, epochs=2)
    return trainer.model


def assert_close(model, expected):
    for name, value in expected.parameters().items():
        np.testing.assert_allclose(model.parameters()[name].numpy(), value.numpy(), 0, 1e-5)


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_a_run_resumed_in_mid_epoch_ends_with_the_same_bits(optimizer, device, tmp_path):
    stop_in_the_second_epoch(tmp_path / "checkpoint", optimizer, device)
    resumed = resume(tmp_path / "checkpoint", optimizer, device)
    assert weights(resumed) == weights(never_stop(optimizer, device))


def test_another_process_resumes_with_the_same_bits(tmp_path):
    stop_in_the_second_epoch(path := str(tmp_path / "checkpoint"))
    printed = run_script(f"import test_checkpoints as t; print(weights(t.resume({path!r})))")
    assert printed == str(weights(never_stop()))


@pytest.mark.cuda
def test_a_checkpoint_from_a_gpu_resumes_on_the_cpu(device, tmp_path):
    stop_in_the_second_epoch(tmp_path / "checkpoint", "nesterov", device)
    assert_close(resume(tmp_path / "checkpoint", "nesterov"), never_stop("nesterov"))


def test_a_checkpoint_of_format_version_1_still_resumes():
    """stop_in_the_second_epoch wrote it. Another instruction set rounds differently."""
    assert_close(resume(VERSION_1), never_stop())


def test_a_checkpoint_is_also_a_model(tmp_path):
    trainer = new_trainer(optimizer=hr.Adam())
    trainer.fit(new_feeder())
    trainer.save(tmp_path / "checkpoint")
    assert weights(hr.load(tmp_path / "checkpoint")) == weights(trainer.model)
    other = hr.Model(classifier(), seed=1)
    other.load_parameters(tmp_path / "checkpoint")
    assert weights(other) == weights(trainer.model)


def test_a_loaded_model_resumes_without_the_code_that_built_it(tmp_path):
    stop_in_the_second_epoch(path := tmp_path / "checkpoint")
    trainer, feeder = hr.Trainer(hr.load(path), hr.AdamW(), carry={"h0": "h"}), start()[1]
    trainer.load(path, feeder)
    trainer.fit(feeder, epochs=2)
    assert weights(trainer.model) == weights(never_stop())


def save_other(graph=None, optimizer=None, rows=42, **options):
    def save(path):
        trainer = hr.Trainer(hr.Model(graph or classifier()), optimizer or hr.Adam(), **options)
        trainer.save(path, new_feeder(rows) if rows else None)

    return save


def with_parameter(name, units):
    g = hr.Graph()
    g.output("loss", g.sum(g.dense(g.input("x", ("batch", 6)), units, name=name)))
    return g


def truncated(path):
    save_other()(path)
    path.write_bytes(path.read_bytes()[:-1])


@pytest.mark.parametrize(
    ("write", "error", "message"),
    [
        (save_other(with_parameter("hidden", 4)), hr.ShapeError, "its parameter 'hidden.weight'"),
        (save_other(with_parameter("other", 4)), hr.UnknownNameError, "lacks this trainer's param"),
        (save_other(optimizer=hr.SGD(lr=0.1)), hr.InvalidArgumentError, "its optimizer is 'SGD"),
        (save_other(optimizer=hr.Adam(eps=0.5)), hr.InvalidArgumentError, "eps=0.5"),
        (save_other(parameters=["head.bias"]), hr.UnknownNameError, "first_moment.hidden.weight"),
        (save_other(rows=41), hr.InvalidArgumentError, "its feeder had other rows"),
        (save_other(rows=0), hr.InvalidArgumentError, "saved without a feeder"),
        (lambda path: hr.Model(classifier()).save(path), hr.FormatError, "not a checkpoint"),
        (truncated, hr.FormatError, "truncated"),
        (lambda path: None, hr.FileMissingError, "cannot open"),
    ],
)
def test_a_mismatch_is_refused_and_changes_nothing(write, error, message, tmp_path):
    write(tmp_path / "other.safetensors")
    trainer, feeder = new_trainer(optimizer=hr.Adam(lr=0.02)), new_feeder()
    trainer.step(next(iter(feeder)))
    trainer.save(tmp_path / "before", feeder)
    with pytest.raises(error, match=message) as raised:
        trainer.load(tmp_path / "other.safetensors", feeder)
    assert "other.safetensors" in str(raised.value)
    trainer.save(tmp_path / "after", feeder)
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()


def test_carried_state_needs_a_trainer_that_carries_it():
    trainer = hr.Trainer(start()[0].model, hr.AdamW())
    with pytest.raises(
        ValueError, match="carries state to 'h0', but this trainer carries it to no"
    ):
        trainer.load(VERSION_1)


def test_a_save_that_fails_leaves_the_old_checkpoint(tmp_path):
    path = shutil.copy(VERSION_1, tmp_path / "checkpoint")
    printed = run_script(f"""
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
        try:
            new_trainer().save({str(path)!r})
        except hr.FileError as error:
            print(error)
    """)
    assert "too large" in printed
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [VERSION_1.read_bytes()]


def test_a_skipped_step_leaves_the_running_statistics_alone(device):
    g = hr.Graph()
    logits = g.dense(g.batch_norm(g.input("x", ("batch", 6)), name="norm"), 3, name="head")
    g.output("loss", g.cross_entropy(logits, g.input("label", ("batch",), "int64")))
    model = hr.Model(g, device)
    trainer = hr.Trainer(model, hr.AdamW(weight_decay=0.5), "loss", ["head.bias"], 1e-3)
    before, batch = weights(model), samples(8)
    with pytest.raises(hr.OutOfRangeError):
        trainer.step(batch | {"label": np.full(8, 3)}, ["loss"])["loss"].item()
    assert weights(model) == before
    trainer.step(batch)  # Neither freezing, nor decay, nor clipping touches them.
    mean = model.parameters()["norm.running_mean"].numpy()
    np.testing.assert_allclose(mean, 0.1 * batch["x"].mean(axis=0), rtol=0, atol=1e-7)


def test_evaluating_on_the_training_feeder_changes_nothing_in_the_run():
    (plain, plain_feeder), (watched, feeder) = start(), start()
    plain.fit(plain_feeder, epochs=3)
    for _ in range(3):
        watched.fit(feeder)
        watched.evaluate(feeder)
    assert feeder.state_dict() == plain_feeder.state_dict()
    np.testing.assert_equal(weights(watched.model), weights(plain.model))


def test_evaluating_in_mid_epoch_takes_all_rows_and_keeps_the_position(tmp_path):
    stop_in_the_second_epoch(tmp_path / "checkpoint")
    trainer, feeder = start()
    trainer.load(tmp_path / "checkpoint", feeder=feeder)
    position = feeder.state_dict()
    trainer.evaluate(feeder)
    assert feeder.stats().rows == 12
    assert feeder.state_dict() == position
    assert len(list(feeder)) == 2


def test_a_checkpoint_is_not_written_under_the_name_of_an_onnx_file(tmp_path):
    with pytest.raises(hr.InvalidArgumentError, match="save the model"):
        start()[0].save(tmp_path / "checkpoint.onnx")
    assert list(tmp_path.iterdir()) == []
