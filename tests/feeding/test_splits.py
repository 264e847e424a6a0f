"""Splitting a source, rows that are made by number, and what sources say of themselves."""

import gc
import threading
import weakref

import numpy as np
import pytest
from feeding_tools import assert_same_batches, epoch, flat, ids_of, numbered, numbered_sequences

import headrace as hr


def indexed(rows, dtype="int64"):
    def fill(numbers, slot):
        slot["id"][:] = numbers

    return hr.IndexedSource({"id": ((), dtype)}, rows, fill)


@pytest.fixture(params=["arrays", "indexed", "ctf", "large ctf"])
def ids(request, tmp_path):
    """A source of each kind, whose 200 rows hold their own numbers."""
    if "ctf" not in request.param:
        return numbered(200) if request.param == "arrays" else indexed(200)
    (tmp_path / "ids.ctf").write_text("".join(f"|id {row}\n" for row in range(200)))
    window = 128 if request.param == "large ctf" else None
    return hr.CtfSource(tmp_path / "ids.ctf", {"id": hr.Stream(1)}, 32, window)


@pytest.mark.parametrize("shuffle", [False, True])
def test_the_parts_have_each_row_once(device, ids, shuffle):
    parts = ids.split(0.25, shuffle)
    training, held = (part.indices.tolist() for part in parts)
    assert (len(parts[0]), len(parts[1])) == (150, 50)
    assert sorted(training + held) == list(range(200))
    assert (held == list(range(150, 200))) != shuffle
    for part, rows in zip(parts, (training, held), strict=True):
        assert flat(ids_of(hr.Feeder(part, 16, device=device))) == rows == sorted(rows)
        ranks = [hr.Feeder(part, 16, True, rank=rank, world_size=2) for rank in (0, 1)]
        mixed = flat(ids_of(ranks[0]) + ids_of(ranks[1]))
        assert sorted(mixed) == rows != mixed


def test_the_seed_alone_decides_a_split(ids):
    held = [ids.split(0.1, seed=seed)[1].indices.tolist() for seed in (1, 2)]
    assert numbered(200).split(0.1, seed=1)[1].indices.tolist() == held[0] != held[1]


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_part_splits_again_and_counts_in_the_first_source(ids, shuffle):
    rest, _ = ids.split(0.5)
    training, held = rest.split(0.2, shuffle)
    assert sorted([*training.indices, *held.indices]) == rest.indices.tolist()
    assert flat(ids_of(hr.Feeder(held))) == held.indices.tolist()
    assert len(held) == 20


def test_a_part_reads_the_callers_memory_and_outlives_its_source():
    values = np.zeros(4, np.int64)
    _, held = hr.ArraySource({"id": values}).split(0.5, shuffle=False)
    values[3] = 9
    del values
    gc.collect()
    assert ids_of(hr.Feeder(held)) == [[0, 9]]


def test_a_part_is_bucketed_by_its_own_lengths():
    lengths = np.random.default_rng(0).permutation(40) + 1
    _, held = numbered_sequences(lengths).split(0.5)
    order = flat(ids_of(hr.Feeder(held, 4, bucket_batches=5)))
    assert lengths[order].tolist() == sorted(lengths[held.indices])


def test_a_state_is_refused_by_another_split_of_the_same_size():
    first, same, other = (hr.Feeder(numbered(50).split(0.2, seed=s)[0], 8, True) for s in (1, 1, 2))
    batches = iter(first)
    next(batches)
    same.load_state_dict(first.state_dict())
    with pytest.raises(hr.InvalidArgumentError, match="other rows"):
        other.load_state_dict(first.state_dict())
    assert ids_of(same) == ids_of(batches)


@pytest.mark.parametrize("fraction", [0, 1, -0.1, 20, float("nan")])
def test_what_is_no_fraction_is_refused(fraction):
    with pytest.raises(hr.InvalidArgumentError, match="a fraction between 0 and 1"):
        numbered(100).split(fraction)


def test_a_split_needs_rows_for_both_parts():
    with pytest.raises(hr.InvalidArgumentError, match="0.1 of 9 rows leaves none for validation"):
        numbered(9).split(0.1)
    with pytest.raises(hr.InvalidArgumentError, match="of 6 windows leaves none for validation"):
        hr.WindowSource(numbered(10), 5).split(0.5, shuffle=False)
    with pytest.raises(hr.InvalidArgumentError, match="makes its own batches"):
        hr.IterableSource([]).split(0.5)
    with pytest.raises(hr.ArgumentTypeError, match="comes from Source.split"):
        hr.Subset(numbered(9), [1, 2])


@pytest.mark.parametrize(
    "options",
    [
        {"shuffle": True, "drop_last": True},
        {"chunk_length": 3},
        {"chunk_length": 3, "convert": {"id": hr.Conversion(scale=0.5)}},
        {"weights": np.arange(50), "rank": 1, "world_size": 3},
    ],
)
def test_an_indexed_source_is_batched_as_arrays_are(device, options):
    sources = indexed(50, "uint8"), hr.ArraySource({"id": np.arange(50, dtype=np.uint8)})
    assert_same_batches(*(epoch(hr.Feeder(s, 4, device=device, **options)) for s in sources))


def test_resuming_an_indexed_source_makes_no_earlier_row_and_its_error_arrives_as_itself():
    asked = []

    def fill(rows, slot):
        asked.extend(rows)
        slot["id"][:] = [12 // (9 - row) for row in rows.tolist()]

    training, _ = hr.IndexedSource({"id": ((), "int64")}, 20, fill).split(0.5, shuffle=False)
    feeder = hr.Feeder(training, 2)
    feeder.load_state_dict(feeder.state_dict() | {"batches": 3})
    batches = iter(feeder)
    assert next(batches)["id"].tolist() == [4, 6]
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert asked == [6, 7, 8, 9]


def test_the_last_user_of_an_indexed_source_lets_go_of_its_function():
    def fill(rows, slot):
        slot["id"][:] = rows

    feeder = hr.Feeder(hr.IndexedSource({"id": ((), "int64")}, 4, fill).split(0.5, False)[1])
    function = weakref.ref(fill)
    del fill
    gc.collect()
    assert ids_of(feeder) == [[2, 3]]
    feeder.close()
    assert function() is None
    with pytest.raises(hr.InvalidArgumentError, match="row_count must be at least 0"):
        indexed(-1)


def test_sources_and_feeders_describe_themselves():
    source = hr.ArraySource({"x": [np.ones((4, 2), np.float32)] * 10, "y": np.arange(10)})
    streams = "'x': float32 (batch, steps, 2), 'y': int64 (batch)"
    assert source.streams() == [("x", ("batch", "steps", 2), "float32"), ("y", ("batch",), "int64")]
    assert repr(source) == f"ArraySource(10 rows, {streams})"
    assert repr(source.split(0.2)[1]) == f"Subset(2 rows, {streams})"
    assert repr(hr.WindowSource(source, 3)).startswith(
        "WindowSource(20 rows, 'x': float32 (batch, 3, 2)"
    )
    assert repr(hr.FillSource({"x": (3, "uint8")}, print)) == "FillSource('x': uint8 (batch, 3))"
    assert (
        repr(hr.Feeder(hr.IterableSource([])))
        == "Feeder(IterableSource(), batch_size=64, device='cpu')"
    )
    with hr.Feeder(source, 4, True, rank=1, world_size=2) as feeder:
        pass
    options = "batch_size=4, shuffle=True, rank=1, world_size=2, device='cpu'"
    assert repr(feeder) == f"Feeder({source!r}, {options})"


def test_a_series_too_short_for_both_parts_is_all_for_training():
    steps = [np.zeros(length, np.float32) for length in (400, 16)]
    series = hr.ArraySource({"past": steps, "future": steps})
    training, held_out = hr.WindowSource(series, 4, 8, targets=["future"]).split(0.2, shuffle=False)
    assert training.indices[-5:].tolist() == list(range(389, 394))
    assert held_out.indices.max() == 388


def test_parts_that_fail_at_once_each_raise_an_error_of_the_source():
    failed = threading.Semaphore(0)

    def fill(rows, slot):
        failed.release()
        raise KeyError(rows[0])

    parts = hr.IndexedSource({"x": ((), "float32")}, 10, fill).split(0.5)
    feeders = [hr.Feeder(part) for part in parts]
    epochs = [iter(feeder) for feeder in feeders]
    for _ in epochs:
        assert failed.acquire(timeout=30)
    for batches in epochs:
        with pytest.raises(KeyError):
            next(batches)
