"""Training: step, fit and evaluate."""

import numpy as np
import pytest
from python_support import classifier, new_feeder, new_trainer, samples, weights

import headrace as hr
from headrace._library import ffi, lib


def test_a_step_follows_the_gradient_and_reports_the_same_pass(device):
    trainer, batch = new_trainer(device), samples(8)
    model = trainer.model
    before, gradients, loss = model.parameters(), model.gradients(batch), model.run(batch)["loss"]
    assert trainer.step(batch, ["loss"])["loss"].item() == pytest.approx(loss.item(), rel=1e-6)
    for name, after in model.parameters().items():
        expected = before[name].numpy() - 0.1 * gradients[name].numpy()
        np.testing.assert_allclose(after, expected, atol=1e-6)


def test_fit_equals_a_loop_of_steps_over_batches_or_dicts(device):
    fitted, stepped, converted = (new_trainer(device, hr.Adam(0.01)) for _ in range(3))
    losses = fitted.fit(new_feeder(device=device, shuffle=True), epochs=2)
    feeder = new_feeder(device=device, shuffle=True)
    for loss in losses:
        total = 0
        for batch in feeder:
            assert stepped.step(batch) == {}
            arrays = {name: tensor.numpy() for name, tensor in batch.items()}
            total += converted.step(arrays, ["loss"])["loss"].item() * len(arrays["x"])
        assert loss == pytest.approx(total / 42, rel=1e-5)
    assert len(losses) == 2
    assert weights(fitted.model) == weights(stepped.model) == weights(converted.model)


def test_fit_goes_on_where_it_stopped(device):
    whole, parts = new_trainer(device), new_trainer(device)
    feeder = new_feeder(device=device, shuffle=True)
    losses = parts.fit(feeder) + parts.fit(feeder, 0) + parts.fit(feeder, 2)
    assert losses == whole.fit(new_feeder(device=device, shuffle=True), 3)


@pytest.mark.parametrize(
    "optimizer", [hr.SGD(0.1, momentum=0.9, nesterov=True), hr.Adam(0.02), hr.AdamW(0.02)], ids=repr
)
def test_each_optimizer_learns(optimizer):
    trainer, feeder = new_trainer(optimizer=optimizer), new_feeder(512, shuffle=True)
    trainer.fit(feeder, epochs=10)
    assert trainer.evaluate(feeder, ["accuracy"])["accuracy"] > 0.9


@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW", "RMSprop", "Adagrad"])
def test_optimizers_have_the_defaults_of_the_core(name):
    native = ffi.new("hr_optimizer*")
    lib.hr_optimizer_init(native, ffi.sizeof("hr_optimizer"), getattr(lib, f"HR_{name.upper()}"))
    assert ffi.buffer(getattr(hr, name)()._describe())[:] == ffi.buffer(native)[:]


def test_evaluate_weighs_a_short_batch_by_its_rows(device):
    trainer = new_trainer(device)
    before, whole = weights(trainer.model), trainer.model.run(samples(42), ["loss", "accuracy"])
    means = trainer.evaluate(new_feeder(device=device), ["loss", "accuracy"])
    assert means == pytest.approx({name: value.item() for name, value in whole.items()}, rel=1e-5)
    assert trainer.evaluate(new_feeder(device=device)) == {"loss": means["loss"]}
    assert weights(trainer.model) == before


def test_frozen_parameters_stay(device):
    trainer = new_trainer(device, hr.AdamW(0.1), parameters=["head.bias"])
    before = weights(trainer.model)
    trainer.fit(new_feeder(device=device))
    after = weights(trainer.model)
    assert [name for name in after if after[name] != before[name]] == ["head.bias"]


def test_clipping_bounds_the_update(device):
    trainer = new_trainer(device, hr.SGD(lr=1.0), clip_grad_norm=0.01)
    before = trainer.model.parameters()
    trainer.step(samples(8))
    moves = [np.subtract(t, before[name]).ravel() for name, t in trainer.model.parameters().items()]
    assert np.linalg.norm(np.concatenate(moves)) == pytest.approx(0.01, rel=1e-3)


def test_the_learning_rate_can_be_changed(device):
    changed, direct = new_trainer(device), new_trainer(device, hr.SGD(lr=0.05))
    changed.lr = 0.05
    with pytest.raises(hr.InvalidArgumentError, match="lr"):
        changed.lr = -1
    assert changed.lr == 0.05
    for trainer in (changed, direct):
        trainer.step(samples(8))
    assert weights(changed.model) == weights(direct.model)


def test_progress_draws_a_bar_for_each_epoch_and_changes_nothing(capsys):
    silent = new_trainer().fit(new_feeder(), 2)
    assert capsys.readouterr() == ("", "")
    assert new_trainer().fit(new_feeder(), 2, progress=True) == silent
    bars = [line.rpartition("\r")[2] for line in capsys.readouterr().err.split("\n")[:-1]]
    for epoch, (bar, loss) in enumerate(zip(bars, silent, strict=True)):
        assert bar.startswith(f"epoch {epoch + 1}/2: 100%")
        assert "3/3" in bar
        assert f"loss={loss:.4f}" in bar


def test_a_function_is_told_the_progress_and_may_cancel(device, capsys):
    trainer, told = new_trainer(device), []
    feeder = hr.Feeder(hr.ArraySource(samples(42)), 16, device=device)
    losses = trainer.fit(feeder, epochs=2, progress=told.append)
    ends = [(p.epoch, p.batch, p.batch_count, p.samples, p.loss) for p in told if p.epoch_finished]
    assert ends == [(0, 3, 3, 42, losses[0]), (1, 3, 3, 84, losses[1])]

    unknown = hr.Feeder(hr.IterableSource([samples(4)] * 5), device=device)
    means = trainer.evaluate(unknown, progress=told.append)
    assert (told[-1].batch, told[-1].batch_count, told[-1].loss) == (5, None, means["loss"])
    assert capsys.readouterr().err == ""

    def stop(progress):
        if progress.epoch_finished:
            raise LookupError("enough")

    with pytest.raises(LookupError, match="enough"):
        trainer.fit(feeder, epochs=5, progress=stop)
    assert trainer.steps == 9


def test_progress_without_a_known_length(capsys):
    feeder = hr.Feeder(hr.IterableSource([samples(4)] * 5))
    new_trainer().evaluate(feeder, ["accuracy"], progress=True)
    assert "evaluating: 5batch" in capsys.readouterr().err


@pytest.mark.parametrize("error", [LookupError("no batch 3"), KeyboardInterrupt(), SystemExit(3)])
def test_a_failed_fit_raises_the_sources_exception_and_keeps_its_steps(device, error):
    def batches():
        yield from (samples(4, seed) for seed in range(2))
        raise error

    trainer, twin = new_trainer(device), new_trainer(device)
    with pytest.raises(type(error)) as raised:
        trainer.fit(hr.Feeder(hr.IterableSource(batches), device=device), epochs=3)
    assert raised.value is error
    assert raised.traceback[-1].name == "batches"
    for seed in range(2):
        twin.step(samples(4, seed))
    assert weights(trainer.model) == weights(twin.model)


def test_objects_may_be_dropped_in_any_order(device):
    graph, arrays = classifier(), samples(42)
    model, source = hr.Model(graph, device), hr.ArraySource(arrays)
    trainer, batches = hr.Trainer(model, hr.SGD(0.1)), iter(hr.Feeder(source, 16, device=device))
    del graph, arrays, model, source
    for batch in batches:
        trainer.step(batch)
    twin = new_trainer(device)
    twin.fit(new_feeder(device=device))
    assert weights(trainer.model) == weights(twin.model)


def test_a_model_without_a_loss_is_told_to_add_one():
    g = hr.Graph()
    g.output("y", g.dense(g.input("x", ("batch", 2)), 2, name="cross"))
    with pytest.raises(hr.UnknownNameError, match="outputs are: 'y'.* a graph that adds a loss"):
        hr.Trainer(hr.Model(g), hr.Adam())
