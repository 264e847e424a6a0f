"""Serving requests while the model is replaced."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as hr


def scaler(factor, device="cpu"):
    g = hr.Graph()
    g.output("y", g.input("x", ("batch", 2)) * g.parameter("factor", value=np.float32(factor)))
    return hr.Model(g, device)


def test_a_request_fills_the_start_of_its_buffers(device):
    predictor, room = hr.Predictor(scaler(3, device)), np.full(5, 9, np.float32)
    strided = np.arange(8, dtype=">f8").reshape(2, 4)[:, ::2]
    version, outputs = predictor.run({"x": strided, "ignored": "text"}, {"y": room})
    assert (version, outputs["y"].tolist()) == (0, [[0, 6], [12, 18]])
    assert room.tolist() == [0, 6, 12, 18, 9]
    assert np.shares_memory(outputs["y"], room)
    assert predictor.inputs() == [("x", ("batch", 2), np.float32)]


def test_the_data_may_decide_a_shape_and_an_output_may_be_a_scalar(device):
    g = hr.Graph()
    x = g.input("x", ("n",))
    g.output("positive", x[x > 0])
    g.output("sum", g.sum(x))
    rooms = {"positive": np.zeros(3, np.float32), "sum": np.zeros((), np.float32)}
    outputs = hr.Predictor(hr.Model(g, device)).run({"x": np.float32([1, -2, 4])}, rooms).outputs
    assert (outputs["positive"].tolist(), outputs["sum"].tolist()) == ([1, 4], 3)


X = np.ones((1, 2), np.float32)


@pytest.mark.parametrize(
    ("inputs", "room", "error", "cause"),
    [
        ({}, np.zeros(2, np.float32), hr.UnknownNameError, "input 'x' is missing"),
        ({"x": X}, np.zeros(1, np.float32), hr.ShapeError, "room for 1"),
        ({"x": X}, np.zeros(2), hr.DTypeError, "float64"),
        ({"x": X}, np.zeros(4, np.float32)[::2], hr.InvalidArgumentError, "contiguous"),
        ({"x": X}, np.frombuffer(bytes(8), np.float32), hr.InvalidArgumentError, "writable"),
        ({"x": X}, [0.0, 0.0], hr.InvalidArgumentError, "cannot be borrowed"),
        ({"x": X[0]}, np.zeros(2, np.float32), hr.ShapeError, "'x'"),
        ({"x": np.ones((1,) * 9)}, np.zeros(2, np.float32), hr.ShapeError, "not 9"),
    ],
)
def test_a_bad_request_is_refused(inputs, room, error, cause):
    with pytest.raises(error, match=cause):
        hr.Predictor(scaler(3)).run(inputs, {"y": room})
    assert not np.any(room)


def test_each_answer_is_that_of_one_model_amid_swaps(device):
    predictor, answered = hr.Predictor(scaler(0, device)), threading.Semaphore(0)

    def ask():
        room, version = np.zeros(2, np.float32), 0
        while version < 30:
            version = predictor.run({"x": X}, {"y": room}).version
            answered.release()
            assert room.tolist() == [version, version]

    with ThreadPoolExecutor(3) as pool:
        askers = [pool.submit(ask) for _ in range(3)]
        for version in range(1, 31):
            answered.acquire(timeout=10)
            assert predictor.swap(scaler(version, device)) == version == predictor.version
        for asker in askers:
            asker.result()


def test_a_replaced_model_is_freed():
    g = hr.Graph()
    g.output("y", g.dense(g.dense(g.input("x", ("batch", 2)), 1 << 18), 2))
    predictor = hr.Predictor(hr.Model(g))
    before = hr.memory_stats().bytes_in_use
    predictor.swap(scaler(1))
    assert hr.memory_stats().bytes_in_use < before - (4 << 20)
