"""The feeder's and the deleter's threads, beside another library's graph capture and at exit."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cuda_support import doubler, samples
from emulator_control import LAZY
from fresh_process import run_python
from test_cuda_dlpack import VALUES, Producer

import headrace as hr

pytestmark = pytest.mark.emulator

NEVER = 1 << 40  # As a patience: the device works only while the host waits for it.

# Leaves the deleter's thread polling an event, and a feeder in mid-epoch.
BUSY_THREADS = """
import ctypes, time
from headrace._library import lib
from test_cuda_threads import *

emulator = Emulator()
producer, result = lend_to_queued_work(emulator)
await_queries(emulator)
batches = iter(hr.Feeder(hr.ArraySource(samples(64)), batch_size=2, device="cuda"))
next(batches)
"""


def lend_to_queued_work(emulator):
    emulator["stream_order"], emulator["patience"] = LAZY, NEVER
    producer = Producer(emulator)
    return producer, doubler("cuda")(hr.from_dlpack(producer))


def await_queries(emulator, unless=lambda: False):
    wanted = emulator["event_queries"] + 3
    while emulator["event_queries"] < wanted and not unless():
        time.sleep(0.001)


def test_borrowed_memory_stays_lent_during_a_capture(emulator):
    producer, result = lend_to_queued_work(emulator)
    with emulator.capture():
        await_queries(emulator, unless=lambda: producer.released)
        assert not producer.released
    hr.synchronize("cuda")
    assert producer.released
    np.testing.assert_array_equal(result.numpy(), 2 * VALUES)


def test_another_thread_feeds_runs_and_frees_during_a_capture(emulator):
    data = samples(64)

    def work():
        feeder = hr.Feeder(hr.ArraySource(data), batch_size=2, device="cuda")
        labels = np.concatenate([batch["label"].numpy() for batch in feeder])
        doubled = doubler("cuda")(VALUES).numpy()
        hr.empty_cache("cuda")
        return labels, doubled

    with emulator.capture(), ThreadPoolExecutor(1) as pool:
        labels, doubled = pool.submit(work).result()
    np.testing.assert_array_equal(labels, data["label"])
    np.testing.assert_array_equal(doubled, 2 * VALUES)


def test_a_refused_query_does_not_free_a_staging_buffer(emulator):
    emulator["stream_order"], emulator["patience"] = LAZY, NEVER
    first = hr.asarray(VALUES).to("cuda")
    spare = hr.zeros(VALUES.shape, device="cuda")
    del spare  # So that the next upload has nothing to allocate.
    with (
        pytest.raises(AssertionError, match="end_capture"),
        emulator.capture(),
        pytest.raises(hr.DeviceError) as refusal,
    ):
        hr.asarray(-VALUES).to("cuda")  # On the capturing thread itself.
    assert "cudaEventQuery is not permitted" in str(refusal.value)
    hr.synchronize("cuda")
    np.testing.assert_array_equal(first.numpy(), VALUES)


def test_after_shutdown_only_the_callers_threads_and_new_feeders_use_the_gpu():
    code = """
lib.hr_shutdown()
queries = emulator["event_queries"]
time.sleep(0.05)
print(emulator["event_queries"] - queries)
attempt(lambda: list(batches))
hr.synchronize("cuda")
print((result.numpy() == 2 * VALUES).all())
print(len(list(hr.Feeder(hr.ArraySource(samples(64)), batch_size=2, device="cuda"))))
"""
    queries, old_feeder, *rest = run_python(BUSY_THREADS + code)
    assert queries == "0"
    assert old_feeder.startswith("StateError") and "shut down" in old_feeder
    assert rest == ["True", "32"]


def test_no_thread_calls_cuda_during_its_teardown():
    # C's exit skips the interpreter's handlers, so hr_shutdown is never called.
    code = 'print("ending", flush=True); ctypes.CDLL(None).exit(0)'
    assert run_python(BUSY_THREADS + code, HEADRACE_EMULATOR="teardown_ms=50") == ["ending"]
