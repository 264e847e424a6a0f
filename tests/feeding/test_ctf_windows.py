"""CTF files that are read a window at a time."""

import itertools

import numpy as np
import pytest
from feeding_tools import assert_same_batches, epoch, flat, ids_of, run_program

import headrace as hr

LENGTHS = np.random.default_rng(0).integers(1, 12, 400).tolist()
STREAMS = {"id": hr.Stream(400, sparse=True, indices=True), "x": hr.Stream(1)}
SMALL = {"chunk_bytes": 300, "window_bytes": 2000}
PLANS = [{}, {"max_tokens": 40}, {"bucket_batches": 12}, {"world_size": 3, "rank": 2}]


@pytest.fixture
def path(tmp_path):
    text = "".join(
        f"{row} |id {row}:1 " + "".join(f"|x {row + step}\n" for step in range(length))
        for row, length in enumerate(LENGTHS)
    )
    (tmp_path / "sequences.ctf").write_text(text)
    return tmp_path / "sequences.ctf"


def same_as_arrays():
    x = [np.arange(row, row + n, dtype=np.float32)[:, None] for row, n in enumerate(LENGTHS)]
    return hr.ArraySource({"id": list(np.arange(400)[:, None]), "x": x})


@pytest.mark.parametrize("plan", PLANS)
def test_a_file_gives_the_batches_of_the_same_arrays(device, path, plan):
    for shuffle, options in ((False, SMALL), (True, {"chunk_bytes": 300})):
        feeder = hr.Feeder(
            hr.CtfSource(path, STREAMS, **options), 8, shuffle, device=device, **plan
        )
        expected = hr.Feeder(same_as_arrays(), 8, shuffle, **plan)
        assert_same_batches(epoch(feeder) + epoch(feeder), epoch(expected) + epoch(expected))


@pytest.mark.parametrize("plan", PLANS[:3])
def test_windowed_shuffling_gives_exact_epochs_and_shards(path, plan):
    source, seen = hr.CtfSource(path, STREAMS, **SMALL), []
    for rank in range(2):
        feeder = hr.Feeder(source, 8, True, rank=rank, world_size=2, pad_shards=False, **plan)
        count, batches = len(feeder), epoch(feeder)
        assert count == len(batches)
        for batch in batches:
            np.testing.assert_array_equal(batch["x"][:, 0], batch["id"])
            seen += batch["id"].ravel().tolist()
    assert sorted(seen) == list(range(400))


def test_windows_are_drawn_from_all_over_the_file_and_anew_each_epoch(path):
    feeder = hr.Feeder(hr.CtfSource(path, STREAMS, **SMALL), 8, True)
    first, second = (flat(ids_of(feeder)) for _ in range(2))
    assert np.ptp(first[:30]) > 100
    assert np.mean(np.diff(first) == 1) < 0.1
    assert set(first[:30]) != set(second[:30])


@pytest.mark.parametrize("plan", PLANS)
def test_resuming_within_a_window(path, plan):
    def make(**options):
        return hr.Feeder(hr.CtfSource(path, STREAMS, **options), 8, True, **plan)

    feeder, restored = make(**SMALL), make(**SMALL)
    batches = iter(feeder)
    ids_of(itertools.islice(batches, 9))
    restored.load_state_dict(feeder.state_dict())
    assert_same_batches(epoch(restored), epoch(batches))
    with pytest.raises(hr.InvalidArgumentError, match="other rows"):
        make(chunk_bytes=300, window_bytes=4000).load_state_dict(feeder.state_dict())


def test_lanes_and_conversions(device, tmp_path):
    path = tmp_path / "stream.ctf"
    path.write_text("".join(f"|x {row % 3}:{row}\n" for row in range(900)))
    dense = np.eye(3, dtype=np.float32)[np.arange(900) % 3] * np.arange(900)[:, None]
    options = {"batch_size": 20, "chunk_length": 7, "convert": {"x": hr.Conversion("int32", 2, 1)}}
    source = hr.CtfSource(path, {"x": hr.Stream(3, sparse=True)}, 100, 300)
    expected = epoch(hr.Feeder(hr.ArraySource({"x": dense}), **options))
    assert_same_batches(epoch(hr.Feeder(source, device=device, **options)), expected)


def test_a_late_error_comes_after_the_batches_before_it(tmp_path):
    path = tmp_path / "late.ctf"
    path.write_text("|id 1\n" * 1000 + "|id oops\n")
    batches = iter(hr.Feeder(hr.CtfSource(path, {"id": hr.Stream(1)}, 60, 600), 10))
    assert len(ids_of(itertools.islice(batches, 100))) == 100
    with pytest.raises(hr.FormatError, match="line 1001, column 5, stream 'id'"):
        next(batches)


def test_a_file_that_changes_is_an_error(path):
    source = hr.CtfSource(path, STREAMS, **SMALL)
    size = path.stat().st_size
    path.write_text("\n" * size)
    with pytest.raises(hr.FormatError, match="has changed"):
        list(hr.Feeder(source))
    path.write_text("")
    with pytest.raises(hr.FileError, match="has shrunk"):
        list(hr.Feeder(source))


def test_memory_does_not_grow_with_the_file(tmp_path):
    program = """
        hr.set_num_threads(2)
        source = hr.CtfSource(sys.argv[1], {"x": hr.Stream(100)}, 2**16, 2**19)
        rows = sum(batch["x"].shape[0] for batch in hr.Feeder(source, shuffle=True))
        print(rows, open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    path, peaks_kb = tmp_path / "large.ctf", []
    for rows in (20_000, 200_000):  # The larger is 80 MB as floats.
        path.write_text(("|x" + " 1" * 100 + "\n") * rows)
        read, peak_kb = map(int, run_program(program, path).split())
        assert read == rows
        peaks_kb.append(peak_kb)
    assert peaks_kb[1] - peaks_kb[0] < 8000
