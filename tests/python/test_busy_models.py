"""Forks and checkpoints while another thread is in the midst of a call."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from python_support import new_feeder, new_trainer, run_script, weights

import headrace as hr

FORKS = """
    import os, signal, threading, warnings
    warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about fork and threads.

    # Each step lowers every weight by exactly 1, so a child can tell whole steps from half ones.
    g = hr.Graph()
    x, parts = g.input("x", (1,)), [g.parameter(name, 1 << 18, init="zeros") for name in "abcd"]
    g.output("loss", sum(g.sum(part * x) for part in parts))
    model, batch = hr.Model(g), {"x": np.ones(1, "f4")}
    trainer = hr.Trainer(model, hr.SGD(lr=1))
    feeder = hr.Feeder(hr.ArraySource({"x": np.ones(50, "f4")}), 1)

    def child():
        signal.alarm(60)
        model.run(batch)
        trainer.step(batch)
        values = model.parameters()
        model.load_parameters(values)
        return all((value.numpy() == -trainer.steps).all() for value in values.values())

    def fork_during(work):
        stop, begun = threading.Event(), threading.Event()

        def repeat():
            while not stop.is_set():
                begun.set()
                work()

        thread = threading.Thread(target=repeat)
        thread.start()
        for _ in range(8):
            begun.clear()
            begun.wait()
            if (pid := os.fork()) == 0:
                os._exit(0 if child() else 1)
            if status := os.waitpid(pid, 0)[1]:
                break
        stop.set()
        thread.join()
        print(status)
"""


@pytest.mark.parametrize("work", ["model.run(batch)", "trainer.step(batch)", "trainer.fit(feeder)"])
def test_a_forked_child_finds_the_model_free_and_whole(work):
    assert run_script(f"{FORKS}\n    fork_during(lambda: {work})") == "0"


def test_a_fork_does_not_wait_for_a_rank_that_waits():
    program = """
    class Stuck:
        waiting, stuck = threading.Event(), False

        def all_reduce(self, values):
            values *= 2
            if self.stuck:
                self.waiting.set()
                threading.Event().wait()

        def broadcast(self, data, root):
            pass

    collectives = Stuck()
    in_group = hr.Trainer(model, hr.SGD(lr=0), group=hr.Group(collectives, 0, 2))
    collectives.stuck = True
    threading.Thread(target=in_group.step, args=[batch], daemon=True).start()
    collectives.waiting.wait()
    if os.fork() == 0:
        whole = child()
        try:
            in_group.step(batch)
        except hr.StateError as error:
            print(whole, "fork" in str(error), flush=True)
        os._exit(0)
    os._exit(os.wait()[1])
    """
    assert run_script(FORKS + program) == "True True"


def test_a_checkpoint_from_another_thread_resumes_to_the_same_bits(device, tmp_path):
    count = 3000 if device == "cpu" else 60

    def start():
        feeder = new_feeder(count, device, batch_size=1, shuffle=True)
        return new_trainer(device, hr.Adam()), feeder

    trainer, feeder = start()
    paths = []
    with ThreadPoolExecutor(1) as pool:
        fit = pool.submit(trainer.fit, feeder)
        while len(paths) < 40 and not (paths and fit.done()):
            paths.append(tmp_path / str(len(paths)))
            trainer.save(paths[-1], feeder)
            while not fit.done() and trainer.steps < len(paths):
                pass
    fit.result()

    resumed, feeder = start()
    for path in reversed(paths):
        resumed.load(path, feeder)
        position = feeder.state_dict()
        assert resumed.steps == position["epoch"] * count + position["batches"]
    resumed.load(paths[len(paths) // 2], feeder)
    resumed.fit(feeder, 1 - feeder.state_dict()["epoch"])
    assert weights(resumed.model) == weights(trainer.model)
