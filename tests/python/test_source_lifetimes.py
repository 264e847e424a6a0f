"""The Python side of feeding: what is borrowed, what is kept alive, and what a batch is."""

import copy
import gc
import pickle
import time
import weakref

import numpy as np
import pytest
from python_support import new_feeder, samples

import headrace as hr


def only_batch(streams):
    (batch,) = hr.Feeder(hr.ArraySource(streams))
    return {name: tensor.tolist() for name, tensor in batch.items()}


def eventually(condition):
    """A feeder's thread may be the last to let go."""
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        gc.collect()
        time.sleep(0.01)
    return condition()


FORMS = {
    "array": lambda array: array,
    "strided": lambda array: array[:, ::-1],
    "tensor": hr.asarray,
    "list": list,
    "sequences": lambda array: hr.Sequences(array, [1, 2]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_source_borrows_its_arrays_until_it_is_done(form):
    array = np.zeros((3, 2), np.float32)
    alive = weakref.ref(array)
    source = hr.ArraySource({"x": FORMS[form](array)})
    array[:] = 1
    feeder = hr.Feeder(source)
    del array, source
    assert alive() is not None
    assert next(iter(feeder))["x"].numpy().sum() == 6
    feeder.close()
    assert eventually(lambda: alive() is None)


def test_a_refused_source_lets_go_of_its_arrays():
    array = np.zeros(3)
    alive = weakref.ref(array)
    with pytest.raises(hr.ShapeError):
        hr.ArraySource({"x": array, "y": np.zeros(4)})
    del array
    assert alive() is None


def test_lists_of_numbers_are_rows_and_lists_of_lists_are_sequences():
    sequences = [[], np.arange(4)[::2], np.array([7], ">i8"), (5, 6)]
    expected = {"y": [1, 2, 3, 4], "x": [[0, 0], [0, 2], [7, 0], [5, 6]], "x_lengths": [0, 2, 1, 2]}
    assert only_batch({"y": [1, 2, 3, 4], "x": sequences}) == expected
    assert only_batch({"y": (1, 2, 3, 4), "x": np.array(sequences, object)}) == expected


def test_a_batch_is_a_read_only_mapping():
    batch = next(iter(new_feeder()))
    assert (list(batch), len(batch)) == (["x", "label"], 2)
    assert ["x" in batch, "y" in batch, 0 in batch, batch.get("y")] == [True, False, False, None]
    assert {**batch}["x"].data_ptr == batch["x"].data_ptr
    with pytest.raises(KeyError, match="'y'"):
        batch["y"]
    with pytest.raises(TypeError):
        batch["x"] = batch["x"]


@pytest.mark.parametrize(
    "keep",
    [
        lambda batch: {"x": batch["x"]},
        lambda batch: {"x": batch["x"].numpy()},
        lambda batch: {"x": hr.from_dlpack(batch["x"])},
        lambda batch: pickle.loads(pickle.dumps(batch)),
        copy.copy,
        copy.deepcopy,
    ],
)
def test_what_is_kept_of_a_batch_outlives_it_and_the_feeder(keep, device):
    kept = [keep(batch) for batch in new_feeder(40, device, batch_size=4, prefetch=1)]
    gc.collect()
    np.testing.assert_array_equal(np.concatenate([k["x"] for k in kept]), samples(40)["x"])


def test_an_unknown_length_does_not_break_list_or_bool():
    feeder = hr.Feeder(hr.IterableSource([samples(2)] * 3))
    with pytest.raises(TypeError, match="no len"):
        len(feeder)
    assert feeder
    assert len(list(feeder)) == 3


def test_feeders_that_share_a_source_have_their_own_iterators():
    source = hr.IterableSource(lambda: ({"i": [i]} for i in range(9)))
    gc.collect()
    pairs = zip(hr.Feeder(source), hr.Feeder(source), strict=True)
    assert [(a["i"].item(), b["i"].item()) for a, b in pairs] == [(i, i) for i in range(9)]


def test_a_slow_source_is_waited_for():
    def batches():
        time.sleep(0.25)  # Longer than one native wait.
        yield {"i": [1]}

    assert [batch["i"].item() for batch in hr.Feeder(hr.IterableSource(batches))] == [1]


def test_closing_a_feeder_closes_its_generator():
    closed = []

    def batches():
        try:
            while True:
                yield {"i": [1]}
        finally:
            closed.append(True)

    with hr.Feeder(hr.IterableSource(batches)) as feeder:
        next(iter(feeder))
    assert eventually(lambda: closed)


def test_an_object_that_feeds_from_its_own_method_is_collected():
    class Loader:
        def __init__(self):
            self.feeder = hr.Feeder(hr.IterableSource(self.batches))

        def batches(self):
            while True:
                yield {"i": [1]}

    loader = Loader()
    next(iter(loader.feeder))
    alive = weakref.ref(loader)
    del loader
    assert eventually(lambda: alive() is None)


@pytest.mark.parametrize(
    ("source", "error", "cause"),
    [
        (hr.IterableSource(lambda: 5), hr.ArgumentTypeError, "iterable"),
        (hr.IterableSource([([1], [2])]), hr.ArgumentTypeError, "batch must be a mapping"),
        (hr.IterableSource([None]), hr.ArgumentTypeError, "NoneType"),
        (hr.FillSource({"x": ((), "f4")}, lambda slot: None), hr.ArgumentTypeError, "row count"),
        (hr.FillSource({"x": ((), "f4")}, lambda slot: slot["y"]), KeyError, "y"),
        (hr.FillSource({"x": ((), "f4")}, len, lambda epoch: 1 / epoch), ZeroDivisionError, "zero"),
    ],
)
def test_a_mistake_in_a_callback_reaches_the_consumer(source, error, cause):
    with pytest.raises(error, match=cause):
        next(iter(hr.Feeder(source)))
