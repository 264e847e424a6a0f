"""Sliding windows over one series or many."""

import gc

import numpy as np
import pytest
from feeding_tools import epoch, numbered

import headrace as hr


def joined(source, **options):
    batches = epoch(hr.Feeder(source, 7, **options))
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def sliced(series, length, horizon, stride):
    """The inputs and the targets of every window of every series."""
    span = length + horizon
    spans = [s[at : at + span] for s in series for at in range(0, len(s) - span + 1, stride)]
    return np.stack(spans)[:, :length], np.stack(spans)[:, length:]


LAYOUTS = {
    "contiguous": lambda x: x,
    "column-major": np.asfortranarray,
    "reversed": lambda x: x[::-1],
    "every other row": lambda x: np.repeat(x, 2, axis=0)[::2],
    "big-endian": lambda x: x.astype(">f4"),
    "float64": lambda x: x.astype(np.float64),
    "uint8": lambda x: x.astype(np.uint8),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("length", "horizon", "stride"), [(5, 1, 1), (4, 3, 2), (1, 2, 9), (38, 2, 1)]
)
def test_windows_of_one_series_are_its_slices(device, layout, length, horizon, stride):
    x = LAYOUTS[layout](np.arange(120, dtype=np.float32).reshape(40, 3))
    series = hr.ArraySource({"x": x, "y": x[:, 1]})
    windows = hr.WindowSource(series, length, horizon, stride, targets=["y"])
    got = joined(windows, device=device, convert={"x": hr.Conversion(scale=0.5)})
    inputs, targets = sliced([x], length, horizon, stride)
    assert len(windows) == len(inputs)
    np.testing.assert_array_equal(got["x"], inputs * 0.5)
    np.testing.assert_array_equal(got["y"], targets[..., 1])


@pytest.mark.parametrize("packed", [False, True])
def test_no_window_crosses_into_the_next_series(device, packed):
    lengths = [6, 17, 7, 30]
    series = [1000 * row + np.arange(2 * n).reshape(n, 2) for row, n in enumerate(lengths)]
    stream = hr.Sequences(np.concatenate(series), lengths) if packed else series
    source = hr.ArraySource({"x": stream, "y": stream, "shop": np.arange(4)})
    got = joined(hr.WindowSource(source, 4, 2, 3, targets="y"), device=device)
    inputs, targets = sliced(series, 4, 2, 3)
    assert list(got) == ["x", "y", "shop"]
    np.testing.assert_array_equal(got["x"], inputs)
    np.testing.assert_array_equal(got["y"], targets)
    np.testing.assert_array_equal(got["shop"], inputs[:, 0, 0] // 1000)


def test_windows_read_the_callers_memory_and_keep_it_alive():
    steps = np.zeros(10, np.int32)
    windows = hr.WindowSource(hr.ArraySource({"x": steps}), 3)
    steps[2] = 5
    del steps
    gc.collect()
    assert joined(windows)["x"][:4].tolist() == [[0, 0, 5], [0, 5, 0], [5, 0, 0], [0, 0, 0]]


def test_a_trillion_windows_take_no_memory_to_shuffle_or_to_split_in_order():
    steps = np.broadcast_to(np.float32(1), (10**12,))
    training, validation = hr.WindowSource(hr.ArraySource({"x": steps}), 101).split(0.5, False)
    assert (len(training), len(validation)) == (10**12 // 2 - 150, 10**12 // 2 - 50)
    assert next(iter(hr.Feeder(validation, 2, shuffle=True)))["x"].numpy().sum() == 202


def test_windows_of_a_file_are_widened_batch_by_batch(tmp_path):
    np.save(tmp_path / "tokens.npy", np.arange(9, dtype=np.uint16))
    windows = hr.WindowSource(hr.ArraySource({"x": tmp_path / "tokens.npy"}), 4, stride=4)
    assert joined(windows)["x"].tolist() == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_windows_of_a_part_stay_within_it():
    _, late = numbered(20).split(0.25, shuffle=False)
    assert joined(hr.WindowSource(late, 4))["id"].tolist() == [[15, 16, 17, 18], [16, 17, 18, 19]]

    series = [100 * row + np.arange(3 + row) for row in range(10)]
    _, held = hr.ArraySource({"x": series, "id": np.arange(10)}).split(0.3)
    got = joined(hr.WindowSource(held, 3))
    np.testing.assert_array_equal(got["x"], sliced([series[i] for i in held.indices], 3, 0, 1)[0])
    np.testing.assert_array_equal(got["id"], got["x"][:, 0] // 100)


@pytest.mark.parametrize(
    ("horizon", "stride"), [(0, 1), (0, 4), (1, 1), (5, 1), (5, 2), (4, 4), (2, 20)]
)
def test_training_sees_no_validation_target_and_loses_no_other_window(horizon, stride):
    series = [1000 * row + np.arange(n) for row, n in enumerate([200, 12, 131])]
    source = hr.ArraySource({"x": series, "y": series})
    windows = hr.WindowSource(source, 6, horizon, stride, targets=["y"] if horizon else None)
    rest, test = windows.split(0.2, shuffle=False)
    for whole, (training, held) in (windows, (rest, test)), (rest, rest.split(0.3, shuffle=False)):
        everything, secret = joined(whole), joined(held)["y"]
        spans = np.hstack([everything["x"], everything["y"]])
        harmless = ~np.isin(spans, secret).any(axis=1)
        np.testing.assert_array_equal(joined(training)["x"], everything["x"][harmless])
        assert {0, 2} <= set(secret[:, 0] // 1000)


def test_a_random_split_of_windows_holds_out_whole_series():
    windows = hr.WindowSource(hr.ArraySource({"x": [np.full(5 + i, i) for i in range(10)]}), 3)
    training, held = windows.split(0.3)
    seen = [set(joined(part)["x"].ravel()) for part in (training, held)]
    assert (len(seen[0]), len(seen[1]), len(seen[0] | seen[1])) == (7, 3, 10)
    assert len(training) + len(held) == len(windows)
    with pytest.raises(hr.InvalidArgumentError, match="0.3 of 1 series is none; turn shuffle off"):
        hr.WindowSource(numbered(100), 3).split(0.3)


MANY = {"x": [np.ones(9), np.ones(4), np.ones(7)], "shop": np.arange(3)}


@pytest.mark.parametrize(
    ("streams", "options", "error", "message"),
    [
        ({"x": np.ones(4)}, (5,), hr.ShapeError, "the series has 4 steps, but a window needs 5"),
        ({"x": np.ones(0)}, (1,), hr.ShapeError, "the series has 0 steps"),
        (
            MANY,
            (3, 2, 1, "x"),
            hr.ShapeError,
            "series 1 has 4 steps, but a window needs 5: a length",
        ),
        (
            MANY | {"y": [np.ones(9)] * 3},
            (2,),
            hr.ShapeError,
            "series 1 has 4 steps in the stream 'x'",
        ),
        (MANY, (0,), hr.InvalidArgumentError, "length must be at least 1, not 0"),
        (MANY, (2, -1), hr.InvalidArgumentError, "horizon must be at least 0"),
        (MANY, (2, 0, 0), hr.InvalidArgumentError, "stride must be at least 1"),
        (MANY, (2, 1), hr.InvalidArgumentError, "a horizon needs targets"),
        (MANY, (2, 0, 1, "x"), hr.InvalidArgumentError, "'x' needs a horizon"),
        (MANY, (2, 1, 1, "z"), hr.UnknownNameError, "no stream 'z'.*'x', 'shop'"),
        (MANY, (2, 1, 1, "shop"), hr.ShapeError, "'shop' has one value for each series"),
        (MANY, (2**63 - 1, 1, 1, "x"), hr.SizeOverflowError, "overflows"),
        (MANY, (2.5,), hr.ArgumentTypeError, "length must be an integer"),
        ({"x": np.ones((2,) + (1,) * 7)}, (2,), hr.ShapeError, "would have 9 axes"),
    ],
)
def test_a_window_that_makes_no_sense_is_refused(streams, options, error, message):
    with pytest.raises(error, match=message):
        hr.WindowSource(hr.ArraySource(streams), *options)


def test_only_unbroken_series_in_arrays_have_windows():
    with pytest.raises(hr.InvalidArgumentError, match="a random split has left gaps"):
        hr.WindowSource(numbered(100).split(0.5)[0], 2)
    with pytest.raises(hr.InvalidArgumentError, match="need a source over arrays"):
        hr.WindowSource(hr.WindowSource(numbered(9), 2), 2)
    with pytest.raises(hr.InvalidArgumentError, match="makes its own batches"):
        hr.WindowSource(hr.IterableSource([]), 2)
    with pytest.raises(hr.ArgumentTypeError, match="source must be a Source, not ndarray"):
        hr.WindowSource(np.ones(9), 2)
