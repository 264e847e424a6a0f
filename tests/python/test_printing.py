"""Tensors print and index, and models, batches and profiles show as text and as HTML."""

from html.parser import HTMLParser

import numpy as np
import pytest
from python_support import classifier, new_feeder

import headrace as hr


@pytest.mark.parametrize(
    ("array", "values"),
    [
        (np.float32(0.25), "0.2500"),
        (np.float32([1, -20, 0]), "[  1., -20.,   0.]"),
        (np.float64([1.5, -np.nan, -np.inf]), "[1.5000,    nan,   -inf]"),
        (np.float64([1e-6, 1e300]), "[ 1.0000e-06, 1.0000e+300]"),
        (np.int64([-(2**63)]), "[-9223372036854775808]"),
        (np.uint8([[1, 2], [3, 255]]), "[[  1,   2],\n        [  3, 255]]"),
        (np.array([True, False]), "[ True, False]"),
        (np.int32([[[1]], [[2]]]), "[[[1]],\n\n        [[2]]]"),
        (np.zeros((0, 3), np.float32), "[]"),
        (np.arange(1001), "[   0,    1,    2, ...,  998,  999, 1000]"),
    ],
)
def test_a_tensor_prints_its_values(device, array, values):
    tensor = hr.asarray(array).to(device)
    shape = f"shape={array.shape}, " if array.ndim else ""
    facts = f"{shape}dtype={array.dtype}, device='{tensor.device}')"
    assert str(tensor) == repr(tensor)
    assert str(tensor) in (f"Tensor({values}, {facts}", f"Tensor({values},\n       {facts}")


def test_long_rows_wrap_and_large_tensors_show_their_corners():
    lines = str(hr.asarray(np.linspace(1, 2, 1000))).splitlines()
    assert max(map(len, lines)) <= 80
    assert sum(line.count(".") for line in lines) == 1000
    lines = str(hr.asarray(np.arange(10_000).reshape(100, 100))).splitlines()
    assert [line.strip() for line in lines[2:5]] == [
        "[ 200,  201,  202, ...,  297,  298,  299],",
        "...,",
        "[9700, 9701, 9702, ..., 9797, 9798, 9799],",
    ]
    assert str(hr.zeros((6,) * 8, "uint8")).count("0") == 2**8


def random_subscript(rng, extent):
    def bound():
        return rng.choice([None, 2**70, -(2**70), *range(-7, 8)])

    if extent > 0 and rng.random() < 0.3:
        return rng.integers(-extent, extent)
    return slice(bound(), bound(), rng.choice([None, None, 1, 2, 5, -1, -3, 2**70, -(2**70)]))


@pytest.mark.parametrize("dtype", ["float32", "int64", "uint8"])
def test_indexing_agrees_with_numpys(device, dtype):
    rng = np.random.default_rng(0)
    for _ in range(300):
        shape = tuple(rng.integers(0, 7, rng.integers(0, 5)))
        array = rng.integers(0, 256, shape).astype(dtype)
        key = [random_subscript(rng, extent) for extent in shape]
        first, last = sorted(rng.integers(0, len(key) + 1, 2))
        key = key[:first] if rng.random() < 0.3 else [*key[:first], ..., *key[last:]]
        if rng.random() < 0.2:
            key.insert(rng.integers(len(key) + 1), None)
        tensor = hr.asarray(array).to(device)
        picked = tensor[tuple(key)]
        assert picked.device == tensor.device
        np.testing.assert_array_equal(picked.numpy(), array[tuple(key)], str(key), strict=True)


def test_contiguous_elements_are_a_view_that_a_model_can_read(device):
    array = np.arange(70, dtype=np.float32).reshape(10, 7)
    tensor = hr.asarray(array).to(device)
    rows, address = tensor[1:], tensor.data_ptr
    del tensor
    assert rows.data_ptr == address + 7 * 4
    assert [row.tolist() for row in rows] == array[1:].tolist()
    g = hr.Graph()
    x = g.input("x", (9, 7))
    g.output("y", g.softmax(x) + g.dense(x, 7) + g.relu(x))
    model = hr.Model(g, device)
    np.testing.assert_array_equal(model.run({"x": rows})["y"], model.run({"x": rows.clone()})["y"])


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (2, IndexError, "index 2 is out of range for axis 0, whose extent is 2"),
        ((0, -4), IndexError, "index -4 is out of range for axis 1"),
        (2**80, IndexError, "out of range"),
        ((0, 0, 0), IndexError, "indices for 3 axes, of 2"),
        ((..., ...), IndexError, "one ellipsis"),
        (slice(None, None, 0), ValueError, "must not be zero"),
        ((None,) * 7, hr.ShapeError, "axes"),
        *((key, TypeError, "numpy") for key in (True, 1.0, "x", [0], np.array([0]), slice(0.5))),
    ],
)
def test_a_bad_index_is_refused(key, error, message):
    with pytest.raises(error, match=message) as caught:
        hr.zeros((2, 3))[key]
    assert isinstance(caught.value, hr.Error)


def test_a_tensor_without_axes_cannot_be_iterated():
    with pytest.raises(TypeError, match="no axes"):
        list(hr.zeros(()))


def test_a_model_and_a_batch_are_one_line(device):
    model = hr.Model(classifier(), device)
    assert repr(model) == (
        "Model(inputs=[x: float32 (batch, 6), label: int64 (batch,)], outputs=[logits: float32 "
        "(batch, 3), loss: float32 (), accuracy: float32 ()], layers=4, parameters=163, "
        f"device='{model.device}')"
    )
    assert repr(next(iter(new_feeder(device=device)))) == (
        f"Batch(x: float32 (16, 6) on {model.device}, label: int64 (16,) on {model.device})"
    )
    wide = hr.Feeder(hr.ArraySource({f"x{i}": np.zeros(1) for i in range(20)}), 1)
    assert repr(next(iter(wide))).endswith("x7: float32 (1,) on cpu, and 12 more)")
    with pytest.raises(hr.InvalidArgumentError, match="no format 'pdf'"):
        model.summary("pdf")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_a_notebook():
    name = "</td><b title='\"'>&amp;"
    g = hr.Graph()
    g.output(name, g.dense(g.input(name, (name, 2)), 2, name=name))
    model = hr.Model(g)
    batch = next(iter(hr.Feeder(hr.ArraySource({name: np.ones((1, 2))}), 1)))
    for shown in (model, batch, model.profile(batch, repeats=1, title=name)):
        page = Page(shown._repr_html_())
        assert page.tags - {"p"} == {"div", "table", "thead", "tbody", "tr", "th", "td"}
        assert name in page.texts


def test_a_tensor_compares_its_elements_with_a_number_and_is_still_a_key():
    t, twin = (hr.asarray(np.array([1, 2, 3])) for _ in range(2))
    assert (t == 2).tolist() == [False, True, False]
    assert (t[1] == 2, t[1] != 2, 2 in t, 4 in t) == (True, False, True, False)
    assert (t == twin, {t: 0, twin: 1}[twin], [twin, t].index(t)) == (False, 1, 1)
