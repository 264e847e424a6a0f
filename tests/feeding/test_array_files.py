"""IDX and .npy files, gzipped or not."""

import gzip
import io
import os
import zlib

import numpy as np
import pytest
from feeding_tools import assert_same_batches, epoch

import headrace as hr

IDX_TYPES = {
    "uint8": 0x08,
    "int8": 0x09,
    "int16": 0x0B,
    "int32": 0x0C,
    "float32": 0x0D,
    "float64": 0x0E,
}
WIDENED = {"float16": "f4", "int8": "i4", "int16": "i4", "uint16": "i4", "uint32": "i8"}
RANDOM = np.random.default_rng(0)
SAMPLE = RANDOM.integers(0, 200, (5, 3, 4))
PAYLOADS = {
    "empty": np.zeros(0),
    "zeros": np.zeros(200_000),
    "noise": RANDOM.integers(0, 256, 150_000),
    "long codes": np.minimum(RANDOM.geometric(0.4, 200_000), 255),
    "all periods": np.concatenate(
        [np.resize(RANDOM.integers(0, 256, n), 900) for n in range(1, 40)]
    ),
    "far matches": np.tile(RANDOM.integers(0, 256, 32_000), 3),
}


def idx_bytes(array):
    header = bytes([0, 0, IDX_TYPES[array.dtype.name], array.ndim])
    elements = array.astype(array.dtype.newbyteorder(">"))
    return header + np.array(array.shape, ">u4").tobytes() + elements.tobytes()


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def as_read(array):
    return array.astype(WIDENED.get(array.dtype.name, array.dtype.name))


def any_bits(dtype, *shape):
    """Elements from the whole of the dtype's range."""
    size = np.dtype(dtype).itemsize
    return RANDOM.integers(0, 256, (*shape, size), np.uint8).view(dtype).reshape(shape)


@pytest.fixture
def saved(tmp_path):
    def save(contents):
        path = tmp_path / "données"
        path.unlink(missing_ok=True)  # A new file, as the old one may still be mapped.
        path.write_bytes(contents)
        return path

    return save


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("dtype", IDX_TYPES)
def test_idx(saved, pack, dtype):
    array = SAMPLE.astype(dtype)
    read = hr.read_idx(saved(pack(idx_bytes(array))))
    np.testing.assert_array_equal(read.numpy(), as_read(array), strict=True)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", "<i8", ">i4", "u1", "?"])
def test_npy(saved, pack, dtype):
    array = SAMPLE.astype(dtype)
    forms = [(array, (1, 0)), (array.T, (2, 0)), (array[0, 0, 0, ...], (3, 0)), (array[:0], None)]
    for form, version in forms:
        read = hr.read_npy(saved(pack(npy_bytes(form, version))))
        expected = form.astype(form.dtype.newbyteorder("="))
        np.testing.assert_array_equal(read.numpy(), expected, strict=True)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("dtype", ["<f2", ">f2", "i1", "<i2", ">i2", "<u2", ">u2", "<u4", ">u4"])
def test_narrow_dtypes_are_widened(saved, pack, dtype):
    array = any_bits(dtype, 5, 3, 37)
    for form in array, array.T, array[0, 0, 0, ...], array[:0]:
        read = hr.read_npy(saved(pack(npy_bytes(form))))
        np.testing.assert_array_equal(read.numpy(), as_read(form), strict=True)
    with pytest.raises(hr.FormatError, match=f"truncated: {array.dtype.name} of shape"):
        hr.read_npy(saved(pack(npy_bytes(array)[:-1])))


@pytest.mark.parametrize("dtype", WIDENED)
def test_narrow_files_are_streams(device, saved, dtype):
    array = any_bits(dtype, 5, 7)
    for form in array, np.asfortranarray(array), array[:, 0].copy():
        source, wide = hr.ArraySource({"x": saved(npy_bytes(form))}), as_read(form)
        assert_same_batches(
            epoch(hr.Feeder(source, 3, device=device)), [{"x": wide[:3]}, {"x": wide[3:]}]
        )
        halves = hr.Feeder(source, 5, device=device, convert={"x": hr.Conversion(scale=0.5)})
        with np.errstate(invalid="ignore"):
            assert_same_batches(epoch(halves), [{"x": (wide * 0.5).astype(np.float32)}])


def test_a_narrow_stream_is_widened_by_the_batch_and_never_whole(saved):
    path = saved(npy_bytes(np.zeros(4, np.uint16)))
    feeder = hr.Feeder(hr.ArraySource({"x": path}), 4)
    with path.open("r+b") as file:
        file.seek(-2, os.SEEK_END)
        file.write(b"\xff\xff")
    assert_same_batches(epoch(feeder), [{"x": np.int32([0, 0, 0, 65535])}])


def test_a_plain_file_is_mapped_read_only(saved):
    path = saved(idx_bytes(np.zeros(4, np.uint8)))
    view = hr.read_idx(path).numpy()
    with path.open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"\7")
    assert view.tolist() == [0, 0, 0, 7]
    assert not view.flags.writeable


def test_files_are_streams(device, saved):
    array = SAMPLE.astype(np.float32)
    for contents in (idx_bytes(array), gzip.compress(npy_bytes(np.asfortranarray(array)))):
        feeder = hr.Feeder(hr.ArraySource({"x": saved(contents)}), 3, device=device)
        assert_same_batches(epoch(feeder), [{"x": array[:3]}, {"x": array[3:]}])


@pytest.mark.parametrize("payload", PAYLOADS)
def test_every_kind_of_deflate_block(saved, payload):
    array = PAYLOADS[payload].astype(np.uint8)
    strategies = (zlib.Z_DEFAULT_STRATEGY, zlib.Z_FIXED, zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE)
    for level, strategy in [(0, 0), (1, 0), *((6, strategy) for strategy in strategies)]:
        packer = zlib.compressobj(level, wbits=31, strategy=strategy)
        packed = packer.compress(idx_bytes(array)) + packer.flush(zlib.Z_SYNC_FLUSH)
        np.testing.assert_array_equal(hr.read_idx(saved(packed + packer.flush())).numpy(), array)


def test_gzip_members_names_and_padding(saved):
    plain, named = npy_bytes(SAMPLE), io.BytesIO()
    with gzip.GzipFile("sample.npy", "wb", fileobj=named) as file:
        file.write(plain[:50])
    packed = named.getvalue() + gzip.compress(plain[50:]) + gzip.compress(b"") + bytes(9)
    np.testing.assert_array_equal(hr.read_npy(saved(packed)).numpy(), SAMPLE)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda plain: gzip.compress(plain, 0)])
def test_truncation_anywhere_is_named(saved, pack):
    array = (SAMPLE % 7).astype(np.int32)
    for read, whole in (
        (hr.read_idx, pack(idx_bytes(array))),
        (hr.read_npy, pack(npy_bytes(array))),
    ):
        for size in range(6, len(whole)):
            with pytest.raises(hr.FormatError, match="données: the file is truncated"):
                read(saved(whole[:size]))


def test_no_flipped_bit_gives_wrong_values(saved):
    array = (SAMPLE % 7).astype(np.int32)
    whole, refused = gzip.compress(npy_bytes(array)), 0
    for bit in range(8 * len(whole)):
        damaged = bytearray(whole)
        damaged[bit // 8] ^= 1 << bit % 8
        try:
            read = hr.read_npy(saved(damaged))
        except hr.FormatError:
            refused += 1
        else:
            np.testing.assert_array_equal(read.numpy(), array)
    assert refused > 8 * (len(whole) - 10)


@pytest.mark.parametrize(
    ("read", "contents", "error", "phrase"),
    [
        (hr.read_idx, b"", hr.FormatError, "empty"),
        (hr.read_idx, npy_bytes(SAMPLE), hr.FormatError, "it is a .npy file"),
        (hr.read_idx, b"<!DOCTYPE html>", hr.FormatError, "web page"),
        (hr.read_idx, b"\0\0\x0a\1\0\0\0\0", hr.FormatError, "not one of IDX's"),
        (hr.read_idx, b"\0\0\x08\x09" + bytes(36), hr.FormatError, "more than 8 axes"),
        (hr.read_idx, b"\0\0\x08\3" + b"\xff" * 12, hr.SizeOverflowError, "overflow"),
        (hr.read_idx, gzip.compress(b"\0\0\x08\2" + b"\x7f" * 8), hr.FormatError, "truncated"),
        (hr.read_idx, b"\0\0\x08\1\0\0\0\1ab", hr.FormatError, "too long"),
        (hr.read_idx, gzip.compress(b"\0\0\x08\1\0\0\0\1ab"), hr.FormatError, "too long"),
        (hr.read_npy, b"PK\3\4", hr.FormatError, "npz"),
        (hr.read_npy, npy_bytes(np.zeros(2, np.uint64)), hr.DTypeError, "'<u8'.*float16"),
        (hr.read_npy, npy_bytes(np.array([None])), hr.DTypeError, "O'"),
        (hr.read_npy, npy_bytes(np.zeros(2, "i4,f4")), hr.DTypeError, "record"),
        (hr.read_npy, npy_bytes(SAMPLE).replace(b"(5,", b"(-5"), hr.FormatError, "corrupt"),
        (hr.read_npy, b"\x93NUMPY\2\0\xff\xff\xff\xff", hr.FormatError, "limit is 65536"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(saved, read, contents, error, phrase):
    with pytest.raises(error, match=f"données.*{phrase}"):
        read(saved(contents))


def test_paths_that_are_not_files(tmp_path):
    with pytest.raises(hr.FileMissingError, match="absent"):
        hr.read_idx(tmp_path / "absent")
    with pytest.raises(hr.FileError, match="folder"):
        hr.read_npy(tmp_path)
    os.mkfifo(tmp_path / "fifo")
    with pytest.raises(hr.FileError, match="pipe"):
        hr.read_npy(tmp_path / "fifo")
