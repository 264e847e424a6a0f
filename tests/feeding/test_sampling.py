"""Which rows make up which batch, and resuming."""

import json

import numpy as np
import pytest
from feeding_tools import epoch, flat, ids_of, numbered, numbered_sequences, run_program

import headrace as hr

LENGTHS = np.random.default_rng(0).integers(0, 30, 203).tolist()
PLANS = [
    {},
    {"max_tokens": 100},
    {"bucket_batches": 4},
    {"bucket_batches": 3, "max_tokens": 70},
]


def test_the_last_batch_is_short_or_dropped(device):
    for drop_last, sizes in ((False, [16, 16, 10]), (True, [16, 16])):
        feeder = hr.Feeder(numbered(42), 16, drop_last=drop_last, device=device)
        batches = ids_of(feeder)
        assert [len(batch) for batch in batches] == sizes
        assert flat(batches) == list(range(sum(sizes)))
        assert len(feeder) == len(sizes)


@pytest.mark.parametrize("rows", [0, 1, 2, 255, 256, 257, 5000])
def test_a_shuffled_epoch_has_each_row_once(rows):
    assert sorted(flat(ids_of(hr.Feeder(numbered(rows), shuffle=True)))) == list(range(rows))


def test_order_depends_on_the_seed_and_the_epoch_alone(device):
    feeder = hr.Feeder(numbered(100), 7, True, seed=3)
    first, second = flat(ids_of(feeder)), flat(ids_of(feeder))
    other = hr.Feeder(numbered(100), 32, True, seed=3, device=device, prefetch=5)
    next(iter(other))
    assert flat(ids_of(other)) == second != first
    other.set_epoch(0)
    assert flat(ids_of(other)) == first
    assert flat(ids_of(hr.Feeder(numbered(100), 7, True, seed=4))) not in (first, second)


def test_129_rows_on_two_ranks():
    def shards(pad):
        options = {"world_size": 2, "pad_shards": pad}
        return [ids_of(hr.Feeder(numbered(129), 64, rank=rank, **options)) for rank in range(2)]

    even, odd = list(range(0, 128, 2)), list(range(1, 128, 2))
    assert shards(True) == [[even, [128]], [odd, [0]]]
    assert shards(False) == [[even, [128]], [odd]]


@pytest.mark.parametrize("plan", PLANS)
@pytest.mark.parametrize(("rows", "world"), [(203, 1), (203, 3), (2, 5)])
def test_shards_cover_the_epoch(plan, rows, world):
    source = numbered_sequences(LENGTHS[:rows])
    for pad in (False, True):
        options = {"world_size": world, "pad_shards": pad, **plan}
        feeders = [hr.Feeder(source, 8, True, rank=rank, **options) for rank in range(world)]
        counts = [len(feeder) for feeder in feeders]
        shards = [ids_of(feeder) for feeder in feeders]
        assert counts == [len(shard) for shard in shards]
        seen = flat(flat(shards))
        assert sorted(set(seen) if pad else seen) == list(range(rows))
        assert max(counts) - min(counts) <= (0 if pad else 1)


@pytest.mark.parametrize("plan", PLANS)
def test_batches_of_sequences_hold_their_own_rows_within_the_budget(device, plan):
    for batch in epoch(hr.Feeder(numbered_sequences(LENGTHS), 8, True, device=device, **plan)):
        lengths = np.array(LENGTHS)[batch["id"]]
        valid = np.arange(lengths.max()) < lengths[:, None]
        np.testing.assert_array_equal(batch["x"], valid * (batch["id"][:, None] + 1))
        np.testing.assert_array_equal(batch["x_lengths"], lengths)
        assert len(lengths) <= 8
        assert batch["x"].size <= plan.get("max_tokens", np.inf)


def test_a_sequence_longer_than_the_budget_comes_alone(device):
    source = numbered_sequences([2, 3, 50, 5, 5, 1])
    assert ids_of(hr.Feeder(source, max_tokens=10, device=device)) == [[0, 1], [2], [3, 4], [5]]
    assert ids_of(hr.Feeder(source, max_tokens=10, drop_last=True)) == [[0, 1], [2], [3, 4]]


def test_bucketing_sorts_each_run_and_shuffles_its_batches():
    source = numbered_sequences([5, 1, 9, 2, 8, 3, 7])
    assert ids_of(hr.Feeder(source, 2, bucket_batches=2)) == [[1, 3], [0, 2], [5, 6], [4]]
    assert ids_of(hr.Feeder(source, 2, bucket_batches=2, drop_last=True))[-1] == [5, 4]
    feeder = hr.Feeder(numbered_sequences(LENGTHS), 8, True, bucket_batches=100)
    batches = epoch(feeder)
    assert sum(batch["x"].size for batch in batches) < 1.1 * sum(LENGTHS)
    widths = [batch["x"].shape[1] for batch in batches]
    assert widths != sorted(widths)


@pytest.mark.parametrize("world", [1, 2])
def test_chunks_continue_their_lanes(device, world):
    lanes = np.arange(103 // (3 * world) * 3 * world).reshape(world, 3, -1)
    for rank in range(world):
        options = {"chunk_length": 5, "rank": rank, "world_size": world, "device": device}
        chunks = [batch["id"] for batch in epoch(hr.Feeder(numbered(103), 3, **options))]
        assert {chunk.shape for chunk in chunks[:-1]} == {(3, 5)}
        np.testing.assert_array_equal(np.concatenate(chunks, axis=1), lanes[rank])
        assert len(hr.Feeder(numbered(103), 3, drop_last=True, **options)) == len(chunks) - 1


@pytest.mark.parametrize("plan", PLANS)
def test_state_counts_delivered_batches_and_resumes(device, plan):
    source = numbered_sequences(LENGTHS)
    reference = hr.Feeder(source, 8, True, seed=9, **plan)
    epochs = [ids_of(reference) for _ in range(3)]
    feeder = hr.Feeder(source, 8, True, seed=9, device=device, prefetch=4, **plan)
    ids_of(feeder)
    assert (feeder.state_dict()["epoch"], feeder.state_dict()["batches"]) == (1, 0)
    batches = iter(feeder)
    for _ in range(5):
        next(batches)
    restored = hr.Feeder(source, 8, True, device=device, **plan)
    restored.load_state_dict(feeder.state_dict())
    assert restored.state_dict() == feeder.state_dict()
    restored.set_epoch(1)  # As a training loop does.
    assert [ids_of(restored), ids_of(restored)] == [epochs[1][5:], epochs[2]]


def test_state_resumes_in_a_new_process():
    feeder = hr.Feeder(numbered(50), 8, True, seed=2**63 + 1)
    batches = iter(feeder)
    next(batches)
    program = """
        import json
        feeder = hr.Feeder(hr.ArraySource({"id": np.arange(50)}), 8, True)
        feeder.load_state_dict(json.loads(sys.argv[1]))
        print([batch["id"].numpy().tolist() for batch in feeder])
    """
    assert json.loads(run_program(program, json.dumps(feeder.state_dict()))) == ids_of(batches)


def test_a_foreign_or_impossible_state_is_refused_and_changes_nothing():
    feeder = hr.Feeder(numbered(50), 8)
    before = feeder.state_dict()
    for state in (
        hr.Feeder(numbered(51), 8).state_dict(),
        hr.Feeder(numbered(50), 9).state_dict(),
        hr.Feeder(numbered(50), 8, shuffle=True).state_dict(),
        {**before, "batches": 8},
        {**before, "batches": -1},
        {**before, "epoch": -1},
    ):
        with pytest.raises(hr.InvalidArgumentError, match="state"):
            feeder.load_state_dict(state)
    assert feeder.state_dict() == before


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"prefetch": 0}, "prefetch must be from 1 to 1024"),
        ({"rank": 2, "world_size": 2}, "rank must be from 0 to 1"),
        ({"max_tokens": 5}, "need a stream of sequences"),
        ({"chunk_length": 2, "batch_size": 2, "shuffle": True}, "cannot go with shuffle"),
        ({"chunk_length": 2, "batch_size": 11}, "11 lanes"),
    ],
)
def test_bad_options_are_refused(options, phrase):
    with pytest.raises(hr.InvalidArgumentError, match=phrase):
        hr.Feeder(numbered(10), **options)
