"""CNTK's text format: what it means, how people save it, and how it goes wrong."""

import gzip
import re

import numpy as np
import pytest
from feeding_tools import assert_same_batches, epoch

import headrace as hr

STREAMS = {"x": hr.Stream(2), "y": hr.Stream(3, sparse=True, alias="é𝕐")}
CLEAN = "7 |x 1 0.5 |é𝕐 2:3 0:1\n7 |x -3 400\n8 |é𝕐 |x 5 6\n7 |é𝕐 1:2\n"
EXPECTED = {
    "x": np.array([[[1, 0.5], [-3, 400]], [[5, 6], [0, 0]], [[0, 0], [0, 0]]], np.float32),
    "x_lengths": np.array([2, 1, 0]),
    "y": np.array([[[1, 0, 3]], [[0, 0, 0]], [[0, 2, 0]]], np.float32),
    "y_lengths": np.array([1, 1, 1]),
}
SAVED_FORMS = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "joined files": CLEAN.replace("8 |", "\ufeff8 |").encode("utf-8-sig"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "UTF-16 unmarked": CLEAN.encode("utf-16-le"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\t\n\n"),
    "no final newline": CLEAN.rstrip(),
    "tabs and indents": " " + CLEAN.replace(" ", "\t ").replace("\n", " \n  "),
    "no blank before a pipe": CLEAN.replace(" |", "|"),
    "continued without an id": CLEAN.replace("7 |x -3", "|x -3"),
    "padded id": CLEAN.replace("7 |x -3", "007 |x -3"),
    "comments": "|# title\n" + CLEAN.replace("|x", "|# a |#b |x").replace("\n", " |# c\n|#\n"),
    "undeclared streams": CLEAN.replace("|x", "|xx any text |x"),
    "spellings": CLEAN.replace("0.5", ".5").replace("400", "+4.0E+002").replace("-3", "-3."),
}


@pytest.fixture
def read(tmp_path):
    def read_all(contents, streams=STREAMS, device="cpu", **options):
        path = tmp_path / "data.ctf"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return epoch(hr.Feeder(hr.CtfSource(path, streams, **options), 10**6, device=device))

    return read_all


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_file_as_people_save_it_reads_as_a_clean_one(read, form):
    assert_same_batches(read(SAVED_FORMS[form]), [EXPECTED])
    for size in range(1, 40):
        assert_same_batches(read(SAVED_FORMS[form], chunk_bytes=size, window_bytes=40), [EXPECTED])


def test_lines_stand_alone_if_the_first_has_no_id(read, device):
    streams = {"x": hr.Stream(1), "word": hr.Stream(2**31 - 1, sparse=True, indices=True)}
    text = "|x 1 |word 5:1\n3 |word 2147483646:1.0 |x 2\n3 |x 3 |word 0:1\n"
    expected = {"x": np.array([[1], [2], [3]], np.float32), "word": np.array([5, 2**31 - 2, 0])}
    assert_same_batches(read(text, streams, device), [expected])


def test_numbers_have_numpys_bits(read):
    random = np.random.default_rng(0)
    floats = random.integers(0, 0x7F7FFFFF, 4000, np.uint32).view(np.float32)
    halfway = (floats.astype(float) + np.nextafter(floats, np.inf)) / 2
    values = [*floats.tolist(), *halfway.tolist(), *(random.normal(size=4000) / 100).tolist()]
    words = [form.format(value) for value in values for form in ("{!r}", "{:.6f}", "{:.20E}")]
    words += ["-1.07e+008", "16777217", "-0", "1e-60", "1e-999", "0e999", "-inf", "NaN", "0" * 30]
    (batch,) = read("".join(f"|x {word}\n" for word in words), {"x": hr.Stream(1)})
    assert batch["x"].tobytes() == np.array([float(word) for word in words], np.float32).tobytes()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("|x 1 |é𝕐", "column 6, stream 'x': expected 2 values, but found 1"),
        ("|é𝕐 |x 1 2 3 4", "column 12, stream 'x': expected 2 values, but found 4"),
        (
            "|x 1,5 2",
            "column 4, stream 'x': expected a number that float32 can hold, but found '1,5'",
        ),
        ("|x 1 1e39", "column 6, stream 'x': expected a number that float32 can hold"),
        ("|x 1 --2", "column 6, stream 'x': expected a number"),
        ("|x 1 1e", "column 6, stream 'x': expected a number"),
        ("|x 1 .", "column 6, stream 'x': expected a number"),
        ("|x 1 2\0", "column 6, stream 'x': expected a number"),
        ("|x 0:1 1:1", "column 4, stream 'x': expected a number"),
        ("|x\u00a01\u00a02", "column 3, stream 'x': a no-break space"),
        ("|x 1 2 |x 1 2", "column 9, stream 'x': the line has this stream twice"),
        ("|é𝕐 3:1", "column 5, stream 'y': the index '3' is not below the dimension 3"),
        ("|é𝕐 18446744073709551617:1", "column 5, stream 'y': the index"),
        ("|é𝕐 -1:1", "column 5, stream 'y': expected index:value"),
        ("|é𝕐 1 0 0", "column 5, stream 'y': expected index:value"),
        ("|é𝕐 1:", "column 7, stream 'y': expected a number"),
        ("|é𝕐 1:1 0:1 1:2", "column 5, stream 'y': the sample has the index 1 twice"),
        ("|x 1 2 |z 1", "column 12, stream 'y': the line has no '|é𝕐'"),
        ("| x 1 2", "column 2: a stream's name must come right after the '|'"),
        ("x 1 2", "column 1: expected '|' and a stream's name, or a sequence id"),
        ("1 2 3", "column 3: expected '|' and a stream's name after the sequence id"),
        ("12", "column 3: the line has a sequence id and no more"),
    ],
)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-16")])
def test_errors_name_the_file_line_column_and_stream(read, line, message, newline, encoding):
    lines = ["|x 1 2 |é𝕐"] * 30 + ["", line] + ["|x 1 2 |é𝕐", "broken again"]
    for options in ({}, {"chunk_bytes": 50}):
        with pytest.raises(hr.FormatError, match=re.escape(f"data.ctf, line 32, {message}")):
            read(newline.join(lines).encode(encoding), **options)


@pytest.mark.parametrize("sample", ["", "1:2", "1:1 2:1"])
def test_indices_need_one_hot_samples(read, sample):
    with pytest.raises(hr.FormatError, match=r"line 2, .* stream 'w': .* exactly one index:1"):
        read(f"|w 0:1\n|w {sample}\n", {"w": hr.Stream(5, sparse=True, indices=True)})


@pytest.mark.parametrize(
    ("contents", "phrase"),
    [
        ("", "no samples"),
        ("|# only this\n", "no samples"),
        ("0 |x 1 2 |Y 1:1\n", "stream 'y': no line has .* undeclared streams 'Y'"),
        (gzip.compress(CLEAN.encode()), "gzipped"),
        (CLEAN.encode("utf-32"), "UTF-32"),
        (CLEAN.encode("utf-16")[:-1], "truncated"),
    ],
    ids=range(6),
)
def test_files_that_cannot_be_meant_are_refused(read, contents, phrase):
    with pytest.raises(hr.FormatError, match=f"data.ctf.*{phrase}"):
        read(contents)


@pytest.mark.parametrize("start", [b"", b"|x 1 2\n"])
def test_an_endless_line_is_refused_without_reading_it_all(tmp_path, start):
    path = tmp_path / "endless.ctf"
    with path.open("wb") as file:
        file.write(start + b"|x 1")
        file.truncate(2**36)
    with pytest.raises(hr.FormatError, match=f"line {1 + bool(start)}, .* limit of {2**26} bytes"):
        hr.CtfSource(path, {"x": hr.Stream(2)})


@pytest.mark.parametrize(
    ("streams", "phrase"),
    [
        ({"x": hr.Stream(0)}, "from 1 to 16777216"),
        ({"x": hr.Stream(2**24 + 1, sparse=True)}, "from 1 to 16777216"),
        ({"x": hr.Stream(2**31, sparse=True, indices=True)}, "from 1 to 2147483647"),
        ({"x": hr.Stream(2, indices=True)}, "must be sparse"),
        ({"a b": hr.Stream(2)}, "give an alias"),
        ({"x": hr.Stream(2), "y": hr.Stream(2, alias="x")}, "more than one stream"),
        ({"x": hr.Stream(2), "x_lengths": hr.Stream(1)}, "needed for the lengths"),
    ],
)
def test_bad_declarations_are_refused(read, streams, phrase):
    with pytest.raises(ValueError, match=phrase):
        read(CLEAN, streams)
