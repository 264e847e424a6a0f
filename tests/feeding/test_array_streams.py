"""Arrays in every layout, and conversions while gathering."""

import itertools

import numpy as np
import pytest
from feeding_tools import assert_same_batches, epoch

import headrace as hr

DTYPES = ["float32", "float64", "int64", "int32", "uint8", "bool"]
BASE = np.arange(12 * 6 * 4, dtype=np.float32).reshape(12, 6, 4)


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


LAYOUTS = {
    "contiguous": BASE,
    "every other row": BASE[::2],
    "reversed": BASE[::-1, ::-1],
    "sliced": BASE[:, 1:4, ::2],
    "transposed": BASE.transpose(1, 2, 0),
    "column": BASE[:, 2, 1],
    "broadcast": np.broadcast_to(BASE[0], (5, 6, 4)),
    "byte-swapped": BASE.astype(">f4"),
    "unaligned": unaligned(BASE),
    "empty rows": BASE[:, :0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("scale", [1, 3])
def test_any_layout_gives_its_logical_values(device, layout, scale):
    array = LAYOUTS[layout]
    source = hr.ArraySource({"x": array, "id": np.arange(len(array))})
    convert = {"x": hr.Conversion(scale=scale)}
    for shuffle in (False, True):
        for batch in epoch(hr.Feeder(source, 5, shuffle, device=device, convert=convert)):
            expected = array[batch["id"]].astype(np.float32) * np.float32(scale)
            np.testing.assert_array_equal(batch["x"], expected, strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sequences_in_any_layout_are_padded_with_zeros(device, layout):
    steps = LAYOUTS[layout]
    lengths = [1, 0, len(steps) - 3, 2]
    source = hr.ArraySource({"x": hr.Sequences(steps, lengths)})
    (batch,) = epoch(hr.Feeder(source, device=device))
    expected = np.zeros((4, max(lengths), *steps.shape[1:]), np.float32)
    for row, sequence in enumerate(np.split(steps, np.cumsum(lengths)[:-1])):
        expected[row, : len(sequence)] = sequence
    assert_same_batches([batch], [{"x": expected, "x_lengths": np.array(lengths)}])


def test_the_source_is_borrowed_and_a_batch_is_not():
    data = np.zeros((4, 2), np.float32)
    feeder = hr.Feeder(hr.ArraySource({"x": data}))
    data[:] = 7
    (batch,) = feeder
    assert (batch["x"].numpy() == 7).all()
    batch["x"].numpy()[:] = 9
    assert (data == 7).all()


def test_a_read_only_map_past_two_to_the_31_elements(device, tmp_path):
    rows, width, path = 2**21 + 3, 2**11, tmp_path / "huge"
    with path.open("wb") as file:  # Sparse: only the last row takes any space.
        file.seek((rows - 1) * width)
        file.write(bytes([5]) * width)
    mapped = np.memmap(path, np.uint8, "r", shape=(rows, width))
    for array, last in ((mapped, [5] * width), (mapped[:, ::512], [5] * 4), (mapped.ravel(), 5)):
        feeder = hr.Feeder(hr.ArraySource({"x": array}), 64, device=device)
        feeder.load_state_dict({**feeder.state_dict(), "batches": len(feeder) - 1})
        (batch,) = epoch(feeder)
        assert batch["x"][-1].tolist() == last
    shuffled = hr.Feeder(hr.ArraySource({"x": mapped.ravel()}), 64, True, device=device)
    assert len(shuffled) == rows * width // 64
    assert next(iter(shuffled))["x"].shape == (64,)


@pytest.mark.parametrize("width", [63, 64, 65, 784, 4096, 4097, 100_003])
def test_rows_of_any_size_are_gathered_whole(device, width):
    data = np.random.default_rng(0).integers(0, 2**31, (23, width), np.int32)
    source = hr.ArraySource({"x": data, "id": np.arange(23)})
    for batch in epoch(hr.Feeder(source, 17, True, device=device)):
        np.testing.assert_array_equal(batch["x"], data[batch["id"]])


def test_float64_arrives_as_float32_unless_it_is_asked_for(device):
    data = np.random.default_rng(0).normal(size=(5, 3))
    source = hr.ArraySource({"a": data, "b": data})
    batches = epoch(hr.Feeder(source, device=device, convert={"b": hr.Conversion("float64")}))
    assert_same_batches(batches, [{"a": data.astype(np.float32), "b": data}])


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1 / 255, 0), (0.7, 0.3)])
def test_every_conversion_has_numpys_bits(device, scale, offset):
    values = np.random.default_rng(1).uniform(0, 255, (7, 37))
    values[0] = 0
    pairs = {f"{a} to {b}": (values.astype(a), b) for a, b in itertools.product(DTYPES, DTYPES)}
    source = hr.ArraySource({name: data for name, (data, _) in pairs.items()})
    convert = {name: hr.Conversion(to, scale, offset) for name, (_, to) in pairs.items()}
    (batch,) = epoch(hr.Feeder(source, device=device, convert=convert))
    for name, (data, to) in pairs.items():
        real = np.result_type(data.dtype, np.float32) if to == "float32" else np.dtype("float64")
        expected = data.astype(real) * real.type(scale) + real.type(offset)
        np.testing.assert_array_equal(batch[name], expected.astype(to), name, strict=True)


@pytest.mark.parametrize("offset", [0, -0.0, 5])
def test_a_conversion_leaves_padding_zero(device, offset):
    source = hr.ArraySource({"x": [np.array([1, 2], np.uint8), np.array([3], np.uint8)]})
    convert = {"x": hr.Conversion(scale=-2, offset=offset)}
    (batch,) = epoch(hr.Feeder(source, device=device, convert=convert))
    expected = np.array([[offset - 2, offset - 4], [offset - 6, 0]], np.float32)
    assert batch["x"].tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("streams", "error", "phrase"),
    [
        ({"a": np.zeros(3), "b": np.zeros(4)}, hr.ShapeError, "'a' has 3, but 'b' has 4"),
        ({"a": np.array(1.0)}, hr.ShapeError, "scalar"),
        ({"": np.zeros(3)}, hr.UnknownNameError, "empty"),
        ({"a": [np.zeros(1)], "a_lengths": np.zeros(1)}, hr.UnknownNameError, "a_lengths"),
        ({"a_lengths": np.zeros(1), "a": [np.zeros(1)]}, hr.UnknownNameError, "a_lengths"),
        ({"a": hr.Sequences(np.zeros(4), [1, 2])}, hr.ShapeError, "add up to 3"),
        ({"a": hr.Sequences(np.zeros(4), [5, -1])}, hr.OutOfRangeError, "negative"),
        ({"a": hr.Sequences(np.zeros(4), [2**62] * 2)}, hr.SizeOverflowError, "overflows"),
        ({"a": [np.zeros((1,) * 8)]}, hr.ShapeError, "9 axes"),
        ({}, hr.InvalidArgumentError, "no streams"),
    ],
)
def test_bad_streams_are_refused(streams, error, phrase):
    with pytest.raises(error, match=phrase):
        hr.Feeder(hr.ArraySource(streams))


@pytest.mark.parametrize(
    ("convert", "phrase"),
    [
        ({"y": hr.Conversion("int64")}, "no stream 'y' to convert; there are: 'x'"),
        ({"x": hr.Conversion(scale=0)}, "is 0"),
        ({"x": hr.Conversion(offset=float("nan"))}, "finite"),
    ],
)
def test_bad_conversions_are_refused(convert, phrase):
    with pytest.raises(ValueError, match=phrase):
        hr.Feeder(hr.ArraySource({"x": np.zeros(3)}), convert=convert)
