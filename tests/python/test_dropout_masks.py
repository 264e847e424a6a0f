"""No use of a model repeats another's dropout masks, and equal programs draw equal ones."""

import numpy as np
import pytest

import headrace as hr

BATCH = {"x": np.ones((1, 128), np.float32)}


def new_model(device, seed=0):
    g = hr.Graph()
    dropped = g.dropout(g.input("x", (1, 128)), 0.5)
    g.output("dropped", dropped)
    g.output("loss", g.sum(dropped * g.parameter("w", 128, init="ones")))
    return hr.Model(g, device, seed)


def of_gradients(model):
    return model.gradients(BATCH, training=True)["w"].numpy().tobytes()


def of_step(trainer):
    return trainer.step(BATCH, ["dropped"])["dropped"].numpy().tobytes()


def masks(model):
    trainers = [hr.Trainer(model, hr.SGD()) for _ in range(3)]
    return [mask for each in trainers * 2 for mask in (of_step(each), of_gradients(model))]


def test_calls_and_trainers_each_draw_their_own(device):
    drawn = masks(new_model(device))
    assert drawn == masks(new_model(device))
    assert len({*drawn, *masks(new_model(device, seed=1))}) == 2 * len(drawn)


def test_what_draws_no_mask_changes_no_later_one():
    model = new_model("cpu")
    model.run(BATCH)
    model.gradients(BATCH)
    with pytest.raises(hr.UnknownNameError):
        model.gradients({}, training=True)
    with pytest.raises(hr.InvalidArgumentError):
        hr.Trainer(model, hr.SGD(lr=-1))
    assert masks(model) == masks(new_model("cpu"))


def test_a_saved_model_goes_on_where_its_masks_had_got_to(tmp_path):
    model = new_model("cpu")
    earlier = masks(model)
    model.save(tmp_path / "model")
    later = masks(hr.load(tmp_path / "model"))
    assert later == masks(model)
    assert not {*earlier} & {*later}


def test_a_second_trainer_resumes_its_own_masks(tmp_path):
    model = new_model("cpu")
    _, second = (hr.Trainer(model, hr.SGD()) for _ in range(2))
    second.save(tmp_path / "checkpoint")
    resumed = hr.Trainer(new_model("cpu"), hr.SGD())
    resumed.load(tmp_path / "checkpoint")
    assert of_step(resumed) == of_step(second)
