"""Tensors: zero copy, layouts, lifetimes and Python's protocols."""

import copy
import gc
import gzip
import pickle
import sys
import weakref

import numpy as np
import pytest
from python_support import write_idx

import headrace as hr

DTYPES = ["float32", "float64", "int64", "int32", "uint8", "bool"]


def grid(dtype="float32"):
    return np.arange(24).reshape(4, 6).astype(dtype)


def unaligned():
    array = np.zeros(97, np.uint8)[1:].view(np.float32).reshape(4, 6)
    array[:] = grid()
    return array


AWKWARD = {
    "transposed": (lambda: grid().T, "contiguous"),
    "sliced": (lambda: grid()[:, ::2], "contiguous"),
    "reversed": (lambda: grid()[::-1], "contiguous"),
    "broadcast": (lambda: np.broadcast_to(grid()[0], (3, 6)), "contiguous"),
    "byte-swapped": (lambda: grid().astype(np.dtype("f4").newbyteorder()), "order"),
    "unaligned": (unaligned, "aligned"),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("mode", [None, False])
def test_borrowing_shares_the_address_both_ways(dtype, mode):
    array = grid(dtype)
    tensor = hr.asarray(array, copy=mode)
    assert (tensor.shape, tensor.dtype, tensor.device) == ((4, 6), dtype, "cpu")
    assert (tensor.ndim, tensor.size, tensor.nbytes, len(tensor)) == (2, 24, array.nbytes, 4)
    addresses = {tensor.data_ptr, tensor.numpy().ctypes.data, np.asarray(tensor).ctypes.data}
    assert addresses == {array.ctypes.data}


def test_changes_show_through_in_both_directions():
    array = grid()
    tensor = hr.asarray(array)
    array[1, 2] = -1
    assert tensor.tolist()[1][2] == -1
    tensor.reshape(-1).numpy()[0] = 7
    assert array[0, 0] == 7


@pytest.mark.parametrize(
    "duplicate",
    [
        lambda array: hr.asarray(array, copy=True),
        lambda array: hr.asarray(hr.asarray(array), copy=True),
        lambda array: hr.asarray(array).clone(),
        lambda array: np.array(hr.asarray(array)),
        lambda array: copy.deepcopy(hr.asarray(array)),
    ],
)
def test_copies_are_independent(duplicate):
    array = grid()
    copied = duplicate(array)
    array[:] = 0
    np.testing.assert_array_equal(copied, grid())


@pytest.mark.parametrize("layout", AWKWARD)
def test_awkward_layouts_give_their_logical_values_or_a_reason(layout):
    make, reason = AWKWARD[layout]
    array = make()
    references = sys.getrefcount(array)
    tensor = hr.asarray(array)
    with pytest.raises(hr.InvalidArgumentError, match=reason):
        hr.asarray(array, copy=False)
    assert sys.getrefcount(array) == references
    assert tensor.tolist() == array.tolist()


@pytest.mark.parametrize("hold", [lambda t: t, hr.Tensor.numpy, lambda t: t.reshape(24), copy.copy])
def test_the_array_lives_exactly_as_long_as_its_last_view(hold):
    array = grid()
    alive = weakref.ref(array)
    held = hold(hr.asarray(array))
    del array
    gc.collect()
    assert alive() is not None
    del held
    assert alive() is None


def test_a_view_keeps_native_memory_from_being_reused():
    view = hr.asarray(grid(), copy=True).numpy()[1:]
    others = [hr.zeros((4, 6)) for _ in range(8)]
    assert not any(np.shares_memory(view, other) for other in others)
    np.testing.assert_array_equal(view, grid()[1:])


def test_read_only_memory_stays_read_only():
    tensor = hr.asarray(np.frombuffer(bytes(8), np.float32), copy=False)
    assert tensor.read_only
    assert not tensor.numpy().flags.writeable
    assert tensor.clone().numpy().flags.writeable


def test_other_array_likes():
    class Wrapper:
        array = grid()

        def __array__(self, dtype=None, copy=None):
            return self.array

    assert hr.asarray(Wrapper(), copy=False).data_ptr == Wrapper.array.ctypes.data
    assert hr.asarray(bytearray(b"\1\2"), copy=False).tolist() == [1, 2]
    assert hr.asarray([[1, 2], [3, 4]]).tolist() == [[1, 2], [3, 4]]
    assert hr.asarray(np.float32(2.5)).shape == ()
    with pytest.raises(hr.InvalidArgumentError, match="list, cannot be borrowed"):
        hr.asarray([1, 2], copy=False)


@pytest.mark.parametrize("shape", [(), (0,), (3, 0, 2), (1,) * 8])
def test_degenerate_shapes(shape, device):
    for tensor in (hr.zeros(shape, "int32", device), hr.asarray(np.zeros(shape, "i4")).to(device)):
        np.testing.assert_array_equal(tensor.numpy(), np.zeros(shape, np.int32), strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_round_trip_through_the_device(dtype, device):
    there = hr.asarray(grid(dtype)).to(device)
    assert there.device.startswith(device)
    assert there.to(device).data_ptr == there.data_ptr
    assert there.wait(timeout=60)
    assert there.ready()
    for back in (there.numpy(), np.asarray(there), there.to("cpu").numpy(), there.clone().numpy()):
        np.testing.assert_array_equal(back, grid(dtype), strict=True)


@pytest.mark.cuda
def test_numpy_cannot_view_device_memory(device):
    with pytest.raises(hr.InvalidArgumentError, match="only as a copy"):
        np.asarray(hr.zeros(3, device=device), copy=False)


def test_one_element_is_a_number(device):
    tensor = hr.asarray(np.float32([[2.5]])).to(device)
    assert (tensor.item(), float(tensor), int(tensor), bool(tensor)) == (2.5, 2.5, 2, True)
    with pytest.raises(hr.ShapeError, match=r"\(2,\)"):
        bool(hr.zeros(2, device=device))


def test_reshape_takes_a_tuple_or_extents():
    tensor = hr.asarray(grid())
    assert tensor.reshape((2, -1)).shape == tensor.reshape(2, 12).shape == (2, 12)
    with pytest.raises(hr.ShapeError):
        tensor.reshape(5, -1)


def test_pickling_keeps_values_and_device(device):
    tensor = hr.asarray(grid()).to(device)
    restored = pickle.loads(pickle.dumps(tensor))
    assert repr(restored) == repr(tensor)
    del tensor
    np.testing.assert_array_equal(restored, grid())


def test_memory_is_counted_cached_and_given_back(device):
    gc.collect()
    hr.synchronize(device)
    before = hr.memory_stats(device).bytes_in_use
    tensor = hr.zeros(1 << 18, device=device)
    assert hr.memory_stats(device).bytes_in_use >= before + tensor.nbytes
    del tensor
    hr.synchronize(device)
    freed = hr.memory_stats(device)
    assert freed.bytes_in_use == before
    hr.empty_cache(device)
    assert hr.memory_stats(device).bytes_cached == 0 < freed.bytes_cached


def test_files_are_read(tmp_path):
    plain = write_idx(tmp_path / "grid-ü.idx", grid("uint8"))
    (tmp_path / "grid.gz").write_bytes(gzip.compress(plain.read_bytes()))
    np.save(tmp_path / "grid.npy", grid("uint8"))
    for tensor in (
        hr.read_idx(plain),
        hr.read_idx(str(tmp_path / "grid.gz")),
        hr.read_npy(tmp_path / "grid.npy"),
    ):
        np.testing.assert_array_equal(tensor, grid("uint8"), strict=True)


def test_a_format_spec_applies_to_the_only_element():
    loss = hr.asarray(np.float32(0.25))
    assert f"{loss:.3f}" == "0.250"
    assert f"{loss}" == repr(loss)
