"""Bad input gets a typed error that names the cause, and changes nothing."""

import copy
import gzip
import pickle

import numpy as np
import pytest
from python_support import classifier, new_feeder, new_trainer, samples, weights, write_idx

import headrace as hr

GOOD = samples(4)


def source():
    return hr.ArraySource(GOOD)


@pytest.mark.parametrize(
    ("batch", "error", "cause"),
    [
        ({**GOOD, "x": GOOD["x"][:, :5]}, hr.ShapeError, "'x'.*5"),
        ({**GOOD, "x": GOOD["x"][0]}, hr.ShapeError, "'x'"),
        ({**GOOD, "label": GOOD["label"][:3]}, hr.ShapeError, "batch"),
        ({**GOOD, "label": np.float32(GOOD["label"])}, hr.DTypeError, "'label'.*float32"),
        ({**GOOD, "x": np.float16(GOOD["x"])}, hr.DTypeError, "'x' is float16"),
        ({**GOOD, "x": None}, hr.ArgumentTypeError, "'x' must be an array"),
        ({**GOOD, "x": [[1.0], [1.0, 2.0]]}, hr.InvalidArgumentError, "'x'"),
        ({"x": GOOD["x"], "lable": GOOD["label"]}, hr.UnknownNameError, "'label'.*'lable'"),
        ({**GOOD, "label": np.int64([0, 1, 3, 2])}, hr.OutOfRangeError, "3"),
        ({**GOOD, "label": np.int64([0, -1, 1, 2])}, hr.OutOfRangeError, "-1"),
        ((GOOD["x"], GOOD["label"]), hr.ArgumentTypeError, "mapping"),
    ],
)
def test_a_bad_batch_leaves_the_model_and_the_optimizer_unchanged(device, batch, error, cause):
    trainer, twin = new_trainer(device, hr.Adam()), new_trainer(device, hr.Adam())
    with pytest.raises(error, match=cause):
        trainer.step(batch, ["loss"])["loss"].item()
    assert weights(trainer.model) == weights(twin.model)
    trainer.step(GOOD)
    twin.step(GOOD)
    assert weights(trainer.model) == weights(twin.model)


def test_a_bad_batch_from_a_feeder(device):
    feeder = hr.Feeder(hr.ArraySource({**GOOD, "label": [0, 1, 7, 2]}), device=device)
    with pytest.raises(hr.OutOfRangeError, match="7"):
        new_trainer(device).fit(feeder)
    with pytest.raises(hr.UnknownNameError, match="label"):
        new_trainer(device).step(next(iter(hr.Feeder(hr.ArraySource({"x": GOOD["x"]})))))


@pytest.mark.parametrize(
    ("call", "error", "cause"),
    [
        (lambda: hr.zeros((2**40, 2**40)), hr.SizeOverflowError, str(2**40)),
        (lambda: hr.zeros(2**64), hr.SizeOverflowError, "shape"),
        (lambda: hr.zeros((2, -3)), hr.ShapeError, "-3"),
        (lambda: hr.zeros((2.0, 3)), hr.ArgumentTypeError, "shape"),
        (lambda: hr.zeros(2, "flaot32"), hr.DTypeError, "flaot32"),
        (lambda: hr.zeros(2, None), hr.DTypeError, "None"),
        (lambda: hr.zeros(2, device="tpu"), hr.Error, "tpu"),
        (lambda: hr.zeros(2, device="cuda:99"), hr.DeviceError, "(?i)cuda"),
        (lambda: hr.zeros(2, device=0), hr.ArgumentTypeError, "device"),
        (lambda: hr.zeros(2, device="cpu\0"), hr.InvalidArgumentError, "NUL"),
        (lambda: hr.zeros(2, device="\ud800"), hr.InvalidArgumentError, "Unicode"),
        (lambda: hr.zeros(2).wait(-1), hr.InvalidArgumentError, "timeout"),
        (lambda: hr.asarray(np.zeros((1,) * 9)), hr.ShapeError, "9"),
        (lambda: hr.asarray(GOOD["x"], copy="no"), hr.ArgumentTypeError, "copy"),
        (lambda: hr.from_dlpack([1]), hr.ArgumentTypeError, "__dlpack__"),
        (lambda: hr.Tensor(GOOD["x"]), hr.ArgumentTypeError, "asarray"),
        (lambda: hr.Batch(GOOD), hr.ArgumentTypeError, "dict"),
        (lambda: hr.read_idx(None), hr.ArgumentTypeError, "path"),
        (lambda: hr.read_npy("a\0b"), hr.InvalidArgumentError, "NUL"),
        (lambda: hr.set_num_threads(2**31), hr.SizeOverflowError, "threads"),
        (lambda: hr.Model(None), hr.ArgumentTypeError, "Graph"),
        (lambda: hr.Model(classifier(), seed=-1), hr.InvalidArgumentError, "seed"),
        (lambda: hr.Model(classifier()).run(GOOD, ["logit"]), hr.UnknownNameError, "'logit'"),
        (lambda: hr.Model(classifier()).run(GOOD, [0]), hr.ArgumentTypeError, "outputs"),
        (lambda: hr.Trainer(classifier(), hr.SGD()), hr.ArgumentTypeError, "Model"),
        (lambda: new_trainer(optimizer=hr.SGD), hr.ArgumentTypeError, "optimizer"),
        (lambda: new_trainer(optimizer=hr.SGD("0.1")), hr.ArgumentTypeError, "lr"),
        (lambda: new_trainer(optimizer=hr.SGD(np.nan)), hr.InvalidArgumentError, "lr"),
        (lambda: new_trainer(optimizer=hr.Adam(betas=[0.9])), hr.InvalidArgumentError, "betas"),
        (lambda: new_trainer(loss="cost"), hr.UnknownNameError, "cost"),
        (lambda: new_trainer(parameters=["tail.bias"]), hr.UnknownNameError, "tail.bias"),
        (lambda: new_trainer().fit(source()), hr.ArgumentTypeError, "Feeder"),
        (lambda: new_trainer().fit(new_feeder(), -1), hr.InvalidArgumentError, "epochs"),
        (lambda: new_trainer().evaluate(new_feeder(), []), hr.InvalidArgumentError, "output"),
        (lambda: hr.ArraySource({**GOOD, "x": GOOD["x"][:3]}), hr.ShapeError, "'x'"),
        (lambda: hr.ArraySource({1: GOOD["x"]}), hr.ArgumentTypeError, "name"),
        (lambda: hr.ArraySource({"x": ["a", "b"]}), hr.DTypeError, "'x'"),
        (lambda: hr.ArraySource({"x": [[1], [1.5]]}), hr.DTypeError, "sequence 1"),
        (lambda: hr.ArraySource({"x": [[1], [[1]]]}), hr.ShapeError, "sequence 1"),
        (lambda: hr.ArraySource({"x": [[1], 2]}), hr.ShapeError, "sequence 1"),
        (lambda: hr.ArraySource({"x": hr.Sequences([1], [0.5])}), hr.DTypeError, "lengths"),
        (lambda: hr.IterableSource(iter([GOOD])), hr.ArgumentTypeError, "one epoch"),
        (lambda: hr.FillSource({"x": "float32"}, len), hr.ArgumentTypeError, "shape, dtype"),
        (lambda: hr.FillSource({"x": ((1,) * 9, "f4")}, len), hr.ShapeError, "9 axes"),
        (lambda: hr.CtfSource("rows.ctf", {"x": 4}), hr.ArgumentTypeError, "Stream"),
        (lambda: hr.Feeder(GOOD), hr.ArgumentTypeError, "ArraySource"),
        (lambda: hr.Feeder(source(), 0), hr.InvalidArgumentError, "batch_size"),
        (lambda: hr.Feeder(source(), 2**63), hr.SizeOverflowError, "batch_size"),
        (lambda: hr.Feeder(source(), shuffle="False"), hr.ArgumentTypeError, "shuffle"),
        (lambda: hr.Feeder(source(), max_tokens=0), hr.InvalidArgumentError, "max_tokens"),
        (lambda: hr.Feeder(source(), convert={"x": "f4"}), hr.ArgumentTypeError, "Conversion"),
        (lambda: new_feeder().load_state_dict({"seed": 0}), hr.UnknownNameError, "epoch"),
        (lambda: hr.Transferer("cpu", slots=1.5), hr.ArgumentTypeError, "slots"),
    ],
)
def test_a_bad_argument(call, error, cause):
    with pytest.raises(error, match=cause):
        call()


def test_running_out_of_memory_is_survived(device):
    g = hr.Graph()
    g.output("y", g.parameter("huge", shape=(2**29, 2**29)))
    for call in (lambda: hr.zeros(2**58, device=device), lambda: hr.Model(g, device)):
        with pytest.raises(hr.OutOfMemoryError, match="memory"):
            call()
    assert hr.zeros(2, device=device).tolist() == [0, 0]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("read", [hr.read_idx, lambda path: hr.ArraySource({"x": path})])
def test_a_missing_or_truncated_file(tmp_path, pack, read):
    path = tmp_path / "images"
    with pytest.raises(hr.FileMissingError, match=str(path)):
        read(path)
    path.write_bytes(pack(write_idx(path, np.arange(200)).read_bytes())[:-20])
    with pytest.raises(hr.FormatError, match=str(path)):
        read(path)


def test_a_closed_feeder_refuses_work_but_its_batches_stay():
    with new_feeder() as feeder:
        batches = iter(feeder)
        first = next(batches)
    feeder.close()
    for use in (lambda: next(batches), lambda: iter(feeder), lambda: new_trainer().fit(feeder)):
        with pytest.raises(hr.StateError, match="closed"):
            use()
    np.testing.assert_array_equal(first["x"], samples(42)["x"][:16])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
@pytest.mark.parametrize(
    "make",
    [
        classifier,
        source,
        new_feeder,
        new_trainer,
        lambda: hr.Transferer("cpu"),
    ],
)
def test_native_objects_refuse_to_be_duplicated(make, duplicate):
    with pytest.raises(hr.ArgumentTypeError, match="cannot be pickled or copied"):
        duplicate(make())


def test_a_newcomers_slips_are_told_what_to_write():
    g = hr.Graph()
    with pytest.raises(hr.ArgumentTypeError, match="a name such as 'batch'"):
        g.input("x", (None, 3))
    with pytest.raises(hr.ArgumentTypeError, match="y, state = "):
        g.dense(g.lstm(g.input("x", ("batch", 2, 3)), 4), 5)
    with pytest.raises(hr.ArgumentTypeError, match="not the class Adam"):
        hr.Trainer(new_trainer().model, hr.Adam)
