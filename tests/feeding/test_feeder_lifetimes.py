"""Holding batches, and every way of leaving a feeder."""

import gc
import itertools
import threading
import weakref
from pathlib import Path

import numpy as np
import pytest
from feeding_tools import eventually, flat, ids_of, numbered, run_program

import headrace as hr

ENDLESS = """
    def endless():
        while True:
            yield {"x": np.zeros(8)}
"""


def feeder_threads():
    names = []
    for task in Path("/proc/self/task").iterdir():
        try:
            names.append((task / "comm").read_text())
        except (FileNotFoundError, ProcessLookupError):
            continue
    return names.count("headrace-feeder\n") + names.count("headrace-worker\n")


@pytest.fixture(autouse=True)
def nothing_leaks(device):
    def usage():
        gc.collect()
        hr.synchronize(device)
        return feeder_threads(), *(hr.memory_stats(name).bytes_in_use for name in ("cpu", device))

    before = usage()
    yield
    eventually(lambda: all(now <= then for now, then in zip(usage(), before, strict=True)))


def test_held_batches_outlive_the_ring_and_the_feeder(device):
    feeder = hr.Feeder(numbered(600), 3, prefetch=1, device=device)
    tensors = [batch["id"] for batch in feeder]
    ids_of(feeder)
    del feeder
    assert flat(tensor.numpy().tolist() for tensor in tensors) == list(range(600))


def test_memory_that_held_batches_took_is_given_back(device):
    batch_bytes = 2**20
    source = hr.ArraySource({"x": np.zeros((40, batch_bytes), np.uint8)})
    hr.empty_cache(device)  # Or a batch may get a larger block that another test left there.
    before = hr.memory_stats(device).bytes_in_use
    feeder = hr.Feeder(source, 1, device=device)
    held = list(feeder)
    assert hr.memory_stats(device).bytes_in_use - before >= 40 * batch_bytes
    del held
    assert hr.memory_stats(device).bytes_in_use - before <= 5 * batch_bytes


def test_steady_state_allocates_nothing(device):
    feeder = hr.Feeder(numbered(2000), 4, True, device=device)
    list(itertools.islice(feeder, 100))  # More at once than a plain loop ever has.
    ids_of(feeder)
    before = hr.memory_stats(device).system_allocations
    assert len(ids_of(feeder)) == 500
    assert hr.memory_stats(device).system_allocations == before


def test_a_new_pass_abandons_the_old(device):
    feeder = hr.Feeder(numbered(100), 10, device=device)
    old = iter(feeder)
    next(old)
    assert flat(ids_of(feeder)) == list(range(100))
    with pytest.raises(hr.StateError, match="abandoned"):
        next(old)


def test_closing_lets_go_of_the_source_and_keeps_batches(device):
    data = np.arange(100)
    alive = weakref.ref(data)
    feeder = hr.Feeder(hr.ArraySource({"id": data}), 10, device=device)
    del data
    batches = iter(feeder)
    first = next(batches)
    feeder.close()
    feeder.close()
    assert alive() is None
    assert ids_of([first]) == [list(range(10))]
    assert feeder.state_dict()["batches"] == 1
    for use in (lambda: next(batches), lambda: iter(feeder), lambda: len(feeder)):
        with pytest.raises(hr.StateError, match="closed"):
            use()


def test_closing_while_the_source_is_blocked_wakes_the_consumer(device):
    entered, unblock, errors = threading.Event(), threading.Event(), []

    def blocked():
        entered.set()
        unblock.wait()
        yield {"id": np.zeros(1)}

    def consume():
        try:
            list(feeder)
        except hr.StateError as error:
            errors.append(str(error))

    feeder = hr.Feeder(hr.IterableSource(blocked), device=device)
    consumer = threading.Thread(target=consume)
    consumer.start()
    entered.wait()
    feeder.close()
    consumer.join()
    unblock.set()
    assert errors == ["the feeder is closed"]


@pytest.mark.parametrize(("misuse", "phrase"), [(hr.Feeder.close, "closed"), (list, "abandoned")])
def test_a_source_that_uses_its_own_feeder_does_not_hang(device, misuse, phrase):
    calls = []

    def make():
        calls.append(None)
        if len(calls) == 1:
            misuse(feeder)
        yield {"id": np.zeros(1)}

    feeder = hr.Feeder(hr.IterableSource(make), device=device)
    with feeder, pytest.raises(hr.StateError, match=phrase):
        list(feeder)


@pytest.mark.parametrize(
    "source",
    [
        'hr.ArraySource({"x": np.zeros((10**6, 8))})',
        "hr.IterableSource(endless)",
        'hr.IterableSource(lambda: (time.sleep(n * 999) or {"x": np.ones(1)} for n in range(2)))',
    ],
)
def test_the_program_ends_in_mid_epoch(device, source):
    program = f"""{ENDLESS}
    batches = iter(hr.Feeder({source}, device=sys.argv[1], prefetch=1000))
    next(batches)
    print("done")
    """
    assert run_program(program, device) == "done"


def test_ctrl_c_reaches_a_starved_consumer(device):
    program = """
        import signal, threading
        unblock = threading.Event()
        def starve():
            os.kill(os.getpid(), signal.SIGINT)
            unblock.wait()
            return []
        try:
            list(hr.Feeder(hr.IterableSource(starve), device=sys.argv[1]))
        except KeyboardInterrupt:
            print("interrupted")
            unblock.set()
    """
    assert run_program(program, device) == "interrupted"


def test_a_feeder_inherited_through_fork_raises_and_can_be_released(device):
    program = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        source = hr.ArraySource({"x": np.zeros((64, 2**15))})
        feeder = hr.Feeder(source, 32, device=sys.argv[1])
        batches = iter(feeder)
        held = next(batches)
        if os.fork() == 0:
            try:
                next(batches)
            except hr.StateError as error:
                print("fork" in str(error), end=" ")
            del held, batches, feeder
            print(len(list(hr.Feeder(source, 32))), end=" ", flush=True)
            os._exit(0)
        print(os.wait()[1], len(list(batches)))
    """
    assert run_program(program, device) == "True 2 0 1"
