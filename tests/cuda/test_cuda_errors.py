"""What goes wrong with a GPU is named, and leaves the program able to go on."""

import numpy as np
import pytest
from cuda_support import doubler, samples, sgd_trainer, weights
from fresh_process import run_python

import headrace as hr

pytestmark = pytest.mark.cuda


@pytest.mark.emulator
@pytest.mark.parametrize(
    ("machine", "cause", "remedy"),
    [
        ("driver_version=0", "no NVIDIA driver", "install one"),
        ("driver_version=12040", "too old: it supports CUDA 12.4", "update the driver"),
        ("devices=0", "sees no GPU", "CUDA_VISIBLE_DEVICES"),
    ],
)
def test_an_unavailable_device_says_why_and_what_to_do(machine, cause, remedy):
    code = """
attempt(lambda: hr.Model(network(), "cuda"))
print(hr.devices(), hr.Model(network(), "auto").device)
from headrace.cli.info import print_info
print_info()
"""
    error, devices, *info = run_python(code, HEADRACE_EMULATOR=machine)
    assert error.startswith("DeviceError") and cause in error and remedy in error
    assert devices == "['cpu'] cpu"
    assert cause in info[-1]


@pytest.mark.emulator
def test_auto_passes_over_a_card_that_the_build_has_no_code_for():
    code = """
print(hr.Model(network(), "auto").device, doubler("auto")(np.ones(1, np.float32)).item())
print(hr.cuda_unavailable_reason())
attempt(lambda: hr.Model(network(), "cuda"))
attempt(lambda: hr.Transferer("cuda:1"))
"""
    machine = "chip=t4,machine_code=0,driver_version=13000"
    chosen, *complaints = run_python(code, HEADRACE_EMULATOR=machine)
    assert chosen == "cpu 2.0"
    assert [line.startswith("DeviceError") for line in complaints] == [False, True, True]
    for line in complaints:
        assert "update the driver to one for CUDA 13.1" in line and "ARCHITECTURES=75" in line


@pytest.mark.emulator
@pytest.mark.parametrize("machine", ["machine_code=0", "driver_version=13000"])
def test_either_machine_code_or_a_new_driver_will_do(machine):
    code = 'print(doubler("auto")(np.ones(1, np.float32)).device)'
    assert run_python(code, HEADRACE_EMULATOR=machine) == ["cuda:0"]


@pytest.mark.emulator
def test_without_cublas_batches_still_move_and_a_model_says_what_to_install():
    code = """
convert = {"x": hr.Conversion("float32", scale=0.5)}
batch, = hr.Feeder(hr.ArraySource(samples(4)), device="cuda", convert=convert)
print((batch["x"].numpy() == samples(4)["x"] / 2).all())
attempt(lambda: doubler("cuda"))
Emulator()["cublas"] = 1
attempt(lambda: doubler("cuda"))
"""
    moved, error, second_try = run_python(code, HEADRACE_EMULATOR="cublas=0")
    assert moved == "True"
    assert error.startswith("DeviceError") and "cuBLAS" in error and "headrace[cuda]" in error
    assert second_try == "worked"


@pytest.mark.emulator
@pytest.mark.parametrize(("setting", "products"), [("", "0"), ("1", "2")])
def test_tf32_is_opt_in_and_only_the_named_device_is_started(setting, products):
    code = """
hr.Model(network(), "cuda:1").run(samples(2))
emulator = Emulator()
print(emulator["tf32_products"], bin(emulator["contexts"]))
"""
    assert run_python(code, HEADRACE_TF32=setting) == [f"{products} 0b10"]


@pytest.mark.emulator
def test_tf32_rounds_dense_layers_and_leaves_winograd_within_its_bound():
    code = """
x, dy = np.random.default_rng(0).standard_normal((2, 2, 64, 8, 64), np.float32)

def results(layer, device):
    g = hr.Graph()
    y = layer(g, g.input("x", x.shape))
    g.output("y", y)
    g.output("score", g.sum(y * g.input("dy", dy.shape)))
    model, inputs = hr.Model(g, device), {"x": x, "dy": dy}
    gradients = model.gradients(inputs, "score", ["x", "layer.weight"])
    return [t.numpy() for t in (model.run(inputs, ["y"])["y"], *gradients.values())]

for layer in (
    lambda g, x: g.conv2d(x, 64, 3, padding=1, algorithm="winograd_4", name="layer"),
    lambda g, x: g.dense(x, 64, name="layer"),
):
    pairs = zip(results(layer, "cpu"), results(layer, "cuda"))
    print(max(abs(ours - exact).max() / abs(exact).max() for exact, ours in pairs))
"""
    winograd, dense = map(float, run_python(code, HEADRACE_TF32="1"))
    assert winograd < 1e-5 < dense < 1e-3


def test_a_bad_tf32_setting_is_refused():
    (error,) = run_python('attempt(lambda: doubler("cuda"))', HEADRACE_TF32="yes")
    assert error.startswith("InvalidArgumentError") and "HEADRACE_TF32 must be 0 or 1" in error


def test_a_device_that_does_not_exist_lists_those_that_do():
    with pytest.raises(hr.DeviceError, match="'cuda:0'"):
        hr.zeros((1,), device="cuda:99")


def test_a_forked_child_is_refused_and_may_release_what_it_inherited():
    code = """
trainer = sgd_trainer("cuda")
loss = trainer.step(samples(4), ["loss"])["loss"]
if os.fork() == 0:
    attempt(lambda: trainer.step(samples(4)))
    attempt(loss.item)
    del trainer, loss
    os._exit(0)
print(os.wait()[1])
attempt(loss.item)
"""
    *errors, child_status, in_parent = run_python(code, PYTHONWARNINGS="ignore")
    assert [error.startswith("StateError") and "fork" in error for error in errors] == [True] * 2
    assert (child_status, in_parent) == ("0", "worked")


def test_running_out_of_device_memory_is_survived(device):
    trainer, untroubled = sgd_trainer(device), sgd_trainer(device)
    with pytest.raises(hr.OutOfMemoryError, match="device memory on cuda:0"):
        hr.zeros((1 << 45,), device=device)
    for each in trainer, untroubled:
        each.step(samples(8))
    np.testing.assert_array_equal(weights(trainer.model), weights(untroubled.model))


@pytest.mark.emulator
def test_a_step_that_does_not_fit_changes_nothing(emulator):
    trainer = sgd_trainer("cuda")
    before = weights(trainer.model)
    batch = hr.Transferer("cuda").submit(samples(5000))
    hr.empty_cache("cuda")
    limit, emulator["memory_limit"] = emulator["memory_limit"], 0
    with pytest.raises(hr.OutOfMemoryError, match="emulator, not a GPU"):
        trainer.step(batch)
    emulator["memory_limit"] = limit
    np.testing.assert_array_equal(weights(trainer.model), before)
    trainer.step(batch)
    assert (weights(trainer.model) != before).any()


@pytest.mark.emulator
def test_cached_memory_is_given_up_before_memory_runs_out():
    """In a fresh process, since the limit counts the workspace of any cuBLAS that has started."""
    code = """
Emulator()["memory_limit"] = 24 << 20
for size in 14, 16, 18:
    print(hr.zeros((size << 20,), "uint8", "cuda").numpy().any())
"""
    assert run_python(code) == ["False"] * 3


def test_tensors_move_between_devices():
    values = np.arange(5, dtype=np.float32)
    for source in hr.devices()[1:]:
        for target in hr.devices()[1:]:
            moved = doubler(source)(values).to(target)
            assert moved.device == target
            np.testing.assert_array_equal(doubler(target)(moved).numpy(), values * 4)
