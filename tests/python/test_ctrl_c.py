"""Ctrl-C between the layers of a long call, and amid a file. Each test takes a process."""

import pytest
from python_support import run_script

# A run of a few seconds. Its first op sends Ctrl-C a moment later, and its last says that it ran.
SLOW = """
    import os, signal, threading
    import numpy as np
    import headrace as hr

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    hr.set_num_threads(1)
    ends, armed = [], True

    def begin(x):
        if armed:
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        return x

    g = hr.Graph()
    x = g.input("x", ("batch", 512))
    y = g.custom_op(begin, [x], x)
    for layer in range(300):
        y = g.dense(y, 512, activation="tanh", name="again", reuse=layer > 0)
    g.output("y", g.custom_op(lambda y: ends.append(1) or y, [y], y))
    g.output("loss", g.mean(y))
    model = hr.Model(g)
    long, short = ({"x": np.ones((rows, 512), np.float32)} for rows in (2048, 1))
    room = np.full((2048, 512), 9, np.float32)

    def is_interrupted(call):
        try:
            call()
        except KeyboardInterrupt:
            return True
        return False
"""


def test_it_ends_a_call_before_its_last_layer_and_the_model_goes_on():
    program = """
    trainer, predictor = hr.Trainer(model, hr.SGD(lr=0.1)), hr.Predictor(model, ["y"])
    for call in [
        lambda: model.run(long, ["y"], into={"y": room}),
        model.bind(long, {"y": room}).run,
        lambda: predictor.run(long, {"y": room}),
        lambda: trainer.step({"x": long["x"][:512]}),
    ]:
        signal.signal(signal.SIGINT, signal.default_int_handler)  # As a notebook does.
        assert is_interrupted(call)
        assert (ends, trainer.steps, room.min()) == ([], 0, 9)
    armed = False
    model.run(short)
    print(ends)
    """
    assert run_script(SLOW + program) == "[1]"


def test_a_handler_of_the_programs_own_runs_after_the_call():
    program = """
    trainer, armed = hr.Trainer(model, hr.SGD(lr=0.1)), False
    trainer.step(short)

    def train(*_):
        global armed
        armed = False
        trainer.step(short)

    signal.signal(signal.SIGINT, train)
    armed = True
    model.run({"x": long["x"][:512]}, ["loss"])
    print(trainer.steps)
    """
    assert run_script(SLOW + program) == "2"


def test_an_earlier_ctrl_c_cancels_nothing(tmp_path):
    program = f"""
    armed = False
    model.run(short)
    assert is_interrupted(lambda: signal.raise_signal(signal.SIGINT))
    hr.write_safetensors({str(tmp_path / "weights")!r}, hr.Model(g).parameters())
    print("saved")
    """
    assert run_script(SLOW + program) == "saved"


def test_a_library_that_chains_the_handler_still_gets_it():
    program = """
    import faulthandler, tempfile
    armed = False
    model.run(short)
    armed = True
    with tempfile.TemporaryFile() as dump:
        faulthandler.register(signal.SIGINT, dump, all_threads=False, chain=True)
        print(is_interrupted(lambda: model.run(long)), ends, os.fstat(dump.fileno()).st_size > 0)
    """
    assert run_script(SLOW + program) == "True [1] True"


@pytest.mark.parametrize("name", ["model.safetensors", "model.onnx"])
def test_it_ends_a_save_and_leaves_the_old_file(name, tmp_path):
    (tmp_path / name).write_text("old")
    program = f"""
    g = hr.Graph()
    g.output("y", g.dense(g.input("x", (1, 8192)), 16384))

    def send_once_it_is_writing():
        while len(os.listdir({str(tmp_path)!r})) < 2:
            pass
        os.kill(os.getpid(), signal.SIGINT)

    large = hr.Model(g)
    threading.Thread(target=send_once_it_is_writing, daemon=True).start()
    print(is_interrupted(lambda: large.save({str(tmp_path / name)!r})))
    """
    assert run_script(SLOW + program) == "True"
    assert [(path.name, path.stat().st_size) for path in tmp_path.iterdir()] == [(name, 3)]
