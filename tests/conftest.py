"""Options, markers and fixtures that all the Python-driven tests share.

The suite runs once in full on the CPU, and its `device` tests run again with `--device=cuda`,
on the emulator or on a real GPU.
"""

import ctypes
import os
import signal
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
MARKERS = {
    "device": "runs on the device that --device names; implied by the `device` fixture",
    "cuda": "needs a CUDA device, real or emulated",
    "emulator": "needs the emulator itself; implies `cuda`",
    "float32": "holds only at that precision, so a run with --precision leaves it out",
}

# These need PyTorch, the cross builds or the packages, and run when their folder is named.
collect_ignore = ["peers", "models", "cross", "packages"]


def pytest_addoption(parser):
    parser.addoption("--device", default="cpu", help="where the `device` tests run")
    parser.addoption("--precision", default="float32", help="that of their models on a GPU")


def pytest_configure(config):
    # A background job ignores Ctrl-C, and the programs that test it would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")


@pytest.hookimpl(tryfirst=True)  # The markers must be in place before `-m` selects by them.
def pytest_collection_modifyitems(config, items):
    on_cpu = config.getoption("--device") == "cpu"
    emulated = "emulated" in Path(os.environ.get("HEADRACE_LIBRARY", "")).name
    kept, deselected = [], []
    for item in items:
        needs_emulator = item.get_closest_marker("emulator") is not None
        needs_cuda = needs_emulator or item.get_closest_marker("cuda") is not None
        if needs_cuda or "device" in item.fixturenames:
            item.add_marker("device")
        unfit = (needs_cuda and on_cpu) or (needs_emulator and not emulated)
        (deselected if unfit else kept).append(item)
    config.hook.pytest_deselected(items=deselected)
    items[:] = kept


@pytest.fixture(scope="session")
def device(request):
    return request.config.getoption("--device")


@pytest.fixture(scope="session", autouse=True)
def default_precision(request):
    """With the emulator's rounding off, float32's tests also hold the other precisions' kernels."""
    precision = request.config.getoption("--precision")
    if precision == "float32":
        yield
        return
    import headrace as hr

    create = hr.Model.__init__

    def create_at_precision(model, graph, device="cpu", seed=0):
        create(model, graph, device, seed, "float32" if device == "cpu" else precision)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hr.Model, "__init__", create_at_precision)
        yield


@pytest.fixture(scope="session")
def build_dir():
    return Path(os.environ.get("HEADRACE_BUILD_DIR", ROOT / "build" / "native")).resolve()


@pytest.fixture(scope="session")
def op_signatures(build_dir):
    signatures = ctypes.CDLL(build_dir / "libheadrace.so").hr_op_signatures
    signatures.restype = ctypes.c_char_p
    return signatures().decode().splitlines()
