"""What the table cannot say about embedding, layer norm and attention."""

import numpy as np
import op_sequences as reference
import pytest
from op_cases import floats
from op_checks import assert_close, build_model, gradients, run

import headrace as hr


def embedded(graph, tokens):
    return graph.embedding(tokens, 10, 3, name="emb")


@pytest.mark.parametrize("token", [10, -1, 2**40])
def test_a_token_outside_the_vocabulary_is_named(device, token):
    tokens = np.array([[1, 9, 0], [4, token, 77]])
    with pytest.raises(hr.OutOfRangeError, match=f"'emb': the token {token} .* from 0 to 9"):
        run(device, embedded, tokens=tokens)


def test_a_bad_token_skips_the_update(device):
    tokens = {"tokens": np.array([1, 10])}
    model = build_model(device, embedded, tokens, weights=np.ones((2, 3), np.float32))
    before = model.parameters()["emb.weight"].numpy()
    with pytest.raises(hr.OutOfRangeError, match="the token 10"):
        hr.Trainer(model, hr.SGD(lr=1), "score").step(tokens, ["score"])["score"].item()
    np.testing.assert_array_equal(model.parameters()["emb.weight"].numpy(), before)


def test_an_embeddings_gradient_is_the_same_on_any_number_of_threads():
    rng = np.random.default_rng(0)
    tokens, weights = {"tokens": rng.zipf(1.5, 9000) % 50}, floats(rng, (9000, 33))
    model = build_model(
        "cpu", lambda g, tokens: g.embedding(tokens, 50, 33, name="emb"), tokens, weights=weights
    )
    in_order = np.zeros((50, 33), np.float32)
    np.add.at(in_order, tokens["tokens"], weights)
    threads = hr.get_num_threads()
    try:
        for count in 1, 2, 5:
            hr.set_num_threads(count)
            np.testing.assert_array_equal(model.gradients(tokens, "score")["emb.weight"], in_order)
    finally:
        hr.set_num_threads(threads)


def test_layer_norm_loses_nothing_to_an_offset(device):
    x = floats(np.random.default_rng(0), (300, 131)) + np.float32(1e5)
    y = run(device, lambda g, x: g.layer_norm(x), x=x)
    wide = x.astype(float)
    assert_close(y, reference.layer_norm(wide), 4, reference.layer_norm_scale(wide))


@pytest.mark.parametrize("width", [0, 1, 37])
def test_layer_norm_takes_a_constant_row_to_zeros(device, width):
    x = np.full((2, width), 0.1, np.float32)
    np.testing.assert_array_equal(run(device, lambda g, x: g.layer_norm(x), x=x), 0 * x)


def test_attention_drops_weights_only_in_training(device):
    def attend(graph, value):
        zeros = np.zeros((1, 4000, 1), np.float32)
        return graph.attention(zeros[:, :1], zeros, value, dropout=0.25)

    value = np.ones((1, 4000, 1), np.float32)
    (kept,) = gradients(device, attend, 4000, value=value)
    (dropped,) = gradients(device, attend, 4000, training=True, value=value)
    np.testing.assert_allclose(kept, 1, 1e-6)
    np.testing.assert_allclose(dropped[dropped != 0], 1 / 0.75, 1e-6)
    assert (dropped == 0).mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("length", [-1, 6])
def test_a_bad_length_in_attention_is_named(device, length):
    def attend(graph, x, lengths):
        return graph.attention(x, x, x, lengths=lengths, name="look")

    with pytest.raises(hr.OutOfRangeError, match=f"'look': the length {length} .* from 0 to 5"):
        run(device, attend, x=np.ones((2, 7, 5, 3), np.float32), lengths=np.array([5, length]))


def rotating(*shapes):
    return lambda g: g.rotary_embedding(*(g.input(f"x{i}", s) for i, s in enumerate(shapes)))


def causal_from(offset):
    return {"causal": True, "causal_offset": offset}


def attending(*shapes, **options):
    return lambda g: g.attention(*(g.input(f"x{i}", s) for i, s in enumerate(shapes)), **options)


@pytest.mark.parametrize(
    ("error", "phrase", "build"),
    [
        (hr.DTypeError, "'indices' must be int64", lambda g: embedded(g, np.zeros(2))),
        (hr.InvalidArgumentError, "num_embeddings must be", lambda g: g.embedding([0], 0, 3)),
        (hr.InvalidArgumentError, "embedding_dim must be", lambda g: g.embedding([0], 3, -1)),
        (hr.SizeOverflowError, "overflows", lambda g: g.embedding([0], 2**40, 2**40)),
        (hr.InvalidArgumentError, "eps must be", lambda g: g.layer_norm([1.0], eps=-1)),
        (hr.ShapeError, "must be fixed", lambda g: g.layer_norm(g.input("x", (2, "n")))),
        (hr.ShapeError, "at least 1 axis", lambda g: g.layer_norm(g.input("x", ()))),
        (hr.ShapeError, "equally many features", attending((2, 3), (5, 4), (5, 4))),
        (hr.ShapeError, "equally many steps", attending((2, 3), (5, 3), (6, 3))),
        (hr.ShapeError, "equally many axes", attending((4, 3), (4, 5, 3), (4, 5, 3))),
        (hr.ShapeError, "broadcast", attending((2, 1, 3), (4, 5, 3), (4, 5, 3))),
        (hr.ShapeError, "without a scale", attending(*[(2, "n")] * 3)),
        (hr.ShapeError, "needs the batch", attending(*[(2, 3)] * 3, lengths=[1, 1])),
        (hr.ShapeError, "each sequence", attending((2, 1, 3), *[(1, 5, 3)] * 2, lengths=[1])),
        (hr.InvalidArgumentError, "scale must be", attending(*[(2, 3)] * 3, scale=np.nan)),
        (hr.ShapeError, "heads that divide", attending((1, 6, 2, 3), *[(1, 4, 2, 3)] * 2)),
        (hr.ShapeError, "broadcast", attending((4, 2, 3), *[(2, 2, 3)] * 2)),
        (hr.ShapeError, "to the scores", attending(*[(2, 3)] * 3, mask=np.ones((2, 2, 2), bool))),
        (hr.DTypeError, "bool or float32", attending(*[(2, 3)] * 3, mask=np.ones((2, 2), int))),
        (hr.InvalidArgumentError, "softcap must be", attending(*[(2, 3)] * 3, softcap=0)),
        (hr.InvalidArgumentError, "needs causal", attending(*[(2, 3)] * 3, causal_offset=1)),
        (hr.ShapeError, "one for each", attending(*[(3, 2, 3)] * 3, **causal_from([1, 2]))),
        (hr.ShapeError, "one number", attending(*[(2, 3)] * 3, **causal_from([1, 2]))),
        (hr.DTypeError, "causal_offset", attending(*[(2, 3)] * 3, **causal_from(np.ones(1, "f")))),
        (hr.ShapeError, "one shape", rotating((5, 4), (5, 2), (1, 2))),
        (hr.ShapeError, "do not broadcast", rotating((1, 4), (5, 2), (5, 2))),
        (hr.ShapeError, "two features for each angle", rotating((5, 5), (5, 3), (5, 3))),
        (hr.InvalidArgumentError, "dropout", attending(*[(2, 3)] * 3, dropout=1.5)),
    ],
)
def test_a_mistake_is_refused_by_name(error, phrase, build):
    with pytest.raises(error, match=phrase):
        build(hr.Graph())
