"""Choosing how parameters are drawn. tests/peers compares the distributions with PyTorch's."""

import pickle

import numpy as np
import pytest

import headrace as hr
from headrace import init

RANDOM = [init.uniform(1, 2), init.normal(3), init.trunc_normal(), init.orthogonal()]
RANDOM += [init.xavier_normal(), init.kaiming_uniform()]


def two_layers():
    g = hr.Graph()
    g.output("y", g.dense(g.dense(g.input("x", ("batch", 6)), 5, name="a"), 4, name="b"))
    return g


def drawn(g, device="cpu", seed=0):
    return {name: t.tolist() for name, t in hr.Model(g, device, seed).parameters().items()}


def test_only_what_matches_changes_and_the_latest_choice_holds():
    g = two_layers()
    before = drawn(g)
    g.initialize(["*.bias", "b.*"], init.ones())
    g.initialize("b.bias", init.constant(0.5))
    expected = {"a.bias": [1] * 5, "b.weight": [[1] * 5] * 4, "b.bias": [0.5] * 4}
    assert drawn(g) == before | expected


def test_patterns_are_relative_to_the_scope():
    g = two_layers()
    before = drawn(g)
    with g.scope("a"):
        g.initialize("*", init.ones())
        g.initialize("bias", init.zeros())
        with pytest.raises(hr.UnknownNameError, match="no parameter under 'a.'"):
            g.initialize("b.bias", init.zeros())
    assert drawn(g) == before | {"a.weight": [[1] * 6] * 5, "a.bias": [0] * 5}


@pytest.mark.parametrize("initializer", RANDOM, ids=repr)
def test_the_values_follow_from_the_seed_and_are_saved(device, initializer):
    g = two_layers()
    g.initialize("*.weight", initializer)
    assert drawn(g, device, 1) == drawn(g, "cpu", 1)
    assert drawn(g, device, 1)["a.weight"] != drawn(g, device, 2)["a.weight"]
    loaded = pickle.loads(pickle.dumps(hr.Model(g, device, 1)))
    assert loaded.parameters()["a.weight"].tolist() == drawn(g, device, 1)["a.weight"]


def test_included_weights_can_be_drawn_afresh():
    source = hr.Model(two_layers(), seed=7)
    g = hr.Graph()
    g.output("y", g.include(source, {"x": g.input("x", ("batch", 6))})["y"])
    g.initialize("b.*", init.zeros())
    assert not np.any(drawn(g)["b.weight"])
    assert drawn(g)["a.weight"] == source.parameters()["a.weight"].tolist()
    assert source.parameters()["b.weight"].numpy().all()


@pytest.mark.parametrize("shape", [(300, 200), (20, 7, 3, 3), (1, 1), (0, 3), (3, 0)])
def test_orthogonal_weights_are_orthogonal_on_any_number_of_threads(shape):
    g = hr.Graph()
    g.output("w", g.parameter("w", shape))
    g.initialize("w", init.orthogonal(2))
    threads, found = hr.get_num_threads(), []
    for count in 1, 3:
        hr.set_num_threads(count)
        found.append(hr.Model(g).parameters()["w"].numpy())
        hr.set_num_threads(threads)
    np.testing.assert_array_equal(*found)
    w = found[0].reshape(shape[0], np.prod(shape[1:])).astype(np.float64)
    gram = w @ w.T if len(w) < w.shape[1] else w.T @ w
    np.testing.assert_allclose(gram, 4 * np.eye(len(gram)), atol=1e-6)


@pytest.mark.parametrize(("std", "a", "b"), [(1, 50, 51), (1e-30, -3e38, -1e38), (1e30, 0, 1e-30)])
def test_a_truncated_normal_keeps_to_bounds_that_are_far_out_or_narrow(std, a, b):
    g = two_layers()
    g.initialize("*", init.trunc_normal(0, std, a, b))
    weight = np.float32(drawn(g)["a.weight"])
    assert np.float32(a) <= weight.min() and weight.max() <= np.float32(b)


@pytest.mark.parametrize(
    ("patterns", "initializer", "error", "message"),
    [
        (["a.*", "c.*"], init.zeros(), hr.UnknownNameError, r"'c\.\*' matches no parameter"),
        ([], init.zeros(), hr.InvalidArgumentError, "at least one pattern"),
        ("*", init.xavier_uniform(), hr.ShapeError, "xavier_uniform for 'a.bias'.*two axes"),
        ("*", init.orthogonal(), hr.ShapeError, "two axes"),
        ("*", init.uniform(1, 0), hr.InvalidArgumentError, "a must not exceed b"),
        ("*", init.normal(std=-1), hr.InvalidArgumentError, "std must not be negative"),
        ("*", init.constant(1e39), hr.InvalidArgumentError, "val must be finite"),
        ("*", init.trunc_normal(std=0), hr.InvalidArgumentError, "std must be positive"),
        ("*", init.trunc_normal(a=2), hr.InvalidArgumentError, "a must be less than b"),
        ("*", init.trunc_normal(a=np.nan), hr.InvalidArgumentError, "a must be finite"),
        ("*", init.kaiming_normal(mode="in"), hr.InvalidArgumentError, "'fan_in', 'fan_out'"),
        ("*", init.normal("0"), hr.InvalidArgumentError, "'mean' must be of type float"),
        ("*", init.zeros, hr.ArgumentTypeError, r"hr.init.normal\(\), not function"),
    ],
)
def test_a_refused_choice_changes_nothing(patterns, initializer, error, message):
    g = two_layers()
    with pytest.raises(error, match=message):
        g.initialize(patterns, initializer)
    assert drawn(g) == drawn(two_layers())


def test_a_huge_orthogonal_matrix_is_refused():
    g = hr.Graph()
    g.parameter("w", (50_000, 4096))
    with pytest.raises(hr.InvalidArgumentError, match=r"at most 2\^34"):
        g.initialize("w", init.orthogonal())


def test_running_statistics_are_not_initialized():
    g = hr.Graph()
    g.output("y", g.batch_norm(g.input("x", ("batch", 3)), name="norm"))
    g.initialize("*", hr.init.constant(-2))
    drawn = {name: tensor.tolist() for name, tensor in hr.Model(g).parameters().items()}
    assert (drawn["norm.weight"], drawn["norm.running_var"]) == ([-2] * 3, [1] * 3)
