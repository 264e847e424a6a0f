"""Running models: inputs, `into=`, parameters, gradients and threads."""

import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from python_support import CLASSES, FEATURES, classifier, new_feeder, samples, weights

import headrace as hr


@pytest.fixture
def model(device):
    return hr.Model(classifier(), device)


@pytest.fixture
def counter(device):
    """next = state + 1"""
    g = hr.Graph()
    g.output("next", g.input("state", ("n",)) + 1)
    return hr.Model(g, device)


def logits_of(model, x):
    return model.run({"x": x}, ["logits"])["logits"].numpy()


def test_a_model_describes_itself(model, device):
    assert model.device.startswith(device)
    assert model.inputs() == [("x", ("batch", FEATURES), "float32"), ("label", ("batch",), "int64")]
    assert [output.name for output in model.outputs()] == ["logits", "loss", "accuracy"]
    assert model.outputs()[0].shape == ("batch", CLASSES)
    assert {hr.NodeInfo("hidden", "dense"), hr.NodeInfo("head", "dense")} <= set(model.nodes())


def test_run_computes_the_network_for_any_batch_size(model):
    w = {name: value.numpy().astype(np.float64) for name, value in model.parameters().items()}
    for rows in (5, 1, 33):
        x = samples(rows)["x"]
        hidden = np.maximum(x @ w["hidden.weight"].T + w["hidden.bias"], 0)
        expected = hidden @ w["head.weight"].T + w["head.bias"]
        np.testing.assert_allclose(logits_of(model, x), expected, atol=1e-5)


def test_outputs_are_chosen_by_name(model):
    assert list(model.run(samples(4))) == ["logits", "loss", "accuracy"]
    assert list(model.run(samples(4), ("loss", "logits"))) == ["loss", "logits"]
    assert list(model.run(samples(4), "loss")) == ["loss"]


def test_every_kind_of_input_gives_the_same(model, device, tmp_path):
    x = samples(4)["x"]
    np.save(tmp_path / "x.npy", x)
    with_array = type("WithArray", (), {"__array__": lambda *_, **__: x})
    protocol = {name: getattr(x, name) for name in ("__dlpack__", "__dlpack_device__")}
    for kind in (
        hr.asarray(x),
        hr.asarray(x).to(device),
        np.asfortranarray(x),
        x.astype(x.dtype.newbyteorder()),
        np.load(tmp_path / "x.npy", mmap_mode="r"),
        with_array(),
        type("WithDLPack", (), protocol)(),
    ):
        np.testing.assert_array_equal(logits_of(model, kind), logits_of(model, x))
    batch = next(iter(new_feeder(4, device)))
    np.testing.assert_array_equal(model.run(batch)["logits"], logits_of(model, x))


def test_unused_streams_are_ignored_even_if_unconvertible(model):
    inputs = {"x": samples(2)["x"], "label": ["cat", "dog"], "paths": object(), 3: None}
    assert model.run(inputs, ["logits"])["logits"].shape == (2, CLASSES)
    with pytest.raises(hr.DTypeError, match="input 'label'"):
        model.run(inputs, ["loss"])


def test_inputs_are_read_and_let_go_by_the_time_run_returns(counter, device):
    state = np.zeros(3, np.float32)
    alive = weakref.ref(state)
    result = counter.run({"state": state})["next"]
    state[:] = 9
    del state
    assert alive() is None
    assert result.tolist() == [1, 1, 1]


def test_into_writes_to_the_callers_memory(counter):
    buffer = np.zeros(3, np.float32)
    result = counter.run({"state": np.float32([1, 2, 3])}, into={"next": buffer})
    assert result["next"].data_ptr == buffer.ctypes.data
    assert buffer.tolist() == [2, 3, 4]


def test_into_carries_state(counter, device):
    state = hr.zeros(2, device=device)
    for _ in range(3):
        counter.run({"state": state}, into={"next": state})
    assert state.tolist() == [3, 3]


def test_into_refuses_buffers_that_would_lose_the_result(counter, tmp_path):
    memory = np.zeros(8, np.float32)
    np.save(tmp_path / "mapped.npy", memory[:3])
    for buffer, error, cause in [
        (memory[1:4], hr.InvalidArgumentError, "overlap"),
        (memory[3::2], hr.InvalidArgumentError, "contiguous"),
        (np.load(tmp_path / "mapped.npy", mmap_mode="r"), hr.InvalidArgumentError, "read-only"),
        ([0.0, 0.0, 0.0], hr.InvalidArgumentError, "borrowed"),
        (memory[4:], hr.ShapeError, "next"),
        (np.zeros(3), hr.DTypeError, "float64"),
    ]:
        with pytest.raises(error, match=cause):
            counter.run({"state": memory[:3]}, into={"next": buffer})
    assert not memory.any()


def test_the_seed_decides_the_parameters(model, device):
    assert weights(hr.Model(classifier(), device, seed=0)) == weights(model)
    assert weights(hr.Model(classifier(), device, seed=2**64 - 1)) != weights(model)


def test_parameters_are_a_snapshot(model):
    before, snapshot = weights(model), model.parameters()
    snapshot["head.bias"].numpy()[:] = 5
    assert weights(model) == before
    model.load_parameters({"head.weight": np.zeros((CLASSES, 16))}, strict=False)
    assert snapshot["head.weight"].numpy().tobytes() == before["head.weight"]


def test_loaded_parameters_take_effect(model, device):
    other = hr.Model(classifier(), device, seed=1)
    x = samples(4)["x"]
    assert not np.array_equal(logits_of(model, x), logits_of(other, x))
    model.load_parameters(other.parameters())
    np.testing.assert_array_equal(logits_of(model, x), logits_of(other, x))


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        (lambda values: values.pop("head.bias"), hr.UnknownNameError, "head.bias"),
        (lambda values: values.update(extra=np.zeros(1)), hr.UnknownNameError, "extra"),
        (lambda values: values.update({"head.bias": np.zeros(9)}), hr.ShapeError, "head.bias"),
        (lambda values: values.update({"head.bias": [1, 2, 3]}), hr.DTypeError, "head.bias"),
    ],
)
def test_a_refused_load_changes_nothing(model, change, error, cause):
    before, values = weights(model), hr.Model(classifier(), seed=1).parameters()
    change(values)
    with pytest.raises(error, match=cause):
        model.load_parameters(values)
    assert weights(model) == before


def test_gradients_of_parameters_and_inputs(device):
    g = hr.Graph()
    g.output("loss", g.sum(g.input("x", (2,)) * g.parameter("w", value=np.float32([3, 4]))))
    model, inputs = hr.Model(g, device), {"x": np.float32([1, 2])}
    assert {name: t.tolist() for name, t in model.gradients(inputs).items()} == {"w": [1, 2]}
    assert model.gradients(inputs, of="loss", wrt=["x"])["x"].tolist() == [3, 4]


def test_dropout_is_on_only_in_training(model, device):
    dropping = hr.Model(classifier(dropout=0.5), device)
    dropping.load_parameters(model.parameters())
    expected = model.gradients(samples(8))["head.weight"].numpy()
    np.testing.assert_allclose(dropping.gradients(samples(8))["head.weight"], expected, atol=1e-6)
    assert not np.allclose(dropping.gradients(samples(8), training=True)["head.weight"], expected)


def test_threads_see_whole_versions_of_the_weights(model, device):
    x = samples(16)["x"]
    versions = [hr.Model(classifier(), device, seed=seed) for seed in (0, 1)]
    allowed = {logits_of(version, x).tobytes() for version in versions}
    snapshots = [version.parameters() for version in versions]
    done = threading.Event()

    def reload():
        while not done.is_set():
            for snapshot in snapshots:
                model.load_parameters(snapshot)

    with ThreadPoolExecutor(5) as pool:
        loading = pool.submit(reload)
        try:
            seen = set(pool.map(lambda _: logits_of(model, x).tobytes(), range(400)))
        finally:
            done.set()
        loading.result()
    assert seen <= allowed
