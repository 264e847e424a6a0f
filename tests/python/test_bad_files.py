"""Files that are not what they should be each get an error that says what they are."""

import gzip
import io
import pickle
import struct
import zipfile

import numpy as np
import pytest
from file_support import edit_graph, join, split
from python_support import classifier, weights

import headrace as hr


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "model.safetensors"
    hr.Model(classifier()).save(path)
    return path


def zipped():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}))
    return buffer.getvalue()


IMPOSTORS = {
    "empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n",
    "a pickle": pickle.dumps({"weight": [1.0]}, protocol=2),
    "never opened": pickle.dumps({"weight": [1.0]}, protocol=5),
    "torch.save": zipped(),
    "web page": b"\xef\xbb\xbf\r\n<!DOCTYPE html><title>404</title>",
    "JSON text": b'{"error": "Invalid credentials"}',
    "gzip": gzip.compress(b"model", mtime=0),
    "zeros": bytes(4096),
    "starts with 'Entry not found'": b"Entry not found",
    "limit is 100000000": struct.pack("<Q", 100_000_001) + b"{}",
}


@pytest.mark.parametrize("phrase", IMPOSTORS)
def test_an_impostor_is_named(tmp_path, phrase):
    path = tmp_path / "model"
    path.write_bytes(IMPOSTORS[phrase])
    for read in hr.load, hr.read_safetensors, hr.Model(classifier()).load_parameters:
        with pytest.raises(hr.FormatError) as refusal:
            read(path)
        assert phrase in str(refusal.value).split(f"{path}: ")[1]


def test_a_folder_and_a_missing_file_are_named(tmp_path):
    with pytest.raises(hr.FileError, match="it is a folder"):
        hr.load(tmp_path)
    with pytest.raises(FileNotFoundError, match="absent"):
        hr.load(tmp_path / "absent")


@pytest.mark.parametrize("start", [b"<\0", b"\x80\x02", b"\x08\x00", b"{\0", b"PK"])
def test_a_header_whose_length_looks_like_another_format_is_read(tmp_path, start):
    (length,) = struct.unpack("<H", start)
    assert hr.read_safetensors(join(tmp_path / "file", b"{}".ljust(length))) == {}


def test_a_file_cut_anywhere_is_called_truncated(saved):
    whole = saved.read_bytes()
    for size in [*range(1, 12), *range(12, len(whole), 97), len(whole) - 1]:
        saved.write_bytes(whole[:size])
        with pytest.raises(hr.FormatError, match=": the file is truncated"):
            hr.load(saved)
    saved.write_bytes(whole + b"\n")
    with pytest.raises(hr.FormatError, match="is corrupt: its tensors take"):
        hr.load(saved)


def test_no_flipped_bit_gives_another_model(saved, tmp_path):
    whole = saved.read_bytes()
    harmless = 0
    for at in range(0, len(whole), 3):
        saved.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            model = hr.load(saved)
        except hr.FormatError:
            continue
        model.save(tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == whole
        harmless += 1
    assert harmless <= len("headrace.checksums")


def test_a_corrupt_weight_is_named_and_not_loaded(saved):
    saved.write_bytes(saved.read_bytes()[:-1] + b"\x7f")
    model = hr.Model(classifier(), seed=1)
    before = weights(model)
    for read in hr.load, model.load_parameters:
        with pytest.raises(hr.FormatError, match=r"is corrupt: 'head\.bias' does not match"):
            read(saved)
    assert weights(model) == before


@pytest.mark.parametrize(
    ("version", "phrase"),
    [("3", "newer format version 3.*upgrade"), ("0", "version is '0'"), ("1.5", "is '1.5'")],
)
def test_an_unknown_version_is_refused(saved, version, phrase):
    header, data = split(saved)
    header["__metadata__"] = {"headrace.version": version}
    with pytest.raises(hr.FormatError, match=phrase):
        hr.load(join(saved, header, data))


def entry(dtype="F32", shape=(1,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


BAD_HEADERS = {
    "nested more than 32 deep": b'{"a":' + b"[" * 1_000_000,
    "not UTF-8": b'{"\xff":1}',
    "'a' is repeated": b'{"a":1,"a":1}',
    "malformed at byte 2": b"{}x",
    "cannot be named": {"a\0b": entry()},
    "expected a string": {"__metadata__": {"key": 1}},
    "'shape' is missing": {"a": {"dtype": "F32", "data_offsets": [0, 4]}},
    "two offsets": {"a": entry(offsets=[0])},
    "run from 4 to 0": {"a": entry(offsets=[4, 0])},
    "64-bit integer": {"a": entry(offsets=[0, 2**63])},
    "does not take 4 bytes": {"a": entry(shape=[2])},
    "negative extent": {"a": entry(shape=[-1, -1])},
    "overflows": {"a": entry(shape=[2**32, 2**32, 1])},
    "at most 8 axes": {"a": entry(shape=[1] * 9)},
    "overlaps": {"a": entry(), "b": entry()},
    "gap": {"a": entry("U8", [2], [2, 4])},
    "truncated": {"a": entry(shape=[2**40], offsets=[0, 2**42])},
}


@pytest.mark.parametrize("phrase", BAD_HEADERS)
def test_a_bad_header_is_refused(tmp_path, phrase):
    path = join(tmp_path / "file", BAD_HEADERS[phrase], bytes(4))
    with pytest.raises(hr.FormatError) as refusal:
        hr.read_safetensors(path)
    assert phrase in str(refusal.value).split(f"{path}: ")[1]


X, WEIGHT, HIDDEN, HEAD = 0, 2, 4, 7  # Entries of the classifier's graph.

FORGERIES = {
    "refers to value 4": (HIDDEN, {"inputs": [4]}),
    "refers to value -1": (HIDDEN, {"inputs": [-1]}),
    "'x' is required": (HIDDEN, {"inputs": [None]}),
    "takes only 'x'": (HIDDEN, {"inputs": [0, 2, 3], "parameters": []}),
    "got 1 parameters": (HIDDEN, {"parameters": [2]}),
    "'hidden.bias' is required": (HIDDEN, {"parameters": [2, None]}),
    "to have shape (16, 6)": (HIDDEN, {"parameters": [3, 2]}),
    "must be float32": (HIDDEN, {"parameters": [2, 1]}),
    "to have shape (17, 6)": (HIDDEN, {"attributes": {"units": 17}}),
    "must be of type int": (HIDDEN, {"attributes": {"units": "16"}}),
    "the op 'random_mask'": (HIDDEN, {"op": "random_mask"}),
    "already has a layer": (HEAD, {"name": "hidden"}),
    "without NUL": (HEAD, {"name": "a\0"}),
    "'absent' is missing": (WEIGHT, {"name": "absent"}),
    "'__constant__.2' is missing": (WEIGHT, {"kind": "constant"}),
    "no kind of entry": (WEIGHT, {"kind": "script"}),
    "-2 is negative": (X, {"shape": [-2, 6]}),
    "unsupported dtype": (X, {"dtype": "object"}),
}


@pytest.mark.parametrize("phrase", FORGERIES)
def test_a_forged_graph_is_refused(saved, phrase):
    index, fields = FORGERIES[phrase]
    edit_graph(saved, lambda graph: graph["entries"][index].update(fields))
    with pytest.raises(hr.FormatError) as refusal:
        hr.load(saved)
    assert phrase in str(refusal.value).split(f"{saved}: ")[1]


def test_all_that_is_unsupported_is_listed_at_once(saved):
    def modernize(graph):
        graph["entries"][HIDDEN]["attributes"]["sparsity"] = 1
        graph["entries"][HEAD]["op"] = "fft"
        graph["entries"][HEAD + 1]["op"] = "dice_loss"

    listed = "the attribute 'sparsity' of dense, the op 'dice_loss', the op 'fft'$"
    with pytest.raises(hr.FormatError, match=listed):
        hr.load(edit_graph(saved, modernize))


def test_a_graph_past_the_limit_is_refused(saved):
    edit_graph(saved, lambda graph: graph.update(entries=[0] * 1_000_001))
    with pytest.raises(hr.FormatError, match="limit of 1000000"):
        hr.load(saved)


def test_weights_alone_are_no_model(tmp_path):
    hr.write_safetensors(tmp_path / "weights", {"w": np.ones(2)})
    with pytest.raises(hr.FormatError, match="tensors but no graph"):
        hr.load(tmp_path / "weights")
