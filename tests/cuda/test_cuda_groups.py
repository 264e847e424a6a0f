"""How gradients leave and reach a GPU when ranks train together."""

import pytest
from distributed_support import new_trainer, on_ranks, samples

import headrace as hr

pytestmark = pytest.mark.emulator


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
