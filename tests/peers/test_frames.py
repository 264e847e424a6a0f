"""The columns of pandas and polars frames as a source."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import headrace as hr


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def make_frame(request):
    return request.param


def contents(source):
    (batch,) = hr.Feeder(source)
    return {name: tensor.tolist() for name, tensor in batch.items()}


def test_streams_are_single_columns_or_lists_of_them(make_frame):
    columns = {"a": [0.5, 1.5], "b": [2, 3], "c": [True, False], "d": np.array([-4, 5], np.int8)}
    frame = make_frame(columns)
    assert contents(hr.FrameSource(frame)) == {name: list(v) for name, v in columns.items()}
    assert [s.dtype for s in hr.FrameSource(frame).streams()] == [
        "float64",
        "int64",
        "bool",
        "int32",
    ]

    frame = make_frame(columns | {"unused": ["text", None]})
    assert contents(hr.FrameSource(frame, ["d", "b"])) == {"d": [-4, 5], "b": [2, 3]}
    source = hr.FrameSource(frame, {"x": ["c", "a", "d"], "one": ["b"], "y": "b"})
    assert contents(source) == {"x": [[1, 0.5, -4], [0, 1.5, 5]], "one": [[2], [3]], "y": [2, 3]}


def test_columns_are_borrowed():
    values = np.zeros((2, 4), np.float32, order="F")
    sources = [
        hr.FrameSource(pd.DataFrame(values, copy=False), {"x": [1, 2], "y": 3}),
        hr.FrameSource(pl.DataFrame({"y": values[:, 3]})),
    ]
    values[1] = [1, 2, 3, 4]
    assert contents(sources[0]) == {"x": [[0, 0], [2, 3]], "y": [0, 4]}
    assert contents(sources[1]) == {"y": [0, 4]}


def test_the_libraries_own_types_and_layouts_are_read():
    frame = pd.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]}, index=[9, 4, 7]).convert_dtypes()
    frame["kind"] = pd.Categorical(["y", "x", "y"]).codes
    source = hr.FrameSource(frame[::-2], {"x": ["b", "a"], "kind": "kind"})
    assert contents(source) == {"x": [[6, 3], [4, 1]], "kind": [1, 1]}

    piece = pl.DataFrame(
        {"v": [[1.0, 2.0]], "n": [7]}, {"v": pl.Array(pl.Float32, 2), "n": pl.UInt32}
    )
    chunked = pl.concat([piece, piece], rechunk=False)
    assert contents(hr.FrameSource(chunked)) == {"v": [[1, 2], [1, 2]], "n": [7, 7]}


def test_a_long_frame_gives_windows_that_stay_within_each_group(make_frame):
    frame = make_frame({"shop": ["b"] * 3 + ["a"] * 4, "sales": [1, 2, 3, 10, 20, 30, 40]})
    assert contents(hr.FrameSource(frame, group_by="shop"))["sales_lengths"] == [3, 4]
    series = hr.FrameSource(frame, {"x": "sales", "y": "sales"}, group_by="shop")
    windows = contents(hr.WindowSource(series, 2, horizon=1, targets=["y"]))
    assert windows == {"x": [[1, 2], [10, 20], [20, 30]], "y": [[3], [30], [40]]}
    assert len(hr.FrameSource(frame[:0], group_by="shop")) == 0
    with pytest.raises(hr.InvalidArgumentError, match="'shop' is 'b' do not lie together.*row 2"):
        hr.FrameSource(make_frame({"shop": ["b", "a", "b"], "x": [1, 2, 3]}), group_by="shop")


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        (["1", "2"], hr.DTypeError, "is .*not an integer, a float or a bool"),
        ([datetime.datetime(2020, 1, 1)] * 2, hr.DTypeError, "is .*atetime"),
        ([[1], [2, 3]], hr.DTypeError, "is "),
        (np.array([1, 2], np.uint64), hr.DTypeError, "is uint64"),
        ([1.0, float("nan")], hr.InvalidArgumentError, "lacks 1 of its values, first in row 1"),
        ([1, None], hr.InvalidArgumentError, "lacks 1 of its values, first in row 1"),
        ([None, True], hr.InvalidArgumentError, "lacks 1 of its values, first in row 0"),
    ],
)
@pytest.mark.parametrize("streams", [None, {"x": ["good", "bad"]}])
def test_a_column_that_cannot_be_used_is_named(make_frame, streams, values, error, message):
    with pytest.raises(error, match=f"the column 'bad' {message}"):
        hr.FrameSource(make_frame({"good": [1, 2], "bad": values}), streams)


def test_what_names_no_one_column_is_refused(make_frame):
    with pytest.raises(hr.UnknownNameError, match=r"no column 'b'; it has \['a'\]"):
        hr.FrameSource(make_frame({"a": [1]}), ["b"])
    with pytest.raises(hr.ShapeError, match="'x' needs one or more columns"):
        hr.FrameSource(make_frame({"a": [1]}), {"x": []})
    with pytest.raises(hr.UnknownNameError, match="more than one column 'a'"):
        hr.FrameSource(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(hr.ArgumentTypeError, match="DataFrame, not LazyFrame"):
        hr.FrameSource(pl.LazyFrame({"a": [1]}))


def test_a_frames_own_index_of_columns_names_a_stream():
    frame = pd.DataFrame({"a": [1.0], "b": [2.0], "c": [3.0]})
    (batch,) = hr.Feeder(hr.FrameSource(frame, {"x": frame.columns[:2]}))
    assert batch["x"].tolist() == [[1, 2]]
