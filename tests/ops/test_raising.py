"""Layers that are spelled out in small ops run as the fused op, and near misses do not.

Each spelling is written once, for a graph and for numpy in float64.
"""

import math

import numpy as np
import pytest
from op_checks import assert_close, assert_gradients_match, build_model, in_float64

import headrace as hr

LOWEST = float(np.finfo(np.float32).min)
ROOT = math.sqrt(2 / math.pi)


class Numpy:
    """The graph's methods that the spellings use."""

    tanh, sqrt, exp, where, isnan, less = map(
        staticmethod, (np.tanh, np.sqrt, np.exp, np.where, np.isnan, np.less)
    )
    matmul, transpose, mean = map(staticmethod, (np.matmul, np.transpose, np.mean))
    concat, unsqueeze = staticmethod(np.concatenate), staticmethod(np.expand_dims)
    erf = staticmethod(np.vectorize(math.erf))
    dynamic_reshape = staticmethod(np.reshape)

    @staticmethod
    def broadcast_to(x, shape):
        return x * np.ones(shape)

    @staticmethod
    def constant(array):
        return array

    @staticmethod
    def shape(x):
        return np.array(x.shape)

    @staticmethod
    def reshape(x, shape):
        return x.reshape([extent or x.shape[axis] for axis, extent in enumerate(shape)])

    @staticmethod
    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    @staticmethod
    def relu6(x):
        return np.clip(x, 0, 6)

    @staticmethod
    def slice(x, axis, start, stop):
        return np.take(x, range(x.shape[axis])[start:stop], axis)

    @staticmethod
    def softmax(x, axis=-1):
        weights = np.exp(x - x.max(axis, keepdims=True))
        return weights / weights.sum(axis, keepdims=True)


def draw(**shapes):
    rng = np.random.default_rng(0)
    return {name: rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def steps_of(spell, inputs, symbolic=False):
    """The ops of the layers that still have a step of their own."""
    model = build_model("cpu", spell, inputs, symbolic)
    return [layer.op for layer in model.profile(inputs, repeats=1).layers]


def check(device, spell, inputs, symbolic=False, smooth=True):
    def reference(*arrays):
        return spell(Numpy, *arrays)

    rng = np.random.default_rng(1)
    expected = in_float64(reference, inputs.values())
    weights = rng.standard_normal(expected.shape, np.float32)
    model = build_model(device, spell, inputs, symbolic, weights)
    assert_close(model.run(inputs, ["y"])["y"].numpy(), expected, 8, np.abs(expected).max())
    if smooth:
        names = [name for name, x in inputs.items() if x.dtype == np.float32]
        found = model.gradients(inputs, of="score", wrt=names)
        assert_gradients_match(rng, found, reference, inputs, weights, "")


# ---- Activations


def cubic(x):
    return x + 0.044715 * x**3


def one(g, number):
    return g.constant(np.float32([number]))


ACTIVATIONS = {
    "silu": lambda g, x: x / (1 + g.exp(-x)),
    "hardswish": lambda g, x: x * (1 / 6) * g.relu6(x + 3),
    "gelu": lambda g, x: x * (g.erf(x * 0.5**0.5) + 1) / 2,
    "gelu_by_halves": lambda g, x: x * (0.5 + 0.5 * g.erf(x / 2**0.5)),
    "gelu_by_vectors": lambda g, x: x * (one(g, 1) + g.erf(x / one(g, 2**0.5))) * one(g, 0.5),
    "gpt2": lambda g, x: 0.5 * x * (1 + g.tanh(ROOT * cubic(x))),
    "bloom": lambda g, x: x * 0.5 * (1 + g.tanh(ROOT * x * (1 + 0.044715 * x * x))),
    "folded": lambda g, x: 0.5 * x * (1 + g.tanh(x * (ROOT + ROOT * 0.044715 * x * x))),
    "tanh_by_halves": lambda g, x: x * (0.5 * g.tanh(cubic(x) * ROOT) + 0.5),
    "onnx": lambda g, x: x * g.sigmoid(cubic(x) * (2 * ROOT)),
}
NO_ACTIVATIONS = {
    "root": lambda g, x: 0.5 * x * (1 + g.erf(x / 1.414)),
    "half": lambda g, x: 0.6 * x * (1 + g.erf(x / 2**0.5)),
    "quotient": lambda g, x: 0.5 * (1 + g.erf(x / 2**0.5)) / (x + 9),
    "square": lambda g, x: 0.5 * x * (1 + g.tanh(ROOT * (x + 0.044715 * x * x))),
    "axes": lambda g, x: x * (1 + g.erf(x / 2**0.5)) * g.constant(np.float32([[[0.5]]])),
}


@pytest.mark.parametrize("name", [*ACTIVATIONS, *NO_ACTIVATIONS])
def test_an_activation_joins_the_product_before_it(device, name):
    spell = (ACTIVATIONS | NO_ACTIVATIONS)[name]
    check(device, spell, {"x": 2 * draw(x=(5, 37))["x"]})
    steps = steps_of(lambda g, x: spell(g, g.dense(x, 9)), draw(x=(5, 37)))
    assert (steps == ["dense"]) == (name in ACTIVATIONS)


def test_a_product_can_be_the_argument_of_an_activation(device):
    check(device, lambda g, a, b: ACTIVATIONS["gpt2"](g, a * b * 2), draw(a=(3, 20), b=(20,)))


def test_the_tanh_form_of_gelu_saturates(device):
    x = np.float32([-1e12, -1e4, -30, 0, 30, 1e4, 1e12])
    model = build_model(device, ACTIVATIONS["gpt2"], {"x": x}, weights=np.ones_like(x))
    assert model.run({"x": x})["y"].numpy().tolist() == np.maximum(x, 0).tolist()
    slope = model.gradients({"x": x}, of="score", wrt=["x"])["x"].numpy()
    assert slope.tolist() == [0, 0, 0, 0.5, 1, 1, 1]


# ---- Norms


def row_mean(g, x, axis=-1):
    return g.mean(x, axis, keepdims=True)


def standardized(g, x, axis=-1, eps=1e-3):
    centered = x - row_mean(g, x, axis)
    return centered / g.sqrt(row_mean(g, centered**2, axis) + eps)


NORMS = {
    "layer": lambda g, x, w, b: standardized(g, x) * w + b,
    "layer_by_reciprocal": lambda g, x, w, b: (
        b + w * ((x - row_mean(g, x)) * (1 / g.sqrt(0.5 + row_mean(g, (x - row_mean(g, x)) ** 2))))
    ),
    "instance": lambda g, x, w, b: standardized(g, x, 1) * w + b,
    "rms": lambda g, x, w, _: x / g.sqrt(row_mean(g, x * x) + 0.25) * w,
    "llama": lambda g, x, w, _: w * (x * (1 / g.sqrt(row_mean(g, x**2) + 1e-6))),
}
NO_NORMS = {
    "batch": lambda g, x, w, b: standardized(g, x, 0) * w + b,
    "two_axes": lambda g, x, w, b: standardized(g, x, (1, 2)) * w + b,
    "negative_eps": lambda g, x, w, b: standardized(g, x, eps=-1e-3) * w + b,
    "eps_outside": lambda g, x, w, _: x / (g.sqrt(row_mean(g, x * x)) + 0.25) * w,
    "other_squares": lambda g, x, w, _: x / g.sqrt(row_mean(g, (x * w) ** 2) + 0.25),
    "dropped_axis": lambda g, x, w, _: x / g.sqrt(g.mean(x * x, -1) + 0.25) * w,
    "weight_of_rows": lambda g, x, w, _: standardized(g, x) * g.unsqueeze(w, 1),
    "bias_of_rows": lambda g, x, w, b: standardized(g, x) * w + g.unsqueeze(b, 1),
}


@pytest.mark.parametrize("name", [*NORMS, *NO_NORMS])
def test_a_norm_is_one_step(device, name):
    spell, inputs = (NORMS | NO_NORMS)[name], draw(x=(19, 19, 19), w=(19,), b=(19,))
    check(device, spell, inputs)
    assert (len(steps_of(spell, inputs)) == 1) == (name in NORMS)


@pytest.mark.parametrize("size", [1e-25, 1e25])
def test_rms_norm_takes_numbers_whose_squares_no_float_holds(size):
    inputs = {"x": draw(x=(3, 70))["x"] * np.float32(size)}
    model = build_model("cpu", lambda g, x: g.rms_norm(x, eps=0), inputs)
    x = inputs["x"].astype(float)
    assert_close(model.run(inputs)["y"].numpy(), x / np.sqrt(np.mean(x * x, 1, keepdims=True)), 4)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("name", ["instance", "channel", "group", "other_shape"])
def test_a_norm_of_images_is_one_step_in_their_own_layout(device, name, symbolic):
    def by_channel(g, values):
        return g.reshape(values, (6, 1, 1))

    def spell(g, x, w, b):
        x = g.conv2d(x, 6, 1, bias=False, name="identity")
        if name in {"instance", "channel"}:
            y = standardized(g, x, 1 if name == "channel" else (2, 3))
        else:
            y = g.instance_norm(g.reshape(x, (0, 3, -1)), eps=1e-3, affine=True, name="inner")
            y = g.dynamic_reshape(y, g.shape(x) if name == "group" else [2, 6, 7, 5])
        return y * by_channel(g, w) + by_channel(g, b)

    inputs, inner = draw(x=(2, 6, 5, 7), w=(6,), b=(6,)), draw(weight=(3,), bias=(3,))
    g = hr.Graph()
    x = g.input("x", ("batch", 6, "height", "width") if symbolic else (2, 6, 5, 7))
    g.output("y", spell(g, x, g.input("w", (6,)), g.input("b", (6,))))
    model = hr.Model(g, device=device)
    weights = {"identity.weight": np.eye(6, dtype=np.float32)[..., None, None]}
    model.load_parameters(weights | {f"inner.{k}": v for k, v in inner.items()}, strict=False)

    x, w, b = (array.astype(float) for array in inputs.values())
    if name in {"instance", "channel"}:
        y = standardized(Numpy, x, 1 if name == "channel" else (2, 3))
    else:
        y = standardized(Numpy, x.reshape(2, 3, -1)) * inner["weight"][:, None]
        y = (y + inner["bias"][:, None]).reshape(x.shape if name == "group" else (2, 6, 7, 5))
    expected = y * by_channel(Numpy, w) + by_channel(Numpy, b)
    assert_close(model.run(inputs)["y"].numpy(), expected, 8, np.abs(expected).max())
    if device == "cpu":
        steps = {layer.op for layer in model.profile(inputs, repeats=1).layers}
        assert bool(steps & {"mean", "instance_norm"}) == (name == "other_shape")


# ---- Rotary embedding


def rotated(g, x, cos, sin, cut=4, axis=-1):
    return x * cos + g.concat([-g.slice(x, axis, cut, None), g.slice(x, axis, 0, cut)], axis) * sin


@pytest.mark.parametrize(("cut", "axis"), [(4, -1), (3, -1), (4, 2)])
def test_rotary_embedding_moves_no_halves(device, cut, axis):
    def spell(g, x, cos, sin):
        return rotated(g, g.transpose(x, (0, 2, 1, 3)), cos, sin, cut, axis)

    inputs = draw(x=(2, 8, 3, 8), cos=(8, 8), sin=(2, 1, 8, 8))
    check(device, spell, inputs)
    assert ("concat" not in steps_of(spell, inputs)) == ((cut, axis) == (4, -1))


@pytest.mark.parametrize(
    ("x", "angles"),
    [((70,), (70,)), ((700, 70), (70,)), ((1, 5, 64), (3, 1, 64)), ((0, 4), (4,))],
)
def test_the_rotary_kernel_takes_any_rows_and_a_transposed_table(device, x, angles):
    def spell(g, x, cos, sin):
        backwards = g.transpose(sin, tuple(reversed(range(len(angles)))))
        return rotated(g, x, cos, backwards, angles[-1] // 2)

    inputs = draw(x=x, cos=angles, sin=angles[::-1])
    expected = in_float64(lambda *arrays: spell(Numpy, *arrays), inputs.values())
    assert_close(build_model(device, spell, inputs).run(inputs)["y"].numpy(), expected, 2, 8)


# ---- Attention

HEADS = {"q": (2, 6, 5, 8), "k": (2, 6, 7, 8), "v": (2, 6, 7, 4), "mask": (2, 1, 5, 7)}
SHARED = HEADS | {"k": (2, 3, 7, 8), "v": (2, 3, 7, 4)}
MERGED = HEADS | {"q": (12, 5, 8), "k": (12, 7, 8), "v": (12, 7, 4)}


def turned(g, x):
    rank = len(x.shape)
    return g.transpose(x, (*range(rank - 2), rank - 1, rank - 2))


def turned_as_a_stack(g, x):
    """As PyTorch's exporter does."""
    batch, heads, steps, features = (g.slice(g.shape(x), 0, i, i + 1) for i in range(4))
    stack = g.dynamic_reshape(x, g.concat([batch * heads, steps, features], 0))
    return g.dynamic_reshape(turned(g, stack), g.concat([batch, heads, features, steps], 0))


def repeated(g, x, axis=2):
    shape = [*x.shape[:axis], 2, *x.shape[axis:]]
    return g.reshape(g.broadcast_to(g.unsqueeze(x, axis), shape), (2, 6, *x.shape[2:]))


def scores(g, q, k):
    return g.matmul(q, turned(g, k))


def weighted(g, scores, v):
    return g.matmul(g.softmax(scores), v)


def guarded(g, scores, v):
    weights = g.softmax(scores)
    return g.matmul(g.where(g.isnan(weights), 0.0, weights), v)


def hidden(g, mask):
    return g.less(mask, -0.5)


def with_heads_apart(g, q, k, v, mask):
    apart = g.reshape(scores(g, q * 0.3, k), (2, 6, 5, 7)) + mask
    return weighted(g, g.reshape(apart, (12, 5, 7)), v)


ATTENTIONS = {
    "plain": lambda g, q, k, v, _: weighted(g, scores(g, q, k), v),
    "bert": lambda g, q, k, v, m: weighted(g, scores(g, q, k) / 8**0.5 + m, v),
    "scaled_query": lambda g, q, k, v, m: weighted(g, m + scores(g, -0.3 * q, k), v),
    "scaled_key": lambda g, q, k, v, _: weighted(g, scores(g, q, k / one(g, 3)), v),
    "computed_scale": lambda g, q, k, v, _: weighted(
        g, g.matmul(q, turned(g, k) * g.sqrt(one(g, 0.1))), v
    ),
    "pytorch": lambda g, q, k, v, m: guarded(
        g, g.matmul(q * 0.6, turned_as_a_stack(g, k) * 0.6) + m, v
    ),
    "two_masks": lambda g, q, k, v, m: weighted(g, scores(g, q, k) + m + g.tanh(m), v),
    "filled": lambda g, q, k, v, m: weighted(g, g.where(hidden(g, m), -np.inf, scores(g, q, k)), v),
    "kept": lambda g, q, k, v, m: weighted(g, g.where(g.less(m, 1), scores(g, q, k), -1e9), v),
    "gpt2": lambda g, q, k, v, m: weighted(
        g, g.where(hidden(g, m), LOWEST, scores(g, q, k) * 0.4) + m, v
    ),
    "gemma": lambda g, q, k, v, m: weighted(g, g.tanh(scores(g, q, k) * 0.5 / 3) * 3 + m, v),
}
NO_ATTENTIONS = {
    "over_queries": lambda g, q, k, v, _: g.matmul(g.softmax(scores(g, q, k), 2), v),
    "scaled_mask": lambda g, q, k, v, m: weighted(g, (scores(g, q, k) + m) * 0.5, v),
    "multiplied_mask": lambda g, q, k, v, m: weighted(g, scores(g, q, k) * (m * 0.2), v),
    "mild_fill": lambda g, q, k, v, m: weighted(g, g.where(hidden(g, m), -3, scores(g, q, k)), v),
    "reciprocal": lambda g, q, k, v, _: weighted(g, 1 / (scores(g, q, k) + 40), v),
    "negative_cap": lambda g, q, k, v, _: weighted(g, g.tanh(scores(g, q, k)) * -2, v),
    "thresholded": lambda g, q, k, v, m: g.matmul(
        g.where(hidden(g, m), 0.0, g.softmax(scores(g, q, k))), v
    ),
}


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("name", [*ATTENTIONS, *NO_ATTENTIONS])
def test_attention_needs_no_softmax(device, name, symbolic):
    spell, inputs = (ATTENTIONS | NO_ATTENTIONS)[name], draw(**HEADS)
    check(device, spell, inputs, symbolic)
    assert ("softmax" not in steps_of(spell, inputs, symbolic)) == (name in ATTENTIONS)


@pytest.mark.parametrize(
    "shapes",
    [
        MERGED | {"mask": (5, 7)},
        {"q": (5, 8), "k": (7, 8), "v": (7, 4), "mask": (7,)},
        HEADS | {"k": (7, 8), "v": (6, 7, 4)},
        {"q": (5, 8), "k": (7, 8), "v": (7, 4), "mask": (2, 3, 1, 7)},
        HEADS | {"q": (1, 6, 1, 8), "k": (1, 6, 7, 8)},
    ],
    ids=["merged", "one_head", "fewer_axes", "deeper_mask", "larger_mask"],
)
@pytest.mark.parametrize("symbolic", [False, True])
def test_attention_broadcasts_as_it_was_spelled(device, shapes, symbolic):
    check(device, ATTENTIONS["bert"], draw(**shapes), symbolic)
    assert "softmax" not in steps_of(ATTENTIONS["bert"], draw(**shapes), symbolic)


def test_a_named_extent_that_turns_out_to_be_1_still_broadcasts_with_the_mask(device):
    g = hr.Graph()
    q, k, v, mask = (g.input(name, (f"{name}0", f"{name}1", f"{name}2")) for name in HEADS)
    g.output("y", ATTENTIONS["bert"](g, q, k, v, mask))
    inputs = draw(q=(1, 1, 8), k=(1, 1, 8), v=(1, 7, 4), mask=(3, 5, 7))
    expected = in_float64(lambda *arrays: ATTENTIONS["bert"](Numpy, *arrays), inputs.values())
    assert_close(hr.Model(g, device=device).run(inputs)["y"].numpy(), expected, 8, 1)


def test_merged_heads_may_be_taken_apart_for_the_mask(device):
    check(device, with_heads_apart, draw(**MERGED))
    assert "softmax" not in steps_of(with_heads_apart, draw(**MERGED))


@pytest.mark.parametrize("axis", [2, 1], ids=["each_head", "all_heads"])
def test_repeated_heads_are_shared(device, axis):
    def spell(g, q, k, v, mask):
        return ATTENTIONS["pytorch"](g, q, repeated(g, k, axis), repeated(g, v, axis), mask)

    check(device, spell, draw(**SHARED))
    copies = {"broadcast_to", "reshape"} & set(steps_of(spell, draw(**SHARED)))
    assert bool(copies) == (axis == 1)


@pytest.mark.parametrize("swapped", [False, True])
def test_heads_are_shared_when_a_cache_hides_the_number_of_steps(device, swapped):
    """With `swapped`, the reshapes around the key's transpose also mix its elements."""

    def spell(g, q, past, new, mask):
        cache = g.concat([past, new], 2)
        steps = g.slice(g.shape(cache), 0, 2, 3)
        outer, features = (g.constant(np.array(extents)) for extents in ([2, 6], [8]))
        twice = g.broadcast_to(g.unsqueeze(cache, 2), [2, 1, 1])
        k = g.dynamic_reshape(twice, g.concat([outer, steps, features], 0))
        if not swapped:
            return weighted(g, g.matmul(q, turned_as_a_stack(g, k)) + mask, k)
        stack = g.dynamic_reshape(k, g.concat([g.constant(np.array([12])), features, steps], 0))
        columns = g.dynamic_reshape(turned(g, stack), g.concat([outer, features, steps], 0))
        return weighted(g, g.matmul(q, columns) + mask, k)

    g = hr.Graph()
    shapes = {"q": (2, 6, 5, 8), "past": (2, 3, "past", 8), "new": (2, 3, 5, 8), "mask": ("all",)}
    g.output("y", spell(g, *(g.input(name, shape) for name, shape in shapes.items())))
    inputs = draw(**shapes | {"past": (2, 3, 2, 8), "mask": (7,)})
    expected = in_float64(lambda *arrays: spell(Numpy, *arrays), inputs.values())
    assert_close(hr.Model(g, device=device).run(inputs)["y"].numpy(), expected, 8, 4)
    steps = {layer.op for layer in hr.Model(g).profile(inputs, repeats=1).layers}
    assert (steps == {"concat", "matmul"}) != swapped


@pytest.mark.parametrize("name", ["added_lowest", "added_infinity", "kept", "gpt2"])
def test_a_row_that_is_all_masked_gives_what_was_spelled(device, name):
    """A finite mask swallows the scores and so averages the values, and the guard gives zeros."""
    inputs = draw(**HEADS)
    inputs["q"] *= 30
    inputs["mask"][:, :, 2] = {"added_lowest": LOWEST, "added_infinity": -np.inf, "kept": 2}.get(
        name, -1
    )
    spell = ATTENTIONS.get(name, ATTENTIONS["pytorch"])
    y = build_model(device, spell, inputs).run(inputs)["y"].numpy()
    assert_close(y[:, :, 2], inputs["v"].mean(2, float) * (name != "added_infinity"), 4, 1)


def test_no_gradient_reaches_scores_that_were_all_replaced(device):
    inputs = draw(**HEADS)
    inputs["mask"][:, :, 2] = 2
    check(device, ATTENTIONS["kept"], inputs)


def test_raised_attention_drops_the_weights_that_were_spelled(device):
    def spell(g, q, k, v, _):
        weights = g.dropout(g.softmax(scores(g, q, k)), 0.4)
        return g.matmul(weights, v) - g.sum(g.unsqueeze(weights, -1) * g.unsqueeze(v, 2), 3)

    inputs = draw(**HEADS)
    model = build_model(device, spell, inputs, weights=np.ones((2, 6, 5, 4), np.float32))
    found = model.gradients(inputs, of="score", wrt=["q", "v"], training=True)
    assert max(np.abs(gradient.numpy()).max() for gradient in found.values()) < 1e-4
    alone = build_model(
        "cpu", lambda g, q, k, v, _: g.matmul(g.dropout(g.softmax(scores(g, q, k))), v), inputs
    )
    rows = alone.profile(inputs, backward=True, repeats=1).layers
    assert not {"softmax", "dropout"} & {row.op for row in rows}


def test_a_softmax_between_two_layers_is_no_attention():
    def spell(g, x):
        return g.dense(g.softmax(g.dense(x, 9, bias=False)), 4, bias=False)

    assert steps_of(spell, draw(x=(2, 5, 8))) == ["dense", "softmax", "dense"]


# ---- Repeats


@pytest.mark.parametrize(("other", "steps"), [(0.0, 1), (-0.0, 2), (1.0, 2)])
def test_the_arithmetic_of_a_mask_is_done_once(device, other, steps):
    def spell(g, x, mask):
        for fill in (0.0, other):
            x = g.softmax(x + g.where(hidden(g, mask), one(g, -2), one(g, fill)))
        return x

    inputs = draw(x=(3, 5, 7), mask=(5, 7))
    check(device, spell, inputs)
    rows = build_model("cpu", spell, inputs).profile(inputs, repeats=1).layers
    assert sum(row.op in {"less", "where"} for row in rows) == steps
