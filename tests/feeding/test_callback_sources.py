"""Sources whose batches the user's code makes."""

import itertools
import time

import numpy as np
import pytest
from feeding_tools import assert_same_batches, epoch, eventually, ids_of

import headrace as hr


def counting(count):
    return hr.IterableSource(lambda: ({"id": np.array([index])} for index in range(count)))


def filling(data, **options):
    """A feeder over the rows of `data`, through a FillSource."""
    rest = [data]

    def fill(slot):
        rows, rest[0] = np.split(rest[0], [len(slot["x"])])
        slot["x"][: len(rows)] = rows
        return len(rows)

    def begin_epoch(_epoch):
        rest[0] = data

    source = hr.FillSource({"x": (data.shape[1:], data.dtype)}, fill, begin_epoch)
    return hr.Feeder(source, **options)


def test_an_iterator_that_refills_one_buffer(device):
    def refill():
        buffer = np.zeros(1000, np.int64)
        for index in range(20):
            buffer[:] = index
            yield {"id": buffer}

    held = list(hr.Feeder(hr.IterableSource(refill), device=device))
    assert ids_of(held) == [[index] * 1000 for index in range(20)]


def test_an_iterable_is_told_the_epoch_before_it_is_made(device):
    epochs = []
    source = hr.IterableSource(lambda: [{"id": np.array(epochs)}], begin_epoch=epochs.append)
    feeder = hr.Feeder(source, device=device)
    feeder.set_epoch(7)
    assert ids_of(list(feeder)) == [[7]]
    assert ids_of(list(feeder)) == [[7, 8]]
    with pytest.raises(hr.ArgumentTypeError, match="begin_epoch"):
        hr.IterableSource([], begin_epoch=3)


def test_an_iterable_may_give_sequences_and_be_converted(device):
    source = hr.IterableSource([{"x": [np.array([1.0, 2]), np.array([3.0])], "y": np.ones(2)}])
    feeder = hr.Feeder(source, device=device, convert={"y": hr.Conversion("int32", scale=4)})
    expected = {
        "x": np.array([[1, 2], [3, 0]], np.float32),
        "x_lengths": np.array([2, 1]),
        "y": np.array([4, 4], np.int32),
    }
    assert_same_batches(epoch(feeder) + epoch(feeder), [expected] * 2)


def test_a_source_that_throws_on_batch_3(device):
    problem = LookupError("no third batch")

    def make():
        yield from [{"id": np.array([1])}, {"id": np.array([2])}]
        raise problem

    feeder = hr.Feeder(hr.IterableSource(make), device=device, prefetch=8)
    for _ in range(2):
        batches = iter(feeder)
        assert ids_of(itertools.islice(batches, 2)) == [[1], [2]]
        with pytest.raises(LookupError) as raised:
            next(batches)
        assert raised.value is problem
        assert feeder.state_dict()["batches"] == 2


def test_the_source_is_read_exactly_prefetch_batches_ahead(device):
    made = []

    def make():
        for index in itertools.count():
            made.append(index)
            yield {"id": np.array([index])}

    with hr.Feeder(hr.IterableSource(make), device=device, prefetch=3) as feeder:
        next(iter(feeder))
        eventually(lambda: len(made) >= 4)
        time.sleep(0.05)
        assert len(made) == 4


def test_resuming_replays_and_skips(device):
    feeder, restored = (hr.Feeder(counting(5), device=device) for _ in range(2))
    assert ids_of(itertools.islice(feeder, 3)) == [[0], [1], [2]]
    restored.load_state_dict(feeder.state_dict())
    assert ids_of(restored) == [[3], [4]]
    assert len(ids_of(restored)) == 5


@pytest.mark.parametrize("dtype", ["float32", "float64", "uint8"])
@pytest.mark.parametrize("scale", [1, 0.5])
def test_filling_in_place_equals_gathering(device, dtype, scale):
    data = np.arange(42 * 3).reshape(42, 3).astype(dtype)
    for drop_last in (False, True):
        options = {
            "batch_size": 16,
            "drop_last": drop_last,
            "convert": {"x": hr.Conversion(None, scale)},
        }
        expected = epoch(hr.Feeder(hr.ArraySource({"x": data}), **options))
        feeder = filling(data, device=device, **options)
        assert_same_batches(epoch(feeder) + epoch(feeder), expected * 2)


def test_a_filled_slot_is_the_batch_itself():
    addresses = []

    def fill(slot):
        addresses.append(slot["x"].ctypes.data)
        return 1

    with hr.Feeder(hr.FillSource({"x": ((4,), "float32")}, fill)) as feeder:
        assert next(iter(feeder))["x"].data_ptr == addresses[0]


@pytest.mark.parametrize("rows", [-1, 9])
def test_an_impossible_row_count_is_refused(rows):
    feeder = hr.Feeder(hr.FillSource({"x": ((), "int32")}, lambda _: rows), 8)
    with pytest.raises(hr.OutOfRangeError, match=f"filled {rows} rows, but the slot has 8"):
        list(feeder)


@pytest.mark.parametrize(
    "option", ["shuffle", "drop_last", "world_size", "max_tokens", "bucket_batches", "chunk_length"]
)
def test_options_that_need_numbered_rows_are_refused(option):
    value = True if option in {"shuffle", "drop_last"} else 2
    with pytest.raises(hr.InvalidArgumentError, match=f"{option} does not apply"):
        hr.Feeder(counting(3), **{option: value})


def test_stats_tell_a_slow_source(device):
    def slow():
        for _ in range(3):
            time.sleep(0.02)
            yield {"x": np.zeros((5, 2), np.float32)}

    feeder = hr.Feeder(hr.IterableSource(slow), device=device)
    epoch(feeder)
    stats = feeder.stats()
    assert (stats.batches, stats.rows, stats.bytes) == (3, 15, 120)
    assert stats.gather_seconds >= 0.06
    assert stats.wait_seconds > 0
    assert (stats.copy_seconds > 0) == (device != "cpu")
    feeder.close()
    assert feeder.stats() == stats
