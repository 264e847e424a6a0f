"""How gradients leave and reach a GPU when ranks train together."""

import pytest
from distributed_support import new_trainer, on_ranks, samples
from fresh_process import run_python

import headrace as hr


@pytest.mark.cuda
def test_two_real_or_emulated_gpus_end_as_one_process_through_nccl(tmp_path):
    if "cuda:1" not in hr.devices():
        pytest.skip("it needs two GPUs")
    code = """
from distributed_support import *
train_rank = lambda group: train(new_trainer(group, group.device), shard(group, group.device))
assert_one_result(on_ranks(2, train_rank), train_alone(2))
print("equal")
"""
    settings = {"HEADRACE_NCCL": "1", "HEADRACE_EMULATOR": "nccl=1", "TMPDIR": str(tmp_path)}
    assert run_python(code, **settings)[-1] == "equal"


@pytest.mark.emulator
def test_a_bucket_leaves_on_the_copy_stream_while_the_backward_pass_goes_on(emulator):
    trainers = on_ranks(2, lambda group: new_trainer(group, group.device))
    with emulator.timeline() as entries:
        on_ranks(2, lambda group: trainers[group.rank].step(samples(2)))

    for trainer in trainers:
        compute = hr.device_stream(trainer.model.device)
        last_product = max(e.id for e in entries if e.kind == "gemm" and e.stream == compute)
        first, last = (e for e in entries if e.kind == "download" and compute in e.after)
        assert first.stream != compute
        assert first.after[compute] < last_product < last.after[compute]
        assert first.bytes > 4 * 260 * 260
