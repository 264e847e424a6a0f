"""Calls that are captured as CUDA graphs and replayed."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda_support import (
    CLASSES,
    WORDS,
    convolutional_network,
    network,
    pictures,
    samples,
    sentences,
    sgd_trainer,
    transformer,
    weights,
)
from emulator_control import LAZY
from language_model import network as language_model

import headrace as hr

pytestmark = pytest.mark.cuda

WARM = 4
"""The calls after which one of the same shapes is a replay."""

PROBLEMS = {
    "dense": (lambda: network(0.3), samples, "float32"),
    "winograd": (lambda: convolutional_network(0.3, "winograd"), pictures, "float32"),
    "language": (lambda: language_model(WORDS, 16, dropout=0.3), sentences, "float32"),
    "convolutional in bfloat16": (lambda: convolutional_network(0.3), pictures, "bfloat16"),
    "transformer in bfloat16": (lambda: transformer(0.3), sentences, "bfloat16"),
}


@pytest.fixture
def same_bits(monkeypatch):
    """Checks that a program gives the same arrays with graphs as without, and returns them."""

    def check(program):
        results = []
        for setting in "0", "1":
            monkeypatch.setenv("HEADRACE_CUDA_GRAPHS", setting)
            results.append([np.asarray(value) for value in program()])
        for direct, replayed in zip(*results, strict=True):
            assert direct.tobytes() == replayed.tobytes()
        return results[1]

    return check


def work_of(emulator, call):
    with emulator.timeline() as entries:
        call()
    return [entry.kind for entry in entries if not entry.kind.endswith("wait")]


def on_device(batch):
    return {name: hr.asarray(array).to("cuda") for name, array in batch.items()}


@pytest.mark.parametrize("problem", PROBLEMS)
def test_replayed_steps_have_the_bits_of_launched_ones(same_bits, problem):
    """Each step has another batch, another rate and other masks, and its loss is read later."""
    graph, data, precision = PROBLEMS[problem]

    def program():
        model = hr.Model(graph(), "cuda", precision=precision)
        trainer = hr.Trainer(model, hr.AdamW(), clip_grad_norm=1, accumulate=2, ema_decay=0.9)
        losses = []
        for step in range(10):
            trainer.lr = 0.01 / (1 + step)
            losses.append(trainer.step(data(6, step), ["loss"])["loss"])
        return *(loss.numpy() for loss in losses), weights(model), weights(trainer.ema_model())

    same_bits(program)


@pytest.mark.emulator
@pytest.mark.parametrize("problem", PROBLEMS)
def test_a_steady_step_is_one_graph_and_one_copy(emulator, problem):
    graph, data, precision = PROBLEMS[problem]
    emulator["stream_order"], emulator["patience"] = LAZY, 1 << 40
    trainer = hr.Trainer(hr.Model(graph(), "cuda", precision=precision), hr.Adam())
    transferer = hr.Transferer("cuda")

    def steps(count):
        for step in range(count):
            trainer.lr = 0.01 / (1 + step)
            trainer.step(transferer.submit(data(4, step)), ["loss"])

    steps(12)
    hr.synchronize("cuda")
    counters = ("allocations", "frees", "stream_waits", "captures")
    before = [emulator[name] for name in counters]
    with emulator.timeline() as entries:
        steps(2)
    assert [entry.kind for entry in entries] == ["upload", "graph"] * 2
    assert [emulator[name] for name in counters] == before


def carrying_trainer():
    g = hr.Graph()
    x = g.embedding(g.input("previous", ("batch", "steps"), "int64"), WORDS, 8)
    y, h = g.gru(x, 8, state=g.input("h", (1, "batch", 8)))
    g.output("next_h", h)
    g.output(
        "loss", g.cross_entropy(g.dense(y, WORDS), g.input("next", ("batch", "steps"), "int64"))
    )
    schedule = hr.CosineSchedule(40, 3)
    return hr.Trainer(hr.Model(g, "cuda"), hr.SGD(0.5), carry={"h": "next_h"}, schedule=schedule)


def test_a_fit_that_carries_state_and_validates_has_the_same_bits(same_bits):
    def program():
        trainer = carrying_trainer()
        trainer.on_non_finite = "skip"
        train, test = (hr.Feeder(hr.ArraySource(sentences(n)), 4, device="cuda") for n in (28, 20))
        losses = trainer.fit(train, 3, validation=test)
        return losses, [row["val_loss"] for row in trainer.history], weights(trainer.model)

    same_bits(program)


@pytest.mark.emulator
def test_a_fit_is_captured_once_and_not_for_each_epoch(emulator):
    trainer = carrying_trainer()
    feeder = hr.Feeder(hr.ArraySource(sentences(24)), 4, device="cuda")
    trainer.fit(feeder, WARM)
    captures = emulator["captures"]
    work = work_of(emulator, lambda: trainer.fit(feeder, 2))
    assert (work.count("graph"), work.count("gemm"), emulator["captures"]) == (12, 0, captures)


def test_a_replayed_step_with_a_bad_label_raises_and_changes_nothing():
    trainer = sgd_trainer("cuda")
    for step in range(WARM):
        trainer.step(samples(4, step))
    before = weights(trainer.model)
    bad = samples(4) | {"label": np.array([0, 1, CLASSES + 2, 0])}
    with pytest.raises(hr.OutOfRangeError, match=f"label {CLASSES + 2}"):
        trainer.step(bad, ["loss"])["loss"].item()
    assert np.array_equal(weights(trainer.model), before)
    assert trainer.step(samples(4), ["loss"])["loss"].item() > 0
    assert not np.array_equal(weights(trainer.model), before)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_replay_never_reads_weights_that_were_packed_before_they_changed(same_bits, precision):
    def program():
        model = hr.Model(convolutional_network(), "cuda", precision=precision)
        head = hr.Trainer(model, hr.SGD(0.1), parameters=["head.weight", "head.bias"])
        whole = hr.Trainer(model, hr.SGD(0.1))
        for seed in 1, 2:
            for trainer in [head] * WARM + [whole] * WARM + [head, whole, head]:
                yield trainer.step(pictures(4), ["loss"])["loss"].numpy()
            for _ in range(WARM):
                yield model.run(pictures(4), ["logits"])["logits"].numpy()
            model.load_parameters(hr.Model(convolutional_network(), seed=seed).parameters())

    same_bits(program)


@pytest.mark.emulator
def test_a_graph_lends_its_memory_and_is_captured_again_once_that_is_gone(emulator):
    model, batch = hr.Model(network(), "cuda"), on_device(samples(64))
    expected = model.run(batch)["logits"].numpy()
    hr.synchronize("cuda")

    def run():
        assert np.array_equal(model.run(batch)["logits"].numpy(), expected)

    in_use = hr.memory_stats("cuda").bytes_in_use
    for take_memory in (
        lambda: None,
        lambda: hr.empty_cache("cuda"),
        lambda: [hr.asarray(np.full(n, 7, np.float32)).to("cuda") for n in [64, 2500, 5000] * 99],
    ):
        taken = take_memory() or []
        for _ in range(20):
            run()
        assert work_of(emulator, run) == ["graph", "download"]
        assert all((tensor.numpy() == 7).all() for tensor in taken)
    del taken
    assert hr.memory_stats("cuda").bytes_in_use == in_use


@pytest.mark.emulator
def test_shapes_that_keep_changing_are_never_captured(emulator):
    trainer, captures = sgd_trainer("cuda"), emulator["captures"]
    for size in range(1, 30):
        trainer.step(samples(size))
    assert emulator["captures"] == captures


@pytest.mark.emulator
def test_a_failed_capture_leaves_the_launches_as_they_were_and_is_seldom_tried(emulator, same_bits):
    emulator["graphs"], captures = 0, emulator["captures"]

    def program():
        trainer = hr.Trainer(hr.Model(convolutional_network(), "cuda"), hr.Adam())
        for step in range(14):
            trainer.step(pictures(2, step))
        return [weights(trainer.model)]

    same_bits(program)
    assert emulator["captures"] == captures + 2
    launches = hr.Model(network(), "cuda").profile(samples(4), repeats=1).launches
    assert launches.startswith("launch by launch, as its capture failed: cuda:0")


@pytest.mark.emulator
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("width", [4, 64, 200])
def test_a_calls_own_results_leave_its_graph_the_memory(precision, width):
    g = hr.Graph()
    x = g.input("x", (2, width))
    for _ in range(3):
        x = g.dense(x, width, activation="tanh")
    g.output("y", x)
    model = hr.Model(g, "cuda", precision=precision)
    for backward in False, True:
        hr.empty_cache("cuda")
        profile = model.profile({"x": np.ones((2, width), np.float32)}, backward, repeats=1)
        assert profile.launches == "one CUDA graph"


def test_the_profiler_says_how_a_call_is_launched(monkeypatch):
    model = hr.Model(convolutional_network(), "cuda")
    for backward in False, True:
        profile = model.profile(pictures(4), backward, repeats=1)
        assert profile.launches == "one CUDA graph"
        assert "cuda:0, float32, one CUDA graph;" in str(profile)
    assert hr.Model(network()).profile(samples(4), repeats=1).launches == ""

    g = hr.Graph()
    g.output("y", g.input("x", (4,)) * 2)
    launches = hr.Model(g, "cuda").profile({"x": np.ones(4, np.float32)}, repeats=1).launches
    assert launches.startswith("launch by launch, as it has too few kernels")

    monkeypatch.setenv("HEADRACE_CUDA_GRAPHS", "0")
    launches = model.profile(pictures(4), repeats=1).launches
    assert launches == "launch by launch, as HEADRACE_CUDA_GRAPHS is 0"
    monkeypatch.setenv("HEADRACE_CUDA_GRAPHS", "off")
    with pytest.raises(hr.InvalidArgumentError, match="must be 0 or 1, not 'off'"):
        model.run(pictures(4))


def test_a_custom_op_is_called_once_for_each_run():
    calls = []
    g = hr.Graph()
    x = g.dense(g.dense(g.input("x", (2, 3)), 3, activation="tanh"), 3, activation="tanh")
    g.output("y", g.custom_op(lambda value: calls.append(1) or value, [x], x))
    model, batch = hr.Model(g, "cuda"), {"x": np.ones((2, 3), np.float32)}
    for _ in range(2 * WARM):
        model.run(batch)
    assert len(calls) == 2 * WARM
    assert model.profile(batch, repeats=1).launches.endswith("a custom op runs on the host")


@pytest.mark.emulator
def test_a_setting_that_is_read_at_each_call_is_not_frozen(emulator, monkeypatch):
    model, batch = hr.Model(language_model(WORDS, 16), "cuda"), on_device(sentences(2))
    for _ in range(WARM):
        model.run(batch)
    assert work_of(emulator, lambda: model.run(batch)) == ["graph"]
    monkeypatch.setenv("HEADRACE_CUDA_RECURRENCE", "stepwise")
    assert work_of(emulator, lambda: model.run(batch)).count("gemm") > 10


def test_threads_that_share_a_graph_each_get_their_own_results():
    model = hr.Model(network(), "cuda")
    batches = [samples(5, seed) for seed in range(4)]
    expected = [hr.Model(network(), "cuda").run(batch)["logits"].numpy() for batch in batches]

    def serve(index):
        results = [model.run(batches[index])["logits"] for _ in range(40)]
        return all(np.array_equal(result.numpy(), expected[index]) for result in results)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(serve, range(4)))
