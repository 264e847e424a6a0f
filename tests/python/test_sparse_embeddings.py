"""Updates that touch only the rows of a table that a batch used."""

import numpy as np
import pytest
from python_support import weights

import headrace as hr

ROWS, WIDTH = 23, 5
OPTIMIZERS = [
    hr.SGD(0.1, weight_decay=0.1),
    hr.SGD(0.1, momentum=0.9, nesterov=True),
    hr.Adam(0.1),
    hr.AdamW(0.1, weight_decay=0.1),
]


def lookups(sparse=True, rows=ROWS, second=None):
    """`second` uses the table once more."""
    g = hr.Graph()
    tokens = g.input("tokens", ("batch", "steps"), "int64")
    vectors = g.embedding(tokens, rows, WIDTH, sparse=sparse, name="table")
    loss = g.sum(g.tanh(g.dense(vectors, 2, name="head"))) * g.input("scale", ())
    g.output("loss", loss + g.sum(g.tanh(second(g, tokens, vectors))) if second else loss)
    return g


def batch(*tokens, scale=1.0):
    return {"tokens": np.array(tokens, np.int64).reshape(1, -1), "scale": np.float32(scale)}


def table(model):
    return model.parameters()["table.weight"].numpy().copy()


def moved_by(trainer, inputs):
    before = table(trainer.model)
    trainer.step(inputs)
    return set(np.flatnonzero((table(trainer.model) != before).any(axis=1)))


def again(sparse):
    return lambda g, tokens, _: g.embedding(
        tokens + 1, ROWS, WIDTH, sparse=sparse, name="table", reuse=True
    )


def tied(g, _, vectors):
    return g.linear(vectors, g.parameter("table.weight"))


def taken(g, tokens, _):
    return g.take(g.parameter("table.weight"), -1 - tokens)


@pytest.mark.parametrize("optimizer", OPTIMIZERS, ids=repr)
@pytest.mark.parametrize("repeats", [1, 20])  # Fewer tokens than rows, and more.
def test_only_the_rows_of_the_batch_move(device, optimizer, repeats):
    trainer = hr.Trainer(hr.Model(lookups(), device), optimizer)
    assert moved_by(trainer, batch(*[3, 22, 3, 0] * repeats)) == {0, 3, 22}
    assert moved_by(trainer, batch(*[5, 3] * repeats)) == {3, 5}
    assert moved_by(trainer, batch()) == set()


@pytest.mark.parametrize(
    ("second", "moved"),
    [(again(True), {7, 8}), (again(False), {1, 2, 7, 8}), (tied, set(range(ROWS)))],
    ids=["twice", "once dense", "tied"],
)
def test_a_table_is_sparse_if_all_its_uses_are(device, second, moved):
    trainer = hr.Trainer(hr.Model(lookups(second=second), device), hr.Adam(0.1))
    trainer.step(batch(1))
    assert moved_by(trainer, batch(7)) == moved


@pytest.mark.parametrize("second", [None, again(False), tied, taken])
@pytest.mark.parametrize("count", [9, 200])
@pytest.mark.parametrize("clip", [None, 0.5])
def test_plain_sgd_follows_the_dense_gradient(device, second, count, clip):
    model = hr.Model(lookups(False, second=second), device)
    inputs = batch(*np.random.default_rng(0).integers(4, 12, count))
    gradients = {name: value.numpy() for name, value in model.gradients(inputs).items()}
    norm = np.sqrt(sum(np.square(value, dtype=float).sum() for value in gradients.values()))
    expected = table(model) - 0.125 * (clip / norm if clip else 1) * gradients["table.weight"]
    hr.Trainer(model, hr.SGD(0.125), clip_grad_norm=clip).step(inputs)
    exact = device == "cpu" and not clip
    np.testing.assert_allclose(table(model), expected, rtol=0, atol=0 if exact else 1e-5)


@pytest.mark.parametrize(
    ("sparse", "second", "optimizer"),
    [(False, None, hr.SGD(0.1)), (False, taken, hr.SGD(0.1)), (True, None, hr.Adam())],
)
def test_a_step_takes_no_memory_by_the_vocabulary(device, sparse, second, optimizer):
    rows = 100_000
    model = hr.Model(lookups(sparse, rows, second), device)
    trainer = hr.Trainer(model, optimizer, clip_grad_norm=1)

    def held():
        stats = hr.memory_stats(device)
        return stats.bytes_in_use + stats.bytes_cached

    hr.empty_cache(device)
    before = held()
    trainer.step(batch(*range(64)))
    assert held() - before < rows * WIDTH * 4 / 10


def test_a_branch_that_is_not_taken_moves_no_row(device):
    g = hr.Graph()
    tokens, scale = g.input("tokens", (1, 2), "int64"), g.input("scale", ())
    looked_up = g.sum(g.embedding(tokens, ROWS, WIDTH, sparse=True, name="table"))
    g.output("loss", g.cond(scale > 0, looked_up, g.sum(g.parameter("other", 3))))
    trainer = hr.Trainer(hr.Model(g, device), hr.Adam(0.1))
    assert moved_by(trainer, batch(1, 2)) == {1, 2}
    assert moved_by(trainer, batch(1, 2, scale=-1)) == set()
    assert moved_by(trainer, batch(2, 4)) == {2, 4}


def test_a_loop_adds_up_the_rows_of_all_its_steps(device):
    g = hr.Graph()
    tokens = g.input("tokens", (1, "steps"), "int64")
    step, total = g.begin_loop(g.take(g.shape(tokens), 1), [np.zeros(1, "f4")])
    vector = g.embedding(g.take(tokens, step, 1), ROWS, WIDTH, sparse=True, name="table")
    (loss,) = g.end_loop(step, [total + g.sum(vector)])
    g.output("loss", loss)
    model = hr.Model(g, device)
    tokens = [4, 9, 4] * 30
    expected = table(model) - np.bincount(tokens, minlength=ROWS).astype("f4")[:, None]
    hr.Trainer(model, hr.SGD(1)).step(batch(*tokens))
    np.testing.assert_array_equal(table(model), expected)


def test_a_bad_token_or_a_nan_changes_nothing(device):
    model = hr.Model(lookups(), device)
    trainer = hr.Trainer(model, hr.Adam(0.1))
    before = weights(model)
    for token in -1, ROWS, 1 << 62:
        with pytest.raises(hr.OutOfRangeError, match=f"the token {token}"):
            trainer.step(batch(2, token), ["loss"])["loss"].numpy()
    trainer.on_non_finite = "skip"
    trainer.step(batch(2, 3, scale=np.nan))
    assert weights(model) == before


def test_a_sum_of_repeated_rows_that_overflows_is_found(device):
    g = hr.Graph()
    vectors = g.embedding(g.input("tokens", (1, 2), "int64"), ROWS, 1, sparse=True, name="table")
    g.output("loss", g.sum(vectors * g.input("scale", ())))
    model = hr.Model(g, device)
    model.load_parameters({"table.weight": np.zeros((ROWS, 1), "f4")})
    trainer = hr.Trainer(model, hr.SGD(1e-38))
    with pytest.raises(hr.NonFiniteError, match="the gradient of 'table.weight'"):
        trainer.step(batch(5, 5, scale=3e38), ["loss"])["loss"].numpy()
    assert moved_by(trainer, batch(5, 6, scale=3e38)) == {5, 6}


def test_gradients_are_given_dense(device):
    sparse, dense = (hr.Model(lookups(flag), device).gradients(batch(1, 5, 1)) for flag in (1, 0))
    assert sparse["table.weight"].shape == (ROWS, WIDTH)
    np.testing.assert_array_equal(sparse["table.weight"].numpy(), dense["table.weight"].numpy())


def test_a_checkpoint_resumes_exactly_and_its_model_stays_sparse(device, tmp_path):
    path = tmp_path / "checkpoint.safetensors"
    first = hr.Trainer(hr.Model(lookups(), device), hr.Adam(0.1))
    first.step(batch(1, 2))
    first.save(path)
    second = hr.Trainer(hr.load(path, device), hr.Adam(0.1))
    second.load(path)
    assert [moved_by(trainer, batch(2, 3)) for trainer in (first, second)] == [{2, 3}] * 2
    assert weights(first.model) == weights(second.model)


def test_an_export_computes_the_same():
    model = hr.Model(lookups())
    exported = hr.load(model.to_bytes("onnx"))
    assert exported.run(batch(1, 2))["loss"].item() == pytest.approx(
        model.run(batch(1, 2))["loss"].item()
    )


def test_a_profile_counts_the_sparse_gradient():
    profile = hr.Model(lookups(rows=100_000)).profile(batch(1, 2), backward=True, repeats=1)
    assert profile.memory_bytes < 10_000
    assert profile.layers[0].backward_ms > 0
