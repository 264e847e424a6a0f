"""Attention where tiles, blocks and views matter: long sequences, a cache, and heads in place."""

import subprocess
import sys

import numpy as np
import pytest
from op_cases import floats
from op_checks import build_model, gradients, run

import headrace as hr

LOWEST = np.finfo(np.float32).min


def spelled_out(query, key, value, dy, bias=0.0, seen=True, softcap=None, kept=1.0):
    """The result, and the gradients of the three operands and of the scores, in float64."""
    sharing, scale = query.shape[1] // key.shape[1], query.shape[-1] ** -0.5
    query = query.astype(float) * scale
    key, value = (np.nan_to_num(x).astype(float).repeat(sharing, 1) for x in (key, value))
    ratio = np.tanh(query @ key.mT / softcap) if softcap else 0
    scores = np.where(seen, (ratio * softcap if softcap else query @ key.mT) + bias, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True, initial=LOWEST))
    weights /= np.maximum(weights.sum(-1, keepdims=True), 1)
    slopes = dy @ value.mT * kept
    dscores = weights * (slopes - (weights * slopes).sum(-1, keepdims=True))
    dproducts = dscores * (1 - ratio**2)

    def shared(x):
        return x.reshape(len(x), -1, sharing, *x.shape[2:]).sum(2)

    dkey, dvalue = shared(dproducts.mT @ query), shared((weights * kept).mT @ dy)
    return (weights * kept) @ value, dproducts @ key * scale, dkey, dvalue, dscores


def assert_all_close(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=4e-6 * np.abs(theirs).max())


def operands(queries, steps, features=32, batch=2, heads=4, key_heads=2):
    rng = np.random.default_rng(queries * steps)
    query, dy = (floats(rng, (batch, heads, queries, features)) for _ in range(2))
    key, value = (floats(rng, (batch, key_heads, steps, features)) for _ in range(2))
    return {"query": query, "key": key, "value": value}, dy


def check(device, inputs, dy, expected, **options):
    def attend(graph, *values):
        return graph.attention(**dict(zip(inputs, values, strict=True)), **options)

    found = [run(device, attend, **inputs), *gradients(device, attend, dy, **inputs)]
    assert_all_close(found, expected[: len(found)])


@pytest.mark.parametrize("queries", [1, 2, 4, 5, 66])
@pytest.mark.parametrize("offsets", [(290, 7), (-1, 2**63 - 1), (-(2**63), 256)])
def test_queries_stand_at_their_offset_in_a_cache(device, queries, offsets):
    inputs, dy = operands(queries, 300)
    lengths, step = np.array([297, 260]), np.arange(300)
    inputs["key"][0, :, 297:] = inputs["value"][1, :, 260:] = np.nan
    last = np.arange(queries)[:, None] + np.reshape(offsets, (2, 1, 1, 1)).astype(float)
    mask = np.random.default_rng(0).random((2, 1, 1, 300)) < 0.8
    seen = (step <= last) & (step < lengths.reshape(2, 1, 1, 1)) & mask
    expected = spelled_out(*inputs.values(), dy, seen=seen, softcap=3)
    inputs |= {"lengths": lengths, "mask": mask, "causal_offset": np.array(offsets)}
    check(device, inputs, dy, expected, causal=True, softcap=3)


@pytest.mark.parametrize("causal", [False, True])
def test_a_long_head_is_shared_out_with_the_gradient_of_its_mask(device, causal):
    inputs, dy = operands(200, 1600, features=5, batch=1, heads=1, key_heads=1)
    bias = floats(np.random.default_rng(0), (1, 1, 200, 1600))
    seen = np.tri(200, 1600, 1400, bool) if causal else True
    expected = spelled_out(*inputs.values(), dy, bias, seen)
    options = {"causal": True, "causal_offset": 1400} if causal else {}
    check(device, inputs | {"mask": bias}, dy, expected, **options)


@pytest.mark.parametrize("steps", [30, 520])
def test_queries_come_in_several_blocks_on_a_gpu_too(device, steps):
    inputs, dy = operands(530, steps, features=3, batch=1, heads=2, key_heads=1)
    expected = spelled_out(*inputs.values(), dy, seen=np.tri(530, steps, dtype=bool))
    check(device, inputs, dy, expected, causal=True)


def test_very_wide_heads_outgrow_a_threads_scratch(device):
    inputs, dy = operands(5, 3, features=4096, batch=1, heads=1, key_heads=1)
    check(device, inputs, dy, spelled_out(*inputs.values(), dy))


@pytest.mark.parametrize("queries", [2, 70])
def test_the_lowest_float_is_a_bias_and_does_not_blind_a_query(device, queries):
    inputs, dy = operands(queries, 130, batch=1, heads=1, key_heads=1)
    bias = np.zeros((1, 1, queries, 130), np.float32)
    bias[..., 0, :] = bias[..., 1, :100] = LOWEST
    expected = spelled_out(*inputs.values(), dy, bias)
    np.testing.assert_allclose(expected[0][0, 0, 0], inputs["value"][0, 0].mean(0), atol=1e-6)
    check(device, inputs | {"mask": bias}, dy, expected)


@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_scores_that_are_not_finite_are_not_taken_for_a_mask(device, queries, bad):
    ones = np.ones((queries, 16), np.float32)
    y = run(device, lambda g, *x: g.attention(*x), query=ones * bad, key=ones, value=ones)
    assert np.isnan(y).all()


def test_both_passes_drop_the_same_weights(device):
    """The values are an identity matrix, so the result shows the weights that were kept."""
    inputs, dy = operands(70, 80, features=80, batch=1, heads=2, key_heads=2)
    inputs["value"][:] = np.eye(80)

    def step(where):
        model = build_model(where, lambda g, *x: g.attention(*x, dropout=0.25), inputs, weights=dy)
        found = model.gradients(inputs, "score", list(inputs), training=True)
        return [found[name].numpy() for name in inputs]

    dy_before, dy[:] = dy.copy(), np.eye(70, 80)
    kept = step(device)[2].mT[..., :70, :] != 0
    assert kept.mean() == pytest.approx(0.75, abs=0.02)
    np.testing.assert_array_equal(kept, step("cpu")[2].mT[..., :70, :] != 0)
    dy[:] = dy_before
    assert_all_close(step(device), spelled_out(*inputs.values(), dy, kept=kept / 0.75)[1:4])


def test_views_that_the_kernel_cannot_follow_are_copied(device):
    inputs, dy = operands(9, 9, features=9, key_heads=4)
    bias = floats(np.random.default_rng(0), (9, 9))

    def attend(graph, query, key, value, mask):
        key, value = graph.transpose(key, (0, 1, 3, 2)), graph.slice(value, 2, step=-1)
        return graph.attention(query, key, value, mask=graph.transpose(mask, (1, 0)))

    query, key, value = inputs.values()
    expected = spelled_out(query, key.mT, value[:, :, ::-1], dy, bias.T)
    assert_all_close([run(device, attend, **inputs, mask=bias)], expected[:1])


def test_splitting_and_merging_heads_copies_nothing_in_either_pass():
    g = hr.Graph()
    x = g.input("x", (2, 70, 24))
    parts = [g.dense(x, 24, name=name) for name in ("query", "key", "value")]
    heads = (g.transpose(g.reshape(part, (0, 0, 3, 8)), (0, 2, 1, 3)) for part in parts)
    y = g.flatten(g.transpose(g.attention(*heads, name="attention"), (0, 2, 1, 3)), 2)
    g.output("loss", g.sum(g.dense(y, 24, name="out"), name="sum"))
    profile = hr.Model(g).profile({"x": np.ones((2, 70, 24), np.float32)}, True, repeats=1)
    layers = {layer.name: layer for layer in profile.layers}
    assert set(layers) == {"query", "key", "value", "attention", "out", "sum"}
    result, normalizers = 2 * 70 * 24 * 4, 2 * 3 * 70 * 2 * 4
    assert layers["attention"].memory_bytes == 4 * result + normalizers


MEMORY = """
import numpy as np, headrace as hr
x = np.ones((1, 2, 8192, 64), np.float32)
g, names = hr.Graph(), ["query", "key", "value"]
g.output("loss", g.mean(g.attention(*(g.input(name, x.shape) for name in names), causal=True)))
found = hr.Model(g).gradients(dict.fromkeys(names, x), "loss", names)
stats = hr.memory_stats("cpu")
print(stats.bytes_in_use + stats.bytes_cached)
"""


def test_long_attention_takes_little_memory_with_its_gradients():
    """In a new process, whose cache holds nothing else. The scores alone would be 537 MB."""
    done = subprocess.run([sys.executable, "-c", MEMORY], capture_output=True, check=True)
    gradient_bytes = 3 * 2 * 8192 * 64 * 4
    assert gradient_bytes <= int(done.stdout) < 100e6
