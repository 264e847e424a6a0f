"""Ctrl-C and other signals amid an endless loop. Each test takes a process of its own."""

import os

import pytest
from python_support import run_python, run_script


def test_ctrl_c_ends_every_kind_of_call_and_changes_nothing(device):
    program = f"""
    from endless_loop import *
    model = counter({device!r})
    trainer, before = hr.Trainer(model, hr.SGD(lr=0.25)), weights(model)
    feeder = hr.Feeder(hr.ArraySource(ENDLESS), 1, device=model.device)
    limit, count = ENDLESS["limit"].copy(), np.zeros((), np.float32)
    bound = model.bind({{"limit": limit}}, {{"count": count}})
    imported = hr.load(model.to_bytes("onnx"), model.device)
    for call in [
        lambda: model.run(ENDLESS),
        lambda: imported.run(ENDLESS),
        lambda: model.gradients(ENDLESS),
        bound.run,
        lambda: trainer.step(ENDLESS),
        lambda: trainer.step(next(iter(feeder))),
        lambda: trainer.fit(feeder),
        lambda: trainer.evaluate(feeder),
        lambda: model.profile(ENDLESS),
    ]:
        assert is_interrupted(call)
    assert (weights(model), trainer.steps) == (before, 0)
    limit[0] = 2
    bound.run()
    trainer.step(SHORT)
    print(count, model.run(SHORT)["count"].item(), model.parameters()["weight"].item())
    """
    assert run_script(program) == "2.0 3.0 0.25"


def test_ctrl_c_drops_no_batch_of_a_fit_whose_loops_are_short():
    program = """
    from endless_loop import *
    for _ in range(5):
        trainer = hr.Trainer(counter(), hr.SGD(lr=0))
        feeder = hr.Feeder(hr.ArraySource({"limit": np.full(10**6, 3, np.float32)}), 1)
        assert is_interrupted(lambda: trainer.fit(feeder))
        assert feeder.state_dict()["batches"] == trainer.steps
    print("whole")
    """
    assert run_script(program) == "whole"


def test_a_handler_that_returns_lets_the_loop_go_on_and_any_exception_ends_it():
    program = """
    from endless_loop import *
    model, seen = counter(), []

    def handler(*_):
        seen.append(None)
        if len(seen) == 3:
            raise TimeoutError("enough")
        signal_soon(handler)

    try:
        signal_soon(handler)
        model.run(ENDLESS)
    except TimeoutError as error:
        print(error)
    """
    assert run_script(program) == "enough"


def test_a_handler_can_use_the_model_but_not_the_trainer_amid_a_fit(tmp_path):
    program = f"""
    from endless_loop import *
    model, path = counter(), {str(tmp_path / "model")!r}
    trainer, feeder = hr.Trainer(model, hr.SGD(lr=0.1)), hr.Feeder(hr.ArraySource(ENDLESS), 1)

    def handler(*_):
        model.load_parameters({{"weight": np.float32([2])}})
        model.save(path)
        trainer.step(SHORT)  # It is refused, unless the fit's own step had not begun.
        signal_soon(handler)

    try:
        signal_soon(handler)
        trainer.fit(feeder)
    except hr.StateError as error:
        print(hr.load(path).run(SHORT)["loss"].item(), error)
    """
    assert run_script(program).startswith("6.0 a callback or a signal handler cannot use")


def test_ctrl_c_works_if_another_thread_imported_the_package():
    program = """if True:
    import threading
    importer = threading.Thread(target=__import__, args=["headrace"])
    importer.start()
    importer.join()
    from endless_loop import *
    model = counter()
    print(is_interrupted(lambda: model.run(ENDLESS)))
    """
    result = run_python("-c", program)
    assert (result.stdout, result.stderr) == ("True\n", "")


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_ctrl_c_works_on_both_sides_of_another_threads_forks():
    program = """
    import warnings
    from endless_loop import *
    warnings.simplefilter("ignore", DeprecationWarning)  # Python warns of fork beside threads.
    model, statuses = counter(), []

    def fork():
        for _ in range(3):
            if (child := os.fork()) == 0:
                os._exit(7 if is_interrupted(lambda: model.run(ENDLESS)) else 1)
            statuses.append(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))

    forker = threading.Thread(target=fork)
    forker.start()
    while forker.is_alive():
        model.run({"limit": np.float32([2000])})
    print(statuses, is_interrupted(lambda: model.run(ENDLESS)))
    """
    assert run_script(program) == "[7, 7, 7] True"
