"""The transferer, as a loop of one's own uses it."""

import numpy as np
import pytest
from python_support import new_trainer, samples, weights

import headrace as hr


def test_a_buffer_may_be_refilled_as_soon_as_it_is_submitted(device):
    transferer, buffer = hr.Transferer(device, slots=1), np.empty((4, 3), np.int32)
    batches = []
    for index in range(6):
        buffer[:] = index
        batches.append(transferer.submit({"x": buffer, "strided": buffer[:, 0]}))
    for index, batch in enumerate(batches):
        assert batch["x"].device.startswith(device)
        assert batch["x"].tolist() == [[index] * 3] * 4
        assert batch["strided"].tolist() == [index] * 4


def test_reserved_memory_is_filled_in_place(device):
    transferer = hr.Transferer(device)
    slot = transferer.reserve({"x": ((2, 3), "float32"), "label": (2, np.int64)})
    assert (slot["x"].device, slot["x"].pinned) == ("cpu", device != "cpu")
    for index in range(3):
        assert slot.wait()
        slot["x"].numpy()[:] = index
        slot["label"].numpy()[:] = -index
        batch = transferer.submit(slot)
        assert (batch["x"].tolist(), batch["label"].tolist()) == ([[index] * 3] * 2, [-index] * 2)


@pytest.mark.parametrize("read", [hr.Tensor.numpy, np.from_dlpack])
def test_reading_a_download_waits_for_it(device, read):
    transferer, arrays = hr.Transferer(device), samples(64)
    back = transferer.download(transferer.submit(arrays))
    np.testing.assert_array_equal(read(back["x"]), arrays["x"])
    assert back.wait(timeout=60)
    assert back.ready()


def test_submitted_batches_train_like_host_arrays(device):
    transferer, direct, transferred = (
        hr.Transferer(device),
        new_trainer(device),
        new_trainer(device),
    )
    for seed in range(5):
        direct.step(samples(8, seed))
        transferred.step(transferer.submit(samples(8, seed)))
    assert weights(transferred.model) == weights(direct.model)
