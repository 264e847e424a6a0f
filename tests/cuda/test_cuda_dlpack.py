"""DLPack's stream protocol, with the emulator playing the other library."""

import ctypes
from ctypes import c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p

import numpy as np
import pytest
from cuda_support import doubler
from emulator_control import LAZY

import headrace as hr

pytestmark = pytest.mark.emulator

COUNT = 777
VALUES = np.arange(COUNT, dtype=np.float32)
CUDA, FLOAT = 2, 2  # DLDeviceType and DLDataTypeCode
LEGACY_DEFAULT_STREAM = 1

Deleter = ctypes.CFUNCTYPE(None, c_void_p)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


class ManagedTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", c_void_p),
        ("byte_offset", c_uint64),
        ("context", c_void_p),
        ("deleter", Deleter),
    )


class Producer:
    """Another library's tensor, whose values are still on their way on its own stream."""

    def __init__(self, emulator):
        self.emulator, self.stream = emulator, emulator.create_stream()
        self.released = False
        staged = emulator.pinned_floats(COUNT)
        staged[:] = VALUES
        self.data = emulator.allocate(staged.nbytes)
        emulator.copy(self.data, staged.ctypes.data, staged.nbytes, self.stream)
        self.managed = ManagedTensor(self.data, (CUDA, 0), 1, FLOAT, 32, 1, (c_int64 * 1)(COUNT))
        self.managed.deleter = Deleter(self.release)

    def release(self, _):
        """Overwrites the memory at once, as its next user would."""
        garbage = np.full(COUNT, -1, np.float32)
        self.emulator.copy(self.data, garbage.ctypes.data, garbage.nbytes, self.stream)
        self.released = True

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, stream):
        self.emulator.order_after(stream, self.stream)
        return new_capsule(ctypes.addressof(self.managed), b"dltensor", None)


@pytest.fixture(autouse=True)
def _lazy_streams(emulator):
    emulator["stream_order"] = LAZY


def queue_read(emulator, tensor, stream):
    seen = emulator.pinned_floats(COUNT)
    emulator.copy(seen.ctypes.data, tensor.data_ptr, seen.nbytes, stream)
    return seen


@pytest.mark.parametrize("consumer", ["own stream", "default stream", "no ordering"])
def test_an_export_makes_the_consumers_stream_wait_and_not_the_host(emulator, consumer):
    stream = LEGACY_DEFAULT_STREAM if consumer == "default stream" else emulator.create_stream()
    values = VALUES + len(consumer)  # Not what an earlier case left in the cached memory.
    tensor = doubler("cuda")(values)
    argument = {"own stream": stream, "default stream": None, "no ordering": -1}[consumer]
    with emulator.timeline() as entries:
        capsule = tensor.__dlpack__(stream=argument)
    assert entries == []
    seen = queue_read(emulator, tensor, stream)
    emulator.synchronize(stream)
    assert (seen == 2 * values).all() == (consumer != "no ordering")
    del capsule


@pytest.mark.parametrize("maker", ["model", "transferer"])
def test_exported_memory_is_reused_only_after_the_consumers_queued_work(emulator, maker):
    transferer, double = hr.Transferer("cuda", slots=1), doubler("cuda")
    make = double if maker == "model" else lambda x: transferer.submit({"x": 2 * x})["x"]
    stream = emulator.create_stream()
    tensor = make(VALUES)
    address, capsule = tensor.data_ptr, tensor.__dlpack__(stream=stream)
    seen = queue_read(emulator, tensor, stream)
    del tensor, capsule

    held = []
    while address not in [tensor.data_ptr for tensor in held]:
        assert len(held) < 1000, "the memory never came back"
        held.append(make(-VALUES))
        held[-1].wait()
    emulator.synchronize(stream)
    np.testing.assert_array_equal(seen, 2 * VALUES)


def test_an_import_waits_for_the_producer_and_is_held_until_its_last_use(emulator):
    producer = Producer(emulator)
    tensor = hr.from_dlpack(producer)
    assert (tensor.device, tensor.data_ptr) == ("cuda:0", producer.data)
    doubled = doubler("cuda")(tensor)
    del tensor
    hr.synchronize("cuda")
    assert producer.released
    np.testing.assert_array_equal(doubled.numpy(), 2 * VALUES)
