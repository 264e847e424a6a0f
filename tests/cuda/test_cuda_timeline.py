"""What a training loop queues, and what each piece of it has to wait for."""

import bisect
import threading

import pytest
from cuda_support import network, samples, sgd_trainer
from emulator_control import LAZY

import headrace as hr

pytestmark = pytest.mark.emulator

BATCH_SIZE, STEPS = 16, 40
CALLS_IN_FLIGHT = 8


def feeder_batches():
    source = hr.ArraySource(samples(BATCH_SIZE * STEPS))
    feeder = hr.Feeder(source, batch_size=BATCH_SIZE, shuffle=True, device="cuda")
    return lambda: iter(feeder)


def transferer_batches():
    transferer = hr.Transferer("cuda")
    return lambda: (transferer.submit(samples(BATCH_SIZE, seed)) for seed in range(STEPS))


def host_batches():
    return lambda: (samples(BATCH_SIZE, seed) for seed in range(STEPS))


class Epoch:
    """The timeline of one epoch of steps, after others have filled the caches."""

    def __init__(self, emulator, batches, trainer=None):
        # The device is as far behind as it can be: it works only while the host waits for it.
        emulator["stream_order"], emulator["patience"] = LAZY, 1 << 40
        trainer = trainer or sgd_trainer("cuda")

        def run():
            for batch in batches():
                trainer.step(batch, ["loss"])

        for _ in range(3):
            run()
        counters = ("allocations", "frees", "stream_waits")
        before = {name: emulator[name] for name in counters}
        with emulator.timeline() as self.entries:
            run()
        self.counts = {name: emulator[name] - before[name] for name in counters}

        self.compute_stream = hr.device_stream("cuda")
        work = [
            entry
            for entry in self.entries
            if entry.stream == self.compute_stream and not entry.kind.endswith("wait")
        ]
        size, remainder = divmod(len(work), STEPS)
        assert remainder == 0
        self.steps = [work[first : first + size] for first in range(0, len(work), size)]

    def of_kind(self, kind):
        return [entry for entry in self.entries if entry.kind == kind]

    def step_at(self, entry_id):
        """The latest step that had begun by then; -1 before the first."""
        return bisect.bisect_right([step[0].id for step in self.steps], entry_id) - 1

    def step_awaited_by(self, entry):
        return self.step_at(entry.after.get(self.compute_stream, 0))


@pytest.mark.parametrize("batches", [feeder_batches, transferer_batches])
def test_the_next_batch_is_copied_without_waiting_for_this_ones_compute(emulator, batches):
    epoch = Epoch(emulator, batches())
    uploads = epoch.of_kind("upload")
    assert len(uploads) == STEPS, "all the streams of a batch move in one copy"
    for k, (upload, step) in enumerate(zip(uploads, epoch.steps, strict=True)):
        assert upload.stream != epoch.compute_stream
        assert upload.bytes < BATCH_SIZE * 37 * 4, "uint8 travels as uint8"
        assert step[0].after[upload.stream] == upload.id, "a step waits for its own batch alone"
        assert k == 0 or epoch.step_awaited_by(upload) < k - 1


@pytest.mark.parametrize("batches", [feeder_batches, transferer_batches, host_batches])
def test_a_steady_step_neither_allocates_nor_synchronises(emulator, batches):
    epoch = Epoch(emulator, batches())
    assert epoch.counts == {"allocations": 0, "frees": 0, "stream_waits": 0}
    assert not epoch.of_kind("download")


def test_a_recipe_makes_no_step_synchronise(emulator):
    trainer = hr.Trainer(
        hr.Model(network(), "cuda"),
        hr.RMSprop(),
        schedule=hr.CosineSchedule(100, 5),
        param_groups=[hr.ParamGroup("*.bias", lr_scale=2)],
        accumulate=3,
        ema_decay=0.9,
    )
    epoch = Epoch(emulator, feeder_batches(), trainer)
    assert epoch.counts == {"allocations": 0, "frees": 0, "stream_waits": 0}
    assert not epoch.of_kind("download")


def test_varying_batch_sizes_reuse_the_largest_ones_memory(emulator):
    trainer = sgd_trainer("cuda")
    hr.empty_cache("cuda")
    counts = []
    for size in 400, 400, *range(380, 200, -20):
        trainer.step(samples(size), ["loss"])["loss"].item()
        counts.append(emulator["allocations"])
    assert counts[-1] == counts[1]


def test_the_host_waits_only_for_the_oldest_call_in_flight(emulator):
    resident = {name: hr.asarray(array).to("cuda") for name, array in samples(BATCH_SIZE).items()}
    epoch = Epoch(emulator, lambda: [resident] * STEPS)
    waits = epoch.of_kind("event_wait")
    assert len(waits) == STEPS
    for wait in waits[CALLS_IN_FLIGHT:]:
        assert epoch.step_at(wait.id) - epoch.step_awaited_by(wait) >= CALLS_IN_FLIGHT - 1


def test_the_callers_current_device_is_left_alone(emulator):
    seen = []

    def work(own_device):
        if own_device is not None:
            emulator.set_device(own_device)
        for device in "cuda:0", "cuda:1":
            trainer = sgd_trainer(device)
            batch = hr.Transferer(device).submit(samples(4))
            trainer.step(batch, ["loss"])["loss"].item()
            hr.empty_cache(device)
            seen.append(emulator.current_device())

    for own_device in None, 0, 1:
        thread = threading.Thread(target=work, args=[own_device])
        thread.start()
        thread.join()
    assert seen == [-1, -1, 0, 0, 1, 1]
