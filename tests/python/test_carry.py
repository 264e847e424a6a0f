"""State that a trainer carries from one batch to the next."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from python_support import weights

import headrace as hr

CARRY = {"h0": "h", "c0": "c"}
LANES, HIDDEN = 3, 5
TEXT = np.random.default_rng(0).integers(7, size=LANES * 11 + 1)


def language_model():
    g = hr.Graph()
    tokens, targets = (g.input(name, ("batch", "steps"), "int64") for name in ("x", "next"))
    state = [g.input(name, (2, "batch", HIDDEN)) for name in CARRY]
    y, (h, c) = g.lstm(g.embedding(tokens, 7, 4), HIDDEN, num_layers=2, state=state)
    logits = g.dense(y, 7)
    g.output("h", h)
    g.output("c", c)
    g.output("loss", g.cross_entropy(logits, targets))
    g.output("each", g.cross_entropy(logits, targets, reduction="none"))
    g.output("mean_target", g.mean(g.cast(targets, "float32")))
    return g


def new_trainer(device="cpu", carry=CARRY):
    return hr.Trainer(hr.Model(language_model(), device), hr.SGD(lr=0.5), carry=carry)


def chunks(device="cpu", chunk_length=4):
    source = hr.ArraySource({"x": TEXT[:-1], "next": TEXT[1:]})
    return hr.Feeder(source, LANES, device=device, chunk_length=chunk_length)


def batch_of(rows):
    return {name: np.ones((rows, 2), np.int64) for name in ("x", "next")}


def test_fit_and_steps_do_what_feeding_the_state_by_hand_does(device):
    by_hand, stepped, fitted = new_trainer(device, None), new_trainer(device), new_trainer(device)
    for _ in range(2):
        state = {name: np.zeros((2, LANES, HIDDEN), np.float32) for name in CARRY}
        stepped.reset_carry()
        for batch in chunks(device):
            outputs = by_hand.step({**batch, **state}, ["h", "c"])
            state = {to: outputs[of] for to, of in CARRY.items()}
            stepped.step(batch)
    fitted.fit(chunks(device), epochs=2)
    assert weights(fitted.model) == weights(stepped.model) == weights(by_hand.model)
    assert weights(fitted.model) != weights(new_trainer(device).model)


def test_evaluating_in_chunks_equals_evaluating_the_whole(device):
    trainer = new_trainer(device)
    whole = trainer.evaluate(chunks(device, 11))["loss"]
    for _ in range(2):
        assert trainer.evaluate(chunks(device, 4), ["each"])["each"] == pytest.approx(whole, 1e-6)
        assert trainer.evaluate(chunks(device, 4))["loss"] == pytest.approx(whole, 1e-6)


def test_neither_evaluating_nor_writing_to_an_output_disturbs_the_state():
    disturbed, calm = new_trainer(), new_trainer()
    for batch in chunks():
        disturbed.step(batch, ["h"])["h"].numpy()[...] = np.nan
        disturbed.evaluate(chunks())
        calm.step(batch)
    assert weights(disturbed.model) == weights(calm.model)


def test_an_evaluation_that_reads_no_state_needs_only_its_own_inputs():
    feeder = hr.Feeder(hr.ArraySource({"next": np.full((5, 2), 3)}), 2)
    assert new_trainer().evaluate(feeder, ["mean_target"]) == {"mean_target": 3}


def test_steps_from_several_threads_each_get_the_state_of_the_one_before(device):
    shared, alone = new_trainer(device), new_trainer(device)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(shared.step, [batch_of(2)] * 12))
    for _ in range(12):
        alone.step(batch_of(2))
    assert weights(shared.model) == weights(alone.model)


def test_a_refused_batch_leaves_the_state_as_it_was():
    troubled, calm = new_trainer(), new_trainer()
    for trainer in troubled, calm:
        trainer.step(batch_of(4))
    with pytest.raises(hr.ShapeError, match=r"'h0' has shape \(2, 4, 5\).* needs \(2, 3, 5\)"):
        troubled.step(batch_of(3))
    with pytest.raises(hr.InvalidArgumentError, match="'c0' is carried"):
        troubled.step(batch_of(4) | {"c0": np.zeros((2, 4, HIDDEN), np.float32)})
    with pytest.raises(hr.OutOfRangeError, match="the label 7"):
        troubled.step(batch_of(4) | {"next": np.full((4, 2), 7)})
    for trainer in troubled, calm:
        trainer.step(batch_of(4))
        trainer.reset_carry()
        trainer.step(batch_of(3))
    assert weights(troubled.model) == weights(calm.model)


def test_a_batch_that_cannot_size_the_state_is_refused():
    with pytest.raises(hr.ShapeError, match=r"'h0' has shape \(2, batch, 5\), but no input"):
        new_trainer().step({"x": np.ones(3, np.int64)})


@pytest.mark.parametrize(
    ("error", "phrase", "carry"),
    [
        (hr.UnknownNameError, "input 'h'", {"h": "h0"}),
        (hr.UnknownNameError, "output 'hidden'", {"h0": "hidden"}),
        (hr.ShapeError, "cannot carry the output 'each'", {"h0": "each"}),
        (hr.DTypeError, "float32, to the input 'x', which is int64", {"x": "each"}),
        (TypeError, "carry", ["h0", "h"]),
        (TypeError, "a carried output", {"h0": 0}),
    ],
)
def test_a_link_that_cannot_work_is_refused(error, phrase, carry):
    with pytest.raises(error, match=phrase):
        new_trainer(carry=carry)
