"""Whether the device is a GPU or the emulator, and timing that waits for it."""

import contextlib
import ctypes
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import headrace as hr
from benchmarks import machine
from benchmarks.harness import Contender, Result, UnavailableError
from headrace import _library

T = TypeVar("T")

DEVICE = "cuda"
EMULATED = hasattr(ctypes.CDLL(_library.path), "hr_emulator_get")


def sized(real: T, rehearsal: T) -> T:
    return rehearsal if EMULATED else real


ROUNDS = sized(9, rehearsal=2)


def require_device() -> None:
    if reason := hr.cuda_unavailable_reason():
        raise UnavailableError(f"{reason} (`make gpu-check` builds and runs this suite)")


def labelled(result: Result) -> Result:
    """A rehearsal's result says that it is one, and has no target."""
    rehearsed = Result(f"[emulator, no GPU] {result.name}", result.value, result.unit)
    return sized(result, rehearsal=rehearsed)


def program(name: str) -> Path:
    return machine.program(sized(name, rehearsal=f"{name}_emulated"))


@contextlib.contextmanager
def variable(name: str, value: str) -> Iterator[None]:
    """Sets one of the environment variables that Headrace reads at every call."""
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]


def queued(
    call: Callable[[], object],
    repeats: int,
    work: float = 1,
    finish: Callable[[], object] = lambda: hr.synchronize(DEVICE),
) -> Contender:
    """A contender that repeats `call`, which does `work` each time, until the device is done."""

    def contender() -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        finish()
        return work * repeats / (time.perf_counter() - start)

    return contender
