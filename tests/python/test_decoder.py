"""Decoders against the same model run on the whole sequence, and the work that a token takes."""

import itertools
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as hr

WORDS, HEADS, FEATURES = 11, 2, 4
WIDTH = HEADS * FEATURES
SWAP = (0, 2, 1, 3)


def extent(g, x, axis):
    return g.take(g.shape(x), axis)


def by_op(g, query, key, value, mask):
    return g.attention(query, key, value, mask=mask)


def spelled_out(g, query, key, value, mask):
    scores = query @ g.transpose(key, (0, 1, 3, 2))
    return g.softmax(g.where(mask, scores, -1e9)) @ value


def appended(g, past, new):
    """What attention reads, and what the next run is given."""
    return (g.concat([past, new], axis=2),) * 2


def network(device, layers=2, attend=by_op, cache=appended, positions=False, window=None):
    """Without `positions`, they come from the cache's shape, as in most exports."""
    g = hr.Graph()
    tokens = g.input("input_ids", ("batch", "new"), "int64")
    padding = g.input("attention_mask", ("batch", "total"), "int64")
    total, new = extent(g, padding, 1), extent(g, tokens, 1)
    rows = g.arange(new) + (total - new)
    places = g.input("position_ids", ("batch", "new"), "int64") if positions else rows
    x = g.embedding(tokens, WORDS, WIDTH) + g.embedding(places, 300, WIDTH)
    for layer in range(layers):
        joint = g.reshape(g.dense(g.layer_norm(x), 3 * WIDTH), (0, 0, 3 * HEADS, FEATURES))
        query, *halves = g.split(g.transpose(joint, SWAP), parts=3, axis=1)
        for index, half in enumerate(("key", "value")):
            past = g.input(f"past_key_values.{layer}.{half}", ("batch", HEADS, "past", FEATURES))
            halves[index], present = cache(g, past, halves[index])
            g.output(f"present.{layer}.{half}", present)
        held = extent(g, halves[0], 2)
        ago = g.unsqueeze(rows, 1) - (g.arange(held) + (total - held))
        real = g.dynamic_slice(g.reshape(padding, (0, 1, 1, -1)), 3, total - held, total) > 0
        mask = g.bitwise_and(g.bitwise_and(ago >= 0, ago < (window or 1000)), real)
        x = x + g.dense(g.flatten(g.transpose(attend(g, query, *halves, mask), SWAP), 2), WIDTH)
    g.output("logits", g.dense(x, WORDS))
    return hr.Model(g, device)


def text(batch, length, seed=0):
    return np.random.default_rng(seed).integers(WORDS, size=(batch, length))


def whole(model, tokens):
    """The logits from one run with an empty cache."""
    empty = np.zeros((len(tokens), HEADS, 0, FEATURES), np.float32)
    inputs = {info.name: empty for info in model.inputs()}
    inputs |= {"input_ids": tokens, "attention_mask": np.ones_like(tokens)}
    inputs["position_ids"] = np.zeros_like(tokens) + np.arange(tokens.shape[1])
    return model.run(inputs, ["logits"])["logits"].numpy()


def decode(decoder, tokens, sizes=()):
    """The logits from runs of `sizes` tokens, and then of one at a time."""
    ends = itertools.accumulate(itertools.chain(sizes, itertools.repeat(1)))
    pieces = np.split(tokens, list(itertools.takewhile(lambda end: end < tokens.shape[1], ends)), 1)
    return np.concatenate([decoder.run({"input_ids": p})["logits"].numpy() for p in pieces], 1)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def traced(path, work):
    """The spans of the host, as (category, name, detail)."""
    with hr.Tracer(path):
        work()
    events = json.loads(path.read_bytes())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    spans = [e for e in events if e["ph"] == "X" and names[e["tid"]].startswith("thread")]
    return [(e["cat"], e["name"], e.get("args", {}).get("step", "")) for e in spans]


def bound_primitives(spans):
    return sum(int(detail.split()[0]) for category, _, detail in spans if category == "plan")


# ---- Results


@pytest.mark.parametrize("positions", [False, True])
@pytest.mark.parametrize("attend", [by_op, spelled_out])
def test_pieces_give_the_logits_of_the_whole(attend, positions, device):
    model = network(device, attend=attend, positions=positions)
    decoder = hr.Decoder(model)
    # The first passes a doubling one token at a time, and the second jumps past two.
    for batch, length, sizes in (2, 67, (5, 1, 1, 1, 54)), (1, 150, (1, 1, 3, 142)), (3, 4, ()):
        tokens = text(batch, length)
        assert_close(decode(decoder, tokens, sizes), whole(model, tokens))
        assert decoder.length == length
        decoder.reset()
        assert (decoder.length, decoder.state()) == (0, {})


def test_a_row_that_is_padded_on_the_left_runs_as_it_does_alone(device):
    model, tokens = network(device, positions=True), text(2, 9)
    decoder = hr.Decoder(model)
    decoder.run({"input_ids": tokens[:, :5], "attention_mask": [[1] * 5, [0, 0, 0, 1, 1]]})
    logits = decode(decoder, tokens[:, 5:])
    assert_close(logits[0], whole(model, tokens[:1])[0, 5:])
    assert_close(logits[1], whole(model, tokens[1:, 3:])[0, 2:])


def sliding(g, past, new):
    seen = g.concat([past, new], axis=2)
    return seen, g.slice(seen, 2, -3)


def read_twice(g, past, new):
    return g.concat([past * 1.0, new], axis=2), g.concat([past, new], axis=2)


def behind_a_branch(g, past, new):
    """The compiler needs the shapes to take it."""
    return (g.cond(extent(g, past, 2) > 0, g.concat([past, new], axis=2), new),) * 2


def behind_a_branch_on_data(g, past, new):
    seen = g.concat([past, new], axis=2)
    return (g.cond(g.sum(new) < 1e9, seen, -seen),) * 2


@pytest.mark.parametrize("cache", [sliding, read_twice, behind_a_branch, behind_a_branch_on_data])
def test_a_cache_that_cannot_grow_in_place_is_carried(cache, device):
    model, tokens = network(device, cache=cache, window=4), text(2, 9)
    decoder = hr.Decoder(model)
    assert_close(decode(decoder, tokens, [2]), whole(model, tokens))
    assert decoder.length == 9


def test_a_size_that_is_computed_in_floats_follows_the_length(device):
    g = hr.Graph()
    seen = g.concat([g.input("past", (1, "past")), g.input("x", (1, "new"))], axis=1)
    root = g.cast(g.sqrt(g.cast(extent(g, seen, 1), "float32") + 0.5), "int64")
    g.output("present", seen)
    g.output("y", g.arange(root))
    decoder = hr.Decoder(hr.Model(g, device))
    sizes = [decoder.run({"x": np.ones((1, 1), "f")})["y"].shape[0] for _ in range(10)]
    assert sizes == [1, 1, 1, 2, 2, 2, 2, 2, 3, 3]


def test_a_residual_may_match_its_product_in_one_run_and_broadcast_in_the_next(device):
    g = hr.Graph()
    x = g.input("x", (1, "new", 4))
    g.output("present", seen := g.concat([g.input("past", (1, "past", 4)), x], axis=1))
    g.output("y", seen @ g.parameter("twice", value=2 * np.eye(4)) + x)
    decoder = hr.Decoder(hr.Model(g, device))
    steps = np.arange(16, dtype="f").reshape(1, 4, 4)
    for _ in range(2):
        for start, stop in (0, 2), (2, 3), (3, 4):
            new = steps[:, start:stop]
            assert_close(decoder.run({"x": new})["y"].numpy(), 2 * steps[:, :stop] + new)
        decoder.reset()


def test_fixed_states_and_states_that_pass_through_are_carried_beside_a_cache(device):
    g = hr.Graph()
    x, h = g.input("x", ("batch", "new")), g.input("h0", ("batch", 1))
    scale = g.input("scale0", ("batch", 1))
    g.output("h", total := h + scale * g.sum(x, axis=1, keepdims=True))
    g.output("scale", scale)
    g.output("seen", g.concat([g.input("seen0", ("steps", "batch")), g.transpose(x)]))
    g.output("y", total)
    decoder = hr.Decoder(hr.Model(g, device), {"h0": "h", "scale0": "scale", "seen0": "seen"})
    first = decoder.run({"x": np.float32([[1, 2], [3, 4]]), "scale0": np.float32([[1], [10]])})
    assert list(first) == ["y"]
    if device == "cpu":
        first["y"].numpy()[:] = -1  # It shares no memory with the state.
    assert decoder.run({"x": np.float32([[5], [6]])})["y"].numpy().tolist() == [[8], [130]]
    assert decoder.state()["seen0"].numpy().tolist() == [[1, 3], [2, 4], [5, 6]]


def test_a_state_can_be_cut_reordered_and_given_back(device):
    model, tokens = network(device, positions=True), text(2, 8)
    decoder = hr.Decoder(model)
    decode(decoder, np.concatenate([tokens[:, :5], text(2, 3, seed=1)], 1), [6])
    state = {name: cache.numpy()[[1, 1, 0], :, :5] for name, cache in decoder.state().items()}
    decoder.run({"input_ids": tokens[[1, 1, 0], 5:6]} | state)
    assert decoder.length == 6
    assert_close(decode(decoder, tokens[[1, 1, 0], 6:]), whole(model, tokens)[[1, 1, 0], 6:])


@pytest.mark.parametrize("length", [3, 64])
def test_a_cache_among_the_outputs_is_a_copy(length, device):
    decoder = hr.Decoder(network(device), outputs=["present.0.key"])
    (key,) = decoder.run({"input_ids": text(1, length)}).values()
    before = key.numpy().copy()
    np.testing.assert_array_equal(before, decoder.state()["past_key_values.0.key"].numpy())
    if device == "cpu":
        key.numpy()[:] = 0
    (longer,) = decoder.run({"input_ids": text(1, 1)}).values()
    np.testing.assert_array_equal(longer.numpy()[:, :, :length], before)


def test_new_weights_reach_the_next_token(device):
    model = network(device)
    decoder = hr.Decoder(model)
    decode(decoder, text(1, 4))
    model.load_parameters({name: np.zeros(p.shape) for name, p in model.parameters().items()})
    assert not decode(decoder, text(1, 1)).any()


def test_threads_take_turns():
    decoder = hr.Decoder(network("cpu"))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: decoder.run({"input_ids": [[1]]}), range(200)))
    assert_close(
        decode(decoder, np.array([[1]])), whole(decoder.model, np.ones((1, 201), int))[:, -1:]
    )


# ---- Work


def test_a_token_binds_only_what_sees_the_length(device, tmp_path):
    decoder = hr.Decoder(network(device))

    def bound(tokens):
        return bound_primitives(traced(tmp_path / "trace", lambda: decode(decoder, tokens, [9])))

    everything = bound(text(1, 9))
    for _ in range(3):
        bound(text(1, 1))
    (each,) = {bound(text(1, 1)) for _ in range(5)}
    assert 0 < each < everything

    # More work that does not see the length adds nothing, even after another prompt.
    decoder.reset()
    bound(text(1, 5))
    assert bound(text(1, 1)) == each


def test_layers_that_do_not_see_the_length_are_bound_once(device, tmp_path):
    def bound(depth):
        g = hr.Graph()
        x = g.input("x", (1, "new", 4))
        for _ in range(depth):
            x = g.dense(x, 4, activation="tanh")
        g.output("present", seen := g.concat([g.input("past", (1, "past", 4)), x], axis=1))
        g.output("y", g.dense(g.sum(seen, axis=1), 4))
        decoder, token = hr.Decoder(hr.Model(g, device)), {"x": np.ones((1, 1, 4), "f")}
        runs = [traced(tmp_path / "trace", lambda: decoder.run(token)) for _ in range(6)]
        return [bound_primitives(spans) for spans in runs]

    assert bound(20)[0] > 20
    assert bound(20)[2:] == bound(1)[2:] == [2] * 4  # The concat and the sum.


def test_the_cache_is_copied_only_when_it_doubles(device, tmp_path):
    decoder = hr.Decoder(network(device, layers=1))
    spans = traced(tmp_path / "trace", lambda: decode(decoder, text(1, 131), [62, 1, 1, 1, 62]))
    assert Counter(name for _, name, _ in spans)["copy cache"] == 2 * 2  # Past 64, and past 128.


def test_a_token_takes_no_memory_the_size_of_the_cache(device):
    """A copy for attention or for the next token would need some."""
    g = hr.Graph()
    x = g.input("x", (1, 2, "new", 256))
    key = g.concat([g.input("past", (1, 2, "past", 256)), x], axis=2)
    g.output("present", key)
    g.output("y", g.attention(g.slice(x, 2, -1), key, key))
    decoder = hr.Decoder(hr.Model(g, device))
    decoder.run({"x": np.ones((1, 2, 600, 256), "f")})
    hr.synchronize(device)
    hr.empty_cache(device)
    before = hr.memory_stats(device).bytes_in_use
    for _ in range(4):
        decoder.run({"x": np.ones((1, 2, 1, 256), "f")})["y"].wait()
    after = hr.memory_stats(device)
    assert after.bytes_in_use + after.bytes_cached - before < 2 * 600 * 256 * 4 // 4


# ---- Errors

TOKEN = {"input_ids": [[1], [2]]}
REFUSED = [
    ({}, hr.UnknownNameError, "'input_ids' is missing"),
    ({"input_ids": [[1], [WORDS]]}, hr.OutOfRangeError, "out of range"),
    ({"input_ids": [[1]]}, hr.ShapeError, "'batch' is both"),
    ({"input_ids": [1, 2]}, hr.ShapeError, "'input_ids' has shape"),
    ({"input_ids": 1}, hr.ShapeError, "'input_ids' has shape"),
    ({"input_ids": np.ones((2, 1), "f")}, hr.DTypeError, "'input_ids' is float32"),
    ({"input_ids": np.ones((2, 300), int)}, hr.OutOfRangeError, "out of range"),
    (TOKEN | {"attention_mask": np.ones((2, 0), int)}, hr.ShapeError, "1 new tokens"),
    (TOKEN | {"attention_mask": np.ones((2, 2), int)}, hr.ShapeError, "broadcast"),
    (TOKEN | {"attention_mask": np.ones(5, int)}, hr.ShapeError, "'attention_mask' has shape"),
    (TOKEN | {"past_key_values.0.key": np.ones(3, "f")}, hr.ShapeError, "the graph takes"),
    (
        TOKEN | {"past_key_values.0.key": np.ones((2, HEADS, 1, FEATURES), "f")},
        hr.ShapeError,
        "'past' is both",
    ),
]


@pytest.mark.parametrize(("inputs", "error", "message"), REFUSED)
def test_a_refused_run_changes_nothing(inputs, error, message, device):
    model, tokens = network(device, positions=True), text(2, 7)
    decoder = hr.Decoder(model)
    decode(decoder, tokens[:, :4])
    with pytest.raises(error, match=message):
        decoder.run(inputs)
    assert decoder.length == 4
    assert_close(decode(decoder, tokens[:, 4:]), whole(model, tokens)[:, 4:])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, hr.UnknownNameError, "say what to carry"),
        ({"carry": {}}, hr.InvalidArgumentError, "at least one"),
        ({"carry": {"h": "y"}}, hr.UnknownNameError, "no input 'h'"),
        ({"carry": {"x": "count"}}, hr.DTypeError, "cannot carry"),
        ({"carry": {"x": "y"}}, hr.InvalidArgumentError, "no input for new tokens"),
        ({"carry": {"x": "y"}, "outputs": ["z"]}, hr.UnknownNameError, "no output 'z'"),
        ({"carry": ["x"]}, hr.ArgumentTypeError, "carry"),
    ],
)
def test_bad_options_are_refused(options, error, message):
    g = hr.Graph()
    x = g.input("x", (2,))
    g.output("y", -x)
    g.output("count", g.cast(x, "int64"))
    with pytest.raises(error, match=message):
        hr.Decoder(hr.Model(g), **options)
