"""The transferer, and the events that guard both sides of a slot."""

import time

import numpy as np
import pytest
from feeding_tools import arrays, assert_same_batches

import headrace as hr

WIDTH = 300


def doubler(device):
    graph = hr.Graph()
    graph.output("y", graph.input("x", ("batch", WIDTH)) * 2)
    return hr.Model(graph, device)


def assert_each_saw_its_own_index(results, count):
    seen = [np.unique(result["y"].numpy()).tolist() for result in results]
    assert seen == [[2 * index] for index in range(count)]


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_the_smallest_ring_with_a_slow_consumer(device, dtype):
    data = np.repeat(np.arange(40, dtype=dtype)[:, None], WIDTH, axis=1)
    convert = {"x": hr.Conversion("float32")}
    feeder = hr.Feeder(hr.ArraySource({"x": data}), 1, prefetch=1, device=device, convert=convert)
    model, results = doubler(device), []
    for batch in feeder:
        time.sleep(0.001)
        results.append(model.run(batch))  # Only queued: nothing is read until the end.
    assert_each_saw_its_own_index(results, 40)


def test_submit_has_read_ordinary_memory_when_it_returns(device):
    transferer, model, results = hr.Transferer(device, slots=1), doubler(device), []
    for index in range(30):
        buffer = np.full((1 + index % 7, WIDTH), index, np.float32)
        sent = transferer.submit({"x": buffer})
        buffer[:] = -1
        results.append(model.run(sent))
    assert_each_saw_its_own_index(results, 30)


def test_reserved_tensors_are_refilled_after_a_wait(device):
    transferer, model, results = hr.Transferer(device), doubler(device), []
    slot = transferer.reserve({"unused": ((3,), "uint8"), "x": ((2, WIDTH), "float32")})
    view = slot["x"].numpy()
    for index in range(20):
        slot.wait()
        view[:] = index
        results.append(transferer.download(model.run(transferer.submit(slot))))
    assert_each_saw_its_own_index(results, 20)


def test_a_round_trip_keeps_names_dtypes_and_values(device):
    transferer = hr.Transferer(device)
    reserved = transferer.reserve({"x": ((5,), "int32")})["x"]
    reserved.numpy()[:] = 4
    host = {
        "large": np.arange(700_001, dtype=np.float64),
        "flags": np.array([True, False, True]),
        "empty": np.zeros((0, 3), np.float32),
        "scalar": np.array(7),
        "reserved": reserved.numpy(),
    }
    sent = transferer.submit({**host, "reserved": reserved})
    assert {tensor.device.split(":")[0] for tensor in sent.values()} == {device.split(":")[0]}
    back = transferer.download(sent)
    again = transferer.submit({"large": back["large"]})  # Its download may still be under way.
    del transferer, sent
    assert_same_batches([arrays(again), arrays(back)], [{"large": host["large"]}, host])
    assert back.ready()


@pytest.mark.cuda
def test_a_batch_is_one_aligned_block_and_uint8_travels_as_uint8(device):
    source = hr.ArraySource({"x": np.ones((4, 1024), np.uint8), "y": np.ones(4, np.int64)})
    (batch,) = hr.Feeder(source, device=device, convert={"x": hr.Conversion("float32")})
    # The slot holds x as it was sent, then y, then x as the device widened it.
    assert batch["x"].data_ptr - batch["y"].data_ptr == 256
    assert batch["x"].data_ptr % 256 == 0


@pytest.mark.cuda
def test_tensors_on_the_wrong_side_are_refused(device):
    transferer = hr.Transferer(device)
    with pytest.raises(hr.DeviceError, match="'x' is on cuda"):
        transferer.submit({"x": hr.zeros((2,), "float32", device)})
    with pytest.raises(hr.DeviceError, match="'x' is on cpu"):
        transferer.download({"x": np.zeros(2)})


def test_impossible_sizes_are_refused(device):
    with pytest.raises(hr.InvalidArgumentError, match="slots must be from 1 to 1024"):
        hr.Transferer(device, slots=0)
    with pytest.raises(hr.SizeOverflowError):
        hr.Transferer(device).reserve({"x": ((2**40, 2**40), "float32")})
    with pytest.raises(hr.OutOfMemoryError):
        hr.Transferer(device).reserve({"x": ((2**60,), "uint8")})
