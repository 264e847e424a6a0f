"""An op of the user's own. tests/peers/test_torch_custom_op.py trains through one."""

import gc
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace as hr

X = np.arange(6, dtype="f").reshape(2, 3)


def square_gradient(x, _y, dy):
    return 2 * x * dy


def new_model(device="cpu", function=np.square, gradient=square_gradient):
    g = hr.Graph()
    hidden = g.batch_norm(g.dense(g.input("x", ("batch", 3)), 3, name="hidden"), name="norm")
    g.output("hidden", hidden)
    g.output("y", y := g.custom_op(function, [hidden], hidden, gradient, name="square"))
    g.output("loss", g.sum(y * g.constant(X[1])))
    return hr.Model(g, device)


def run(device, build, x=X):
    g = hr.Graph()
    g.output("y", build(g, g.input("x", ("batch", 3))))
    return hr.Model(g, device).run({"x": x})["y"].numpy()


def weights(model):
    return [tensor.numpy().tobytes() for tensor in model.parameters().values()]


@pytest.mark.parametrize("rows", [0, 1, 2])
def test_results_have_the_declared_shapes_and_dtypes(device, rows):
    def function(x, shift):
        return x.T + shift, x.argmax(1), x.size

    g = hr.Graph()
    specs = [((3, "batch"), "float32"), (("batch",), "int32"), ((), "int64")]
    for name, y in zip(
        "abc", g.custom_op(function, [g.input("x", ("batch", 3)), np.uint8(2)], specs), strict=True
    ):
        g.output(name, y)
    found = hr.Model(g, device).run({"x": X[:rows]}).values()
    for tensor, expected, (_, dtype) in zip(found, function(X[:rows], 2), specs, strict=True):
        np.testing.assert_array_equal(tensor.numpy(), np.array(expected, dtype), strict=True)


def test_the_function_may_change_and_keep_its_arguments(device):
    kept = []

    def function(x):
        kept.append(x)
        x += 1
        return x

    y = run(device, lambda g, x: g.custom_op(function, [x], x) - x)
    run(device, lambda g, x: g.exp(x) * 7)
    assert (y == 1).all()
    np.testing.assert_array_equal(kept, [X + 1])


def test_it_reads_views_and_images_in_the_order_of_their_axes(device):
    def build(g, x):
        images = g.max_pool2d(g.reshape(x, (1, 3, 2, 2)), 1)
        view = g.transpose(g.custom_op(lambda x: x.cumsum(1), [images], images), (0, 3, 2, 1))
        return g.custom_op(lambda x: x.cumsum(1), [view], view)

    x = np.arange(12, dtype="f").reshape(4, 3)
    expected = x.reshape(1, 3, 2, 2).cumsum(1).transpose(0, 3, 2, 1).cumsum(1)
    np.testing.assert_array_equal(run(device, build, x), expected)


def test_it_is_neither_folded_nor_merged(device):
    counts = iter(range(1, 9))
    g = hr.Graph()
    one = g.constant(np.int64(1))
    a, b = (g.custom_op(lambda _: next(counts), [one], one) for _ in range(2))
    g.output("y", g.arange(a + b))
    model = hr.Model(g, device)
    assert [len(model.run({})["y"]) for _ in range(2)] == [1 + 2, 3 + 4]


def test_in_a_loop_whose_length_the_data_decides(device):
    def build(g, x):
        step, state = g.begin_loop(g.cast(g.max(x), "int64"), [x])
        return g.end_loop(step, [g.custom_op(lambda x: x * 2, [state], state)])[0]

    np.testing.assert_array_equal(run(device, build), X * 2**5)


def test_several_threads_at_once(device):
    model = new_model(device)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(lambda shift: model.run({"x": X + shift}), range(16)):
            np.testing.assert_array_equal(found["y"].numpy(), found["hidden"].numpy() ** 2)


@pytest.mark.parametrize("failing", ["function", "gradient"])
@pytest.mark.parametrize("error", [KeyError("mine"), KeyboardInterrupt()])
def test_an_exception_comes_out_as_itself_and_changes_nothing(device, failing, error):
    broken = True
    functions = {"function": np.square, "gradient": square_gradient}

    def fail(*arrays):
        if broken:
            raise error
        return functions[failing](*arrays)

    model = new_model(device, **functions | {failing: fail})
    trainer, before = hr.Trainer(model, hr.SGD(lr=0.1)), weights(model)
    feeder = hr.Feeder(hr.ArraySource({"x": X}), 2, device=device)
    calls = [lambda: trainer.step({"x": X}), lambda: trainer.fit(feeder, progress=False)]
    for call in calls + [lambda: model.run({"x": X})] * (failing == "function"):
        with pytest.raises(type(error)) as raised:
            call()
        assert raised.value is error
        assert raised.traceback[-1].name == "fail"
    assert (weights(model), trainer.steps) == (before, 0)
    with pytest.raises(hr.UnknownNameError):
        model.run({})

    broken = False
    twin = hr.Trainer(new_model(device), hr.SGD(lr=0.1))
    for each in trainer, twin:
        each.step({"x": X})
    assert before != weights(model) == weights(twin.model)


def test_an_exception_leaves_the_callers_buffers_as_they_were():
    buffer = np.zeros_like(X)
    with pytest.raises(ZeroDivisionError):
        new_model(function=lambda _: 1 / 0).run({"x": X}, into={"hidden": buffer})
    assert not buffer.any()


@pytest.mark.parametrize(
    ("function", "error", "cause"),
    [
        (lambda x: x[0], hr.ShapeError, r"result 0 of the custom op 'square' has shape \(3,\)"),
        (lambda x: (x, x), hr.InvalidArgumentError, "must give 1 results, not 2"),
        (lambda x: x * 1j, hr.DTypeError, "complex64, but must be float32"),
        (lambda _: None, hr.ArgumentTypeError, "must be an array, not NoneType"),
    ],
)
def test_a_wrong_result_is_refused(function, error, cause):
    with pytest.raises(error, match=cause):
        new_model(function=function).run({"x": X})


def test_a_gradient_needs_a_gradient_function():
    model = new_model(gradient=None)
    model.run({"x": X})
    with pytest.raises(hr.InvalidArgumentError, match="'square', which has no gradient function"):
        hr.Trainer(model, hr.SGD())


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"function": 1}, hr.ArgumentTypeError, "function must be a function"),
        ({"inputs": []}, hr.InvalidArgumentError, "at least one input"),
        ({"results": []}, hr.InvalidArgumentError, "1 to 1024 results"),
        ({"results": (2, 3)}, hr.ArgumentTypeError, "shape must be a sequence"),
        ({"results": (("steps",), "f")}, hr.ShapeError, "inputs has the axis 'steps'"),
        ({"results": ((-1,), "f")}, hr.ShapeError, "negative extent"),
        ({"results": ((2**62, 4), "f")}, hr.SizeOverflowError, "overflow"),
        ({"name": "taken"}, hr.UnknownNameError, "already has a layer"),
    ],
)
def test_a_refused_op_keeps_nothing(changes, error, cause):
    def function(x):
        return x

    g = hr.Graph()
    x = g.relu(g.input("x", ("batch", 3)), name="taken")
    with pytest.raises(error, match=cause):
        g.custom_op(**{"function": function, "inputs": [x], "results": x} | changes)
    alive = weakref.ref(function)
    del function
    gc.collect()
    assert alive() is None


def test_the_function_lives_as_long_as_a_model_that_includes_it(device):
    def function(x):
        return -x

    alive, g = weakref.ref(function), hr.Graph()
    x = g.input("x", (5, 5))
    g.output("y", g.custom_op(function, [x], x))
    inner, g = hr.Model(g), hr.Graph()
    x = g.input("x", ("batch", 3))
    for _ in range(3):
        x = g.include(inner, {"x": x})["y"]
    g.output("y", x)
    model = hr.Model(g, device)
    del function, inner, g, x
    gc.collect()
    np.testing.assert_array_equal(model.run({"x": X})["y"].numpy(), -X)
    del model
    assert alive() is None


def test_the_profiler_has_a_row_for_it(device):
    rows = {row.name: row for row in new_model(device).profile({"x": X}, True, repeats=1).layers}
    assert (rows["square"].op, rows["square"].shape) == ("custom", (2, 3))
    assert min(rows["square"].forward_ms, rows["square"].backward_ms) > 0


@pytest.mark.parametrize(
    "save",
    [
        lambda model, path: model.save(path.with_suffix(".safetensors")),
        lambda model, path: model.save(path.with_suffix(".onnx")),
        lambda model, path: hr.Trainer(model, hr.SGD()).save(path.with_suffix(".safetensors")),
        lambda model, _: pickle.dumps(model),
    ],
)
def test_saving_names_the_op_and_leaves_files_whole(save, tmp_path):
    files = {tmp_path / "model.safetensors", tmp_path / "model.onnx"}
    for path in files:
        path.write_bytes(b"earlier")
    with pytest.raises(hr.InvalidArgumentError, match=r"'square' cannot be saved.*write_safetens"):
        save(new_model(), tmp_path / "model")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == dict.fromkeys(
        files, b"earlier"
    )


@pytest.mark.parametrize("name", ["model.safetensors", "model.onnx"])
def test_outputs_that_do_not_need_it_can_be_saved(name, tmp_path):
    model = new_model()
    model.save(tmp_path / name, ["hidden"])
    loaded = hr.load(tmp_path / name)
    np.testing.assert_allclose(loaded.run({"x": X})["hidden"], model.run({"x": X})["hidden"], 1e-6)


FORKING = """
import os, threading, numpy as np, headrace as hr

inside, forked = threading.Event(), threading.Event()

def function(x):
    inside.set()
    forked.wait()
    return x

g = hr.Graph()
w = g.parameter("w", 1)
g.output("y", g.custom_op(function, [w], w))
thread = threading.Thread(target=hr.Model(g).run, args=[{}])
thread.start()
inside.wait()
if os.fork() == 0:
    os._exit(0)
forked.set()
thread.join()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it has no fork")
def test_a_fork_does_not_wait_for_a_function_that_needs_the_interpreter():
    subprocess.run([sys.executable, "-Wignore", "-c", FORKING], check=True, timeout=120)


def test_the_gradient_of_an_integer_input_is_ignored():
    g = hr.Graph()
    x, count = g.input("x", (2,)), g.input("count", (2,), "int64")
    y = g.custom_op(np.multiply, [x, count], x, lambda x, count, y, dy: (dy * count, dy * x))
    g.output("loss", g.sum(y))
    found = hr.Model(g).gradients({"x": np.ones(2), "count": np.array([3, 4])}, wrt=["x"])
    assert found["x"].tolist() == [3, 4]
