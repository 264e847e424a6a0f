"""Drawing rows by their weights. tests/peers compares the distributions with PyTorch's."""

import numpy as np
import pytest
from feeding_tools import flat, ids_of, numbered, numbered_sequences

import headrace as hr

WEIGHTS = np.arange(30) % 3  # A third of the rows have none.
BOTH_WAYS = [{"num_samples": 47}, {"num_samples": 17, "replacement": False}]


def drawn(**options):
    return hr.Feeder(numbered(30), 4, weights=WEIGHTS, **options)


def test_the_draws_are_those_that_csharp_and_c_get(device):
    """DerivedSourceCases.cs and derived_sources_test.c expect the same rows."""
    training, held = numbered(10).split(0.3, seed=5)
    assert held.indices.tolist() == [6, 8, 9]
    feeder = hr.Feeder(training, seed=7, device=device, weights=range(7), num_samples=8)
    assert ids_of(feeder) == [[7, 4, 5, 2, 4, 7, 4, 7]]
    feeder = hr.Feeder(training, seed=7, weights=range(7), num_samples=4, replacement=False)
    assert ids_of(feeder) == [[5, 7, 2, 4]]


@pytest.mark.parametrize("options", BOTH_WAYS)
def test_the_seed_and_the_epoch_decide_the_draws(options):
    feeder = drawn(seed=1, **options)
    first, second = ids_of(feeder), ids_of(feeder)
    assert first == ids_of(drawn(seed=1, shuffle=True, **options)) != second
    assert first != ids_of(drawn(seed=2, **options))
    assert (len(first), len(flat(first))) == (len(feeder), options["num_samples"])
    assert WEIGHTS[flat(first + second)].min() > 0
    assert (len(set(flat(first))) == len(flat(first))) == ("replacement" in options)


@pytest.mark.parametrize("options", BOTH_WAYS)
@pytest.mark.parametrize("pad", [False, True])
def test_ranks_share_out_the_draws_of_one_process(options, pad):
    whole = flat(ids_of(drawn(**options)))
    padded = whole + whole[: -len(whole) % 3 if pad else 0]
    for rank in range(3):
        feeder = drawn(rank=rank, world_size=3, pad_shards=pad, **options)
        assert flat(ids_of(feeder)) == padded[rank::3]


@pytest.mark.parametrize("options", BOTH_WAYS)
def test_a_checkpoint_resumes_to_the_same_bits(device, options, tmp_path):
    def start(seed):
        g = hr.Graph()
        g.output("loss", g.mean(g.sigmoid(g.embedding(g.input("id", ("batch",), "int64"), 30, 3))))
        trainer = hr.Trainer(hr.Model(g, device=device), hr.Adam(lr=0.1))
        return trainer, drawn(seed=seed, device=device, **options)

    trainer, feeder = start(seed=3)
    trainer.fit(feeder)
    batches = iter(feeder)
    trainer.step(next(batches))
    trainer.save(tmp_path / "run.safetensors", feeder)
    for batch in batches:
        trainer.step(batch)
    trainer.fit(feeder)

    resumed, feeder = start(seed=0)
    resumed.load(tmp_path / "run.safetensors", feeder)
    resumed.fit(feeder, epochs=2)
    for name, tensor in trainer.model.parameters().items():
        assert resumed.model.parameters()[name].numpy().tobytes() == tensor.numpy().tobytes()


@pytest.mark.parametrize(
    "other",
    [
        {"weights": WEIGHTS[::-1], "num_samples": 9},
        {"weights": WEIGHTS, "num_samples": 10},
        {"weights": WEIGHTS, "num_samples": 9, "replacement": False},
        {"shuffle": True},
    ],
)
def test_a_state_is_refused_by_a_feeder_that_draws_otherwise(other):
    with pytest.raises(hr.InvalidArgumentError, match="weights"):
        hr.Feeder(numbered(30), 4, **other).load_state_dict(drawn(num_samples=9).state_dict())


def test_states_saved_by_version_0_4_still_load():
    sequences = hr.Feeder(numbered_sequences([3, 1, 4, 1, 5, 9, 2, 6]), 3, True, bucket_batches=2)
    for feeder, fingerprint, rest in [
        (hr.Feeder(numbered(10), 4, True), 5713347487147062745, [[3, 7, 6, 5], [1, 8]]),
        (sequences, 183244796553316488, [[1, 3, 0], [6, 5]]),
    ]:
        feeder.load_state_dict({"seed": 7, "epoch": 0, "batches": 1, "fingerprint": fingerprint})
        assert ids_of(feeder) == rest


def test_the_draws_can_be_bucketed_by_length():
    source, options = numbered_sequences(np.arange(30) + 1), {"weights": WEIGHTS, "num_samples": 80}
    batches = ids_of(hr.Feeder(source, 4, bucket_batches=20, **options))
    assert flat(sorted(batches)) == sorted(flat(ids_of(hr.Feeder(source, 4, **options))))
    assert batches != sorted(batches)


@pytest.mark.parametrize("replacement", [False, True])
@pytest.mark.parametrize("weight", [5e-324, 1.7e308])
def test_weights_of_any_size_work_and_are_copied(weight, replacement):
    weights = np.array([0, weight, 0, weight, 0])
    feeder = hr.Feeder(numbered(5), weights=weights, num_samples=2, replacement=replacement)
    weights[:] = 1
    assert {ids_of(feeder)[0][0] for _ in range(30)} == {1, 3}


def test_a_ctf_file_is_drawn_from_only_if_it_is_held_whole(tmp_path):
    (tmp_path / "ids.ctf").write_text("".join(f"|id {row}\n" for row in range(30)))
    whole = hr.CtfSource(tmp_path / "ids.ctf", {"id": hr.Stream(1)}, 32)
    assert ids_of(hr.Feeder(whole, 4, weights=WEIGHTS)) == ids_of(drawn())
    with pytest.raises(hr.InvalidArgumentError, match="larger than window_bytes"):
        hr.Feeder(hr.CtfSource(tmp_path / "ids.ctf", {"id": hr.Stream(1)}, 32, 64), weights=WEIGHTS)
    with pytest.raises(hr.InvalidArgumentError, match="weights does not apply"):
        hr.Feeder(hr.IterableSource([]), weights=[1])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"weights": [1, 2]}, hr.ShapeError, "2 weights, but the source has 3 rows"),
        ({"weights": [[1, 2, 3]]}, hr.ShapeError, "one number for each row"),
        ({"weights": ["1", "2", "3"]}, hr.DTypeError, "must be numbers"),
        ({"weights": [1, -2, 3]}, hr.InvalidArgumentError, "row 1 is -2"),
        ({"weights": [1, 2, np.nan]}, hr.InvalidArgumentError, "row 2 is"),
        ({"weights": [np.inf, 2, 3]}, hr.InvalidArgumentError, "row 0 is"),
        ({"weights": [0, 0, 0]}, hr.InvalidArgumentError, "no row has a weight"),
        ({"weights": []}, hr.InvalidArgumentError, "no row has a weight"),
        ({"weights": [0, 1, 1], "replacement": False}, hr.InvalidArgumentError, "from the 2 whose"),
        ({"weights": [1, 1, 1], "num_samples": 0}, hr.InvalidArgumentError, "must be positive"),
        ({"weights": [1, 1, 1], "num_samples": 2**62}, hr.InvalidArgumentError, "from 1 to"),
        ({"weights": [1, 1, 1], "chunk_length": 1}, hr.InvalidArgumentError, "cannot go with"),
        ({"num_samples": 3}, hr.InvalidArgumentError, "num_samples needs weights"),
    ],
)
def test_weights_that_make_no_sense_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        hr.Feeder(numbered(3), 1, **options)
