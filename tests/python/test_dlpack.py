"""DLPack in both directions, with numpy as the other side."""

import weakref

import numpy as np
import pytest

import headrace as hr


class Producer:
    """Offers DLPack and nothing else, and notes the stream that it is given."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        self.stream = options.get("stream")
        return self.array.__dlpack__(**options)


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return super().__dlpack__(stream=stream)


class ProducerWithoutCopy(Producer):
    def __dlpack__(self, stream=None, max_version=None):
        return super().__dlpack__(stream=stream, max_version=max_version)


class PrefersCopies(Producer):
    """Shares its memory only if it is told not to copy."""

    def __dlpack__(self, copy=None, **options):
        return super().__dlpack__(copy=copy is not False, **options)


class AlwaysCopies(Producer):
    """Ignores what it is told, but flags its copy."""

    def __dlpack__(self, copy=None, **options):
        return super().__dlpack__(copy=True, **options)


class RefusesToShare(Producer):
    def __dlpack__(self, copy=None, **options):
        if copy is False:
            raise BufferError("there is only a copy")
        return super().__dlpack__(copy=True, **options)


class CopiesForNumpy:
    """Has `__array__` alone, from before that took `copy`."""

    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None):
        return self.array.copy()


def doubler():
    g = hr.Graph()
    g.output("y", g.input("x", (3, 4)) * 2)
    return hr.Model(g)


def values():
    return np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int32", "uint8", "bool"])
@pytest.mark.parametrize("producer", [Producer, OldProducer])
def test_memory_is_shared_both_ways(dtype, producer):
    array = values().astype(dtype)
    tensor = hr.from_dlpack(producer(array))
    back = np.from_dlpack(producer(tensor))
    assert array.ctypes.data == tensor.data_ptr == back.ctypes.data
    array[0, 0] = 1
    np.testing.assert_array_equal(back, array, strict=True)


def test_copy_modes():
    array = values()
    assert hr.from_dlpack(array, copy=True).data_ptr != array.ctypes.data
    assert hr.asarray(Producer(array), copy=False).data_ptr == array.ctypes.data
    assert np.from_dlpack(hr.asarray(array), copy=True).ctypes.data != array.ctypes.data
    np.testing.assert_array_equal(hr.from_dlpack(array.T), array.T)
    with pytest.raises(hr.InvalidArgumentError, match="contiguous"):
        hr.from_dlpack(array.T, copy=False)


@pytest.mark.parametrize("producer", [PrefersCopies, ProducerWithoutCopy, OldProducer])
def test_a_producer_that_can_share_does_so_when_a_copy_is_forbidden(producer):
    x, y = values(), values()
    assert hr.from_dlpack(producer(x), copy=False).data_ptr == x.ctypes.data
    call = doubler().bind({"x": producer(x)}, {"y": producer(y)})
    x += 1
    call.run()
    np.testing.assert_array_equal(y, 2 * x)


def test_a_producer_without_the_copy_keyword_still_lends_read_only_memory():
    array = values()
    array.flags.writeable = False
    assert hr.from_dlpack(ProducerWithoutCopy(array), copy=False).read_only


@pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")
@pytest.mark.parametrize("producer", [AlwaysCopies, RefusesToShare, CopiesForNumpy, list])
@pytest.mark.parametrize(
    "borrow",
    [
        lambda given: hr.asarray(given, copy=False),
        lambda given: doubler().run({"x": values()}, into={"y": given}),
        lambda given: doubler().bind({"x": given}, {"y": values()}),
        lambda given: doubler().bind({"x": values()}, {"y": given}),
    ],
)
def test_a_copy_is_never_taken_for_the_memory_itself(producer, borrow):
    with pytest.raises(hr.InvalidArgumentError, match="copy"):
        borrow(producer(values()))
    np.testing.assert_array_equal(hr.asarray(producer(values())), values())


def test_a_capsule_of_a_copy_is_refused_and_stays_usable(device):
    capsule = hr.asarray(values()).to(device).__dlpack__(max_version=(1, 0), copy=True)
    with pytest.raises(hr.DLPackError, match="exported a copy"):
        hr.from_dlpack(capsule, copy=False)
    np.testing.assert_array_equal(hr.from_dlpack(capsule), values())


def test_an_export_shares_or_refuses_when_a_copy_is_forbidden():
    tensor = hr.asarray(values())
    assert np.from_dlpack(tensor, copy=False).ctypes.data == tensor.data_ptr
    assert np.asarray(tensor, copy=False).ctypes.data == tensor.data_ptr
    with pytest.raises(ValueError, match="copy"):
        np.asarray(tensor, np.float64, copy=False)


@pytest.mark.cuda
@pytest.mark.parametrize("no", [False, np.False_, 0])
def test_no_export_leaves_the_device_when_a_copy_is_forbidden(device, no):
    tensor = hr.asarray(values()).to(device)
    with pytest.raises(hr.DLPackError, match="only as a copy"):
        tensor.__dlpack__(dl_device=(1, 0), copy=no)
    with pytest.raises(hr.InvalidArgumentError, match="only as a copy"):
        tensor.__array__(copy=no)


@pytest.mark.parametrize(
    "hold",
    [
        hr.from_dlpack,
        lambda array: np.from_dlpack(hr.asarray(array)),
        lambda array: hr.asarray(array).__dlpack__(),
        lambda array: hr.asarray(array).__dlpack__(max_version=(1, 0)),
        lambda array: hr.from_dlpack(hr.asarray(array)),
    ],
)
def test_the_producer_is_held_and_then_let_go(hold):
    array = values()
    alive = weakref.ref(array)
    held = hold(array)
    del array
    assert alive() is not None
    del held
    assert alive() is None


def test_a_refused_import_does_not_leak():
    array = np.zeros(3, np.float16)
    alive = weakref.ref(array)
    with pytest.raises(hr.DTypeError, match="is float16"):
        hr.from_dlpack(array)
    del array
    assert alive() is None


def test_a_capsule_is_taken_only_once():
    capsule = values().__dlpack__()
    np.testing.assert_array_equal(hr.from_dlpack(capsule), values())
    with pytest.raises(hr.ArgumentTypeError, match="unused DLPack capsule"):
        hr.from_dlpack(capsule)


@pytest.mark.parametrize("hold", [lambda tensor: tensor, lambda tensor: tensor.__dlpack__()])
def test_a_release_leaves_a_pending_exception_alone(hold):
    dropped = []

    def lent():
        array = values()
        weakref.finalize(array, dropped.append, True)
        return hr.asarray(array)

    with pytest.raises(TypeError, match="unsupported operand"):
        hold(lent()) + 1  # The operand is dropped while the error is in flight.
    assert dropped


def test_read_only_memory_is_exported_only_with_its_flag():
    array = values()
    array.flags.writeable = False
    tensor = hr.from_dlpack(array)
    assert tensor.read_only
    assert not np.from_dlpack(tensor).flags.writeable
    with pytest.raises(BufferError, match="read-only"):
        tensor.__dlpack__()


def test_requests_that_cannot_be_met():
    with pytest.raises(hr.DLPackError, match="no stream"):
        hr.zeros(2).__dlpack__(stream=7)
    with pytest.raises(hr.DLPackError, match="type 4"):
        hr.zeros(2).__dlpack__(dl_device=(4, 0))
    with pytest.raises(hr.DLPackError, match="byte order"):
        hr.from_dlpack(values().astype(np.dtype("f4").newbyteorder()))


def test_a_producer_is_told_the_stream_of_the_device(device):
    tensor = hr.asarray(values()).to(device)
    producer = Producer(tensor)
    imported = hr.from_dlpack(producer)
    assert (imported.device, imported.data_ptr) == (tensor.device, tensor.data_ptr)
    assert producer.stream == (hr.device_stream(device) or None)
    np.testing.assert_array_equal(imported, values())


@pytest.mark.cuda
@pytest.mark.parametrize("stream", [None, -1, 1, 2])
def test_device_tensors_are_exported_for_any_stream(device, stream):
    tensor = hr.asarray(values()).to(device)
    assert tensor.__dlpack_device__() == (2, int(tensor.device.removeprefix("cuda:")))
    assert hr.from_dlpack(tensor.__dlpack__(stream=stream)).data_ptr == tensor.data_ptr


@pytest.mark.cuda
def test_a_consumer_may_ask_for_a_host_copy(device):
    tensor = hr.asarray(values()).to(device)
    np.testing.assert_array_equal(np.from_dlpack(tensor, device="cpu"), values())
    with pytest.raises(BufferError, match="only as a copy"):
        np.from_dlpack(tensor, device="cpu", copy=False)
