"""Values compare element by element, and still work as keys and in lists."""

import operator

import numpy as np
import pytest

import headrace as hr

ORDERINGS = [operator.lt, operator.le, operator.gt, operator.ge]
pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("compare", [operator.eq, operator.ne, *ORDERINGS])
@pytest.mark.parametrize("dtype", ["float32", "int64", "int32"])
def test_a_comparison_gives_numpys_mask(device, compare, dtype):
    a = np.array([[-1, 0, 2], [2, np.nan if dtype == "float32" else 7, 0]], dtype)
    b = np.array([2, 0, -1], dtype)
    g = hr.Graph()
    x, y = g.input("a", ("batch", 3), dtype), g.input("b", (3,), dtype)
    pairs = [(x, y, a, b), (x, 0, a, 0), (2, x, 2, a), (x, b, a, b), (b, x, b, a)]
    pairs += [(b[0], x, b[0], a), (x, hr.asarray(b), a, b)]
    for index, (left, right, _, _) in enumerate(pairs):
        mask = compare(left, right)
        assert (mask.shape, mask.dtype, mask.graph) == (("batch", 3), bool, g)
        g.output(f"mask{index}", mask)
    found = hr.Model(g, device).run({"a": a, "b": b})
    for index, (_, _, left, right) in enumerate(pairs):
        np.testing.assert_array_equal(found[f"mask{index}"].numpy(), compare(left, right))


def test_a_comparison_is_an_operand_like_any_other():
    g = hr.Graph()
    tokens, wanted = g.input("tokens", (4,), "int64"), np.array([5, 0, 0, 1])
    matches, listed = tokens == wanted, tokens != [5, 0, 0, 1]
    wanted[:] = 9
    g.output("kept", g.where(tokens != 0, tokens, -1))
    g.output("matches", g.cast(matches, "float32") * 2)
    g.output("listed", listed)
    found = hr.Model(g).run({"tokens": np.array([5, 7, 0, 0])})
    assert found["kept"].tolist() == [5, 7, -1, -1]
    assert found["matches"].tolist() == [2, 0, 2, 0]
    assert found["listed"].tolist() == [False, True, False, True]


def test_values_are_found_by_identity_without_changing_the_graph(tmp_path):
    g = hr.Graph()
    x, other = g.input("x", (3,)), g.input("other", (3,))
    unlike = [g.input("tokens", (4,), "int64"), hr.Graph().input("x", (3,)), None, "x"]
    g.output("y", x)
    hr.Model(g).save(tmp_path / "before.safetensors")
    values = [*unlike, other, x]
    assert values.index(x) == 5
    assert x not in values[:-1]
    assert {x: 1, other: 2}[other] == 2
    assert len({x, other, x}) == 2
    assert [bool(x == x), bool(x != x), bool(x == other), bool(x != other)] == [1, 0, 0, 1]
    assert operator.eq(x, None) is False
    assert operator.ne(x, None) is True
    assert (x or other) is x
    hr.Model(g).save(tmp_path / "after.safetensors")
    before, after = (tmp_path / f"{name}.safetensors" for name in ("before", "after"))
    assert before.read_bytes() == after.read_bytes()


@pytest.mark.parametrize("compare", ORDERINGS)
def test_an_ordering_has_no_truth(compare):
    x = hr.Graph().input("x", ())
    with pytest.raises(hr.ArgumentTypeError, match="Graph.where"):
        bool(compare(x, 0))


def test_the_truth_of_equality_with_a_number_warns():
    tokens = hr.Graph().input("tokens", (), "int64")
    with pytest.warns(RuntimeWarning, match="Graph.where") as caught:
        found = [bool(tokens == 0), bool(tokens != 0), tokens in [0.5, tokens]]
    assert found == [False, True, True]
    assert [warning.filename for warning in caught] == [__file__] * 3


def test_a_bad_comparison_is_refused_when_it_is_used():
    g = hr.Graph()
    tokens = g.input("tokens", (4,), "int64")
    with pytest.raises(hr.DTypeError, match="does not fit"):
        g.output("y", tokens != 0.5)
    with pytest.raises(hr.ShapeError, match="broadcast"):
        g.output("y", tokens == g.input("other", (3,), "int64"))
    with pytest.raises(hr.InvalidArgumentError, match="another graph"):
        g.output("y", tokens == hr.Graph().input("tokens", (4,), "int64"))
