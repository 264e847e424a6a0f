"""Ctrl-C, exit, fork and long runs. Each takes a process of its own."""

import pytest
from python_support import run_script

ENDLESS = """
    import itertools, os, signal, threading, time

    def interrupt_when(condition):
        def watch():
            while not condition():
                time.sleep(0.005)
            os.kill(os.getpid(), signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        threading.Thread(target=watch, daemon=True).start()

    def stuck():
        yield samples(4)
        while True:  # It wakes, and wants the GIL, even while the interpreter is torn down.
            time.sleep(0.0001)
"""


@pytest.mark.parametrize("progress", [False, True])
def test_ctrl_c_stops_fit_and_keeps_its_steps(progress):
    program = f"""
    import contextlib, io
    trainer, feeder = new_trainer(), new_feeder(1 << 16, batch_size=1)
    before = weights(trainer.model)
    interrupt_when(lambda: feeder.stats().batches > 10)
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            trainer.fit(feeder, epochs=100_000, progress={progress})
    except KeyboardInterrupt:
        print(weights(trainer.model) != before, len(trainer.fit(new_feeder())))
    """
    assert run_script(ENDLESS + program) == "True 1"


@pytest.mark.parametrize("consume", ["list(feeder)", "new_trainer().fit(feeder)"])
def test_ctrl_c_ends_a_program_whose_source_is_stuck(consume):
    program = f"""
    feeder = hr.Feeder(hr.IterableSource(stuck))
    interrupt_when(lambda: feeder.stats().batches == 1)
    try:
        {consume}
    except KeyboardInterrupt:
        print("interrupted")
    """
    assert run_script(ENDLESS + program) == "interrupted"


@pytest.mark.parametrize(
    "source",
    [
        "hr.ArraySource(samples(4096))",
        "hr.IterableSource(lambda: map(samples, itertools.repeat(64)))",
        "hr.FillSource({'x': (6, 'f4')}, lambda slot: time.sleep(0.001) or 1)",
    ],
)
def test_a_program_may_end_in_mid_epoch(source, device):
    program = f"""
    epochs = [iter(hr.Feeder({source}, device={device!r}, prefetch=16)) for _ in range(4)]
    held = [next(epoch) for epoch in epochs]
    capsule, view = hr.asarray(np.ones(3)).__dlpack__(), np.from_dlpack(hr.zeros(3))
    print(len(held))
    """
    assert run_script(ENDLESS + program) == "4"


def test_a_program_may_end_while_a_daemon_thread_trains():
    program = """
    feeder = hr.Feeder(hr.IterableSource(lambda: map(samples, itertools.repeat(64))))
    threading.Thread(target=new_trainer().fit, args=[feeder], daemon=True).start()
    while feeder.stats().batches < 10:
        time.sleep(0.001)
    print("ending")
    """
    assert run_script(ENDLESS + program) == "ending"


def test_a_forked_child_computes_but_cannot_use_an_inherited_feeder():
    program = """
    import os, sys, warnings
    warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about fork and threads.
    hr.set_num_threads(2)
    g = hr.Graph()
    g.output("y", g.dense(g.input("x", (256, 256)), 256))
    model, inputs, feeder = hr.Model(g), {"x": np.ones((256, 256), "f4")}, new_feeder()
    expected, batches = model.run(inputs)["y"].tolist(), iter(feeder)
    next(batches)
    if os.fork() == 0:
        try:
            next(batches)
        except hr.StateError as error:
            print("fork" in str(error), model.run(inputs)["y"].tolist() == expected)
        del batches, feeder
        print(len(list(new_feeder())))
        sys.exit()
    print(os.wait()[1], len(list(batches)))
    """
    assert run_script(program).split() == ["True", "True", "3", "0", "2"]


def test_memory_is_flat_over_100_000_steps():
    program = """
    import gc, sys
    gc.disable()
    trainer, feeder, arrays = new_trainer(), new_feeder(8000, batch_size=8), samples(8)

    def work(epochs):
        for _ in range(epochs):
            for index, batch in enumerate(feeder):
                trainer.step(batch)
                if index % 10 == 0:
                    trainer.step({**batch, "x": arrays["x"]}, ["loss"])["loss"].item()
        resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
        return resident, sys.getallocatedblocks(), hr.memory_stats().system_allocations

    print(*np.subtract(*reversed([work(5), work(100)])))
    """
    resident_bytes, python_objects, allocations = map(int, run_script(program).split())
    assert resident_bytes < 1 << 20  # 10 bytes a step.
    assert python_objects < 1000
    assert allocations <= 2  # The ring may grow to its full size late.
