"""Ranks whose gradients go from GPU to GPU. Here they are threads, each with an emulated one."""

import numpy as np
import pytest
from cuda_support import WORDS, sentences
from distributed_support import (
    BATCH,
    CLASSES,
    Table,
    assert_one_result,
    network,
    new_trainer,
    on_ranks,
    samples,
    shard,
    train,
    train_alone,
    weights,
)
from emulator_control import EAGER, LAZY, MIXED
from fresh_process import run_python

import headrace as hr

pytestmark = pytest.mark.emulator

LAG = 4
"""A rank hears of another's failure so many steps later, at the most."""


@pytest.fixture(autouse=True)
def nccl(emulator, monkeypatch, tmp_path):
    emulator["nccl"] = 1
    monkeypatch.setenv("HEADRACE_NCCL", "1")
    monkeypatch.setenv("TMPDIR", str(tmp_path))


def trainer_of(group, **options):
    return new_trainer(group, group.device, **options)


def outcome(call):
    try:
        call()
    except hr.Error as error:
        return f"{type(error).__name__}: {error}"
    return None


@pytest.mark.parametrize("order", [LAZY, EAGER, MIXED])
@pytest.mark.parametrize("options", [{}, {"accumulate": 2, "clip_grad_norm": 0.5}])
def test_two_gpus_end_as_one_process(emulator, order, options):
    emulator["stream_order"] = order
    ranks = on_ranks(
        2, lambda group: train(trainer_of(group, **options), shard(group, group.device))
    )
    assert_one_result(ranks, train_alone(2, **options))


def test_a_steady_step_keeps_its_gradients_and_itself_off_the_host(emulator):
    host_calls = []

    class Counted(Table):
        def exchange(self, own):
            host_calls.append(own.size)
            return super().exchange(own)

    trainers = on_ranks(2, trainer_of, Counted)

    def steps(group):
        for step in range(8):
            trainers[group.rank].step(samples(2, step))

    on_ranks(2, steps)
    host_calls.clear()
    with emulator.timeline() as entries:
        on_ranks(2, steps)
    assert not host_calls
    assert max(entry.bytes for entry in entries if entry.kind in ("upload", "download")) < 200
    assert not [entry for entry in entries if entry.kind in ("gemm", "stream_wait")]
    for trainer in trainers:
        compute = hr.device_stream(trainer.model.device)
        graphs = [e.id for e in entries if e.kind == "graph" and e.stream == compute]
        sums = [e for e in entries if e.kind == "all_reduce" and compute in e.after]
        assert len(graphs) == 8
        assert [e.after[compute] for e in sums if e.bytes > 4 * 260 * 260] == graphs
        assert {e.stream for e in sums} != {compute}
    assert np.array_equal(*map(weights, trainers))


def test_a_sparse_table_moves_only_the_rows_that_some_rank_has():
    def trained(group, device, batches):
        g = hr.Graph()
        x = g.embedding(g.input("previous", ("batch", "steps"), "int64"), 2 * WORDS, 4, sparse=True)
        target = g.input("next", ("batch", "steps"), "int64")
        g.output("loss", g.cross_entropy(g.dense(x, WORDS), target))
        trainer = hr.Trainer(hr.Model(g, device), hr.Adam(lr=0.01), group=group)
        for batch in batches:
            trainer.step(batch)
        return weights(trainer)

    whole = [sentences(2, seed, steps=2) for seed in range(6)]

    def program(group):
        own = slice(group.rank, group.rank + 1)
        return trained(group, group.device, [{k: v[own] for k, v in b.items()} for b in whole])

    assert_one_result(on_ranks(2, program), trained(None, "cpu", whole))


@pytest.mark.parametrize("later_steps", [0, 1, LAG - 1, LAG + 2])
def test_a_rank_that_fails_stops_the_others_before_any_weight_moves(later_steps):
    def program(group):
        trainer = trainer_of(group)
        for step in range(5):
            trainer.step(samples(2, step))
        before = weights(trainer)

        def go_on():
            trainer.step(samples(2) if group.rank == 0 else {"x": samples(2)["x"]})
            for _ in range(later_steps):
                trainer.step(samples(2))
            group.barrier()

        error = outcome(go_on)
        assert (trainer.steps, trainer.skipped_steps) == (5, 0)
        assert np.array_equal(weights(trainer), before)
        trainer.step(samples(2, group.rank))
        return error, weights(trainer).tobytes() != before.tobytes(), weights(trainer).tobytes()

    (heard, *first), (own, *second) = on_ranks(2, program)
    assert own.startswith("UnknownNameError: the input 'label' is missing")
    assert heard == own.replace(": ", ": on rank 1: ", 1)
    assert first == second
    assert first[0]


@pytest.mark.parametrize(
    ("spoil", "error"),
    [
        ({"label": np.array([0, CLASSES])}, "OutOfRangeError"),
        ({"x": np.full((2, 6), np.nan, np.float32)}, "NonFiniteError"),
    ],
)
def test_what_one_device_finds_skips_the_step_and_is_raised_by_the_same_call_on_all(spoil, error):
    def program(group):
        trainer = trainer_of(group)
        batches = [samples(2, step) for step in range(12)]
        if group.rank == 1:
            batches[5] |= spoil
        errors = [outcome(lambda batch=batch: trainer.step(batch)) for batch in batches]
        group.barrier()
        assert (trainer.steps, trainer.skipped_steps) == (11, 1)
        assert [step for step, text in enumerate(errors) if text] == [5 + LAG]
        assert errors[5 + LAG].startswith(error)
        return weights(trainer)

    first, second = on_ranks(2, program)
    assert np.isfinite(first).all()
    assert np.array_equal(first, second)


def test_a_fault_in_the_last_steps_is_raised_once_when_the_weights_are_read():
    def program(group):
        trainer = trainer_of(group)
        for step in range(6):
            spoiled = group.rank == 1 and step == 4
            trainer.step(samples(2, step) | ({"label": np.array([0, CLASSES])} if spoiled else {}))
        error = outcome(lambda: weights(trainer))
        group.barrier()
        return error and error.split(":")[0], trainer.skipped_steps

    assert on_ranks(2, program) == [(None, 1), ("OutOfRangeError", 1)]


def test_a_group_joins_nccl_once_however_its_devices_alternate(tmp_path):
    def program(group):
        for _ in range(3):
            new_trainer(group, "cpu", network(4))
            tensor = hr.asarray(np.ones(1, np.float32)).to(group.device)
            group.all_reduce(tensor)
            assert tensor.item() == 2

    on_ranks(2, program)
    assert len(list(tmp_path.glob("nccl-*"))) == 1


def test_a_fit_raises_on_all_ranks_even_if_one_has_run_out():
    def program(group):
        data = samples(BATCH * (1 + 8 * group.rank))
        if group.rank == 1:
            data["label"][2 * BATCH] = CLASSES
        feeder = hr.Feeder(hr.ArraySource(data), BATCH, device=group.device)
        return outcome(lambda: trainer_of(group).fit(feeder))

    heard, own = on_ranks(2, program)
    assert own.startswith("OutOfRangeError")
    assert heard == own.replace(": ", ": on rank 1: ", 1)


@pytest.mark.parametrize(
    ("stray", "message"),
    [
        (lambda trainer, group: group.barrier(), "1 in a training step, 1 in another call"),
        (lambda trainer, group: setattr(trainer, "lr", 0.5), "different trainers or learning"),
    ],
)
def test_ranks_that_fall_out_of_step_get_an_error_and_not_a_hang(stray, message):
    def program(group):
        trainer = trainer_of(group)
        trainer.step(samples(2))
        before = weights(trainer)

        def go_on():
            if group.rank == 1:
                stray(trainer, group)
            for _ in range(2 * LAG):
                trainer.step(samples(2))

        assert message in outcome(go_on)
        assert np.array_equal(weights(trainer), before)
        group.barrier()

    on_ranks(2, program)


def test_trainers_take_turns_and_own_gradients_stay_on_the_device(tmp_path):
    def trained(group, device, rows):
        first, second = (new_trainer(group, device, network(width)) for width in (8, 9))
        for step in range(3):
            batch = {name: array[rows] for name, array in samples(4, step).items()}
            first.step(batch)
            second.step(batch)
            second.apply_gradients(second.model.gradients(batch))
        first.save(tmp_path / "checkpoint")
        first.step(batch)
        first.load(tmp_path / "checkpoint")
        assert first.steps == 3
        return np.concatenate([weights(first), weights(second)])

    ranks = on_ranks(2, lambda group: trained(group, group.device, slice(group.rank, 4, 2)))
    assert_one_result(ranks, trained(None, "cpu", slice(4)))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int64", "int32", "uint8"])
def test_a_programs_own_tensors_are_summed_on_the_device(dtype):
    def program(group):
        tensor = hr.asarray(np.array([1, 2 + group.rank], dtype)).to(group.device)
        group.all_reduce(tensor)
        return tensor.numpy().tolist()

    assert on_ranks(2, program) == [[2, 5]] * 2


def test_without_nccl_a_tensor_goes_through_the_host(monkeypatch):
    monkeypatch.setenv("HEADRACE_NCCL", "0")

    def program(group):
        for dtype, message in ("int64", "host sums only float32"), ("bool", "cannot be summed"):
            with pytest.raises(hr.DTypeError, match=message):
                group.all_reduce(hr.asarray(np.ones(2, dtype)).to(group.device))
        tensors = [hr.asarray(np.ones(2, np.float32)).to(place) for place in ("cpu", group.device)]
        for tensor in tensors:
            group.all_reduce(tensor)
        return [tensor.numpy().tolist() for tensor in tensors]

    assert on_ranks(2, program) == [[[2, 2]] * 2] * 2


def test_a_transport_of_ones_own_may_sum_on_the_device(emulator, monkeypatch):
    monkeypatch.delenv("HEADRACE_NCCL")
    emulator["nccl"] = 0
    counts = []

    class OnDevice(Table):
        def all_reduce_on_device(self, address, count, dtype, stream):
            values = np.empty(count, dtype)
            emulator.copy(values.ctypes.data, address, values.nbytes, stream)
            values = sum(self.exchange(values))
            emulator.copy(address, values.ctypes.data, values.nbytes, stream)
            counts.append(count)

    ranks = on_ranks(
        2, lambda group: train(trainer_of(group), shard(group, group.device)), OnDevice
    )
    assert_one_result(ranks, train_alone(2))
    assert max(counts) > 260 * 260


def test_nccl_that_is_demanded_and_cannot_be_had_says_why_on_all_ranks():
    code = """
from distributed_support import new_trainer, on_ranks
def start(devices):
    def program(group):
        try:
            new_trainer(group, devices[group.rank])
        except hr.DeviceError as error:
            return str(error)
    print(*on_ranks(2, program), sep="\\n")
start(["cuda:0", "cuda:1"])
Emulator()["nccl"] = 1
start(["cuda:0", "cuda:0"])
start(["cuda:0", "cpu"])
"""
    causes = ['`pip install "headrace[nccl]"`', "needs a GPU of its own", "this one uses the CPU"]
    lines = run_python(code)
    for line, cause in zip(lines, np.repeat(causes, 2), strict=True):
        assert line.startswith("HEADRACE_NCCL is 1, but ")
        assert cause in line
