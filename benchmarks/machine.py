"""What the benchmarks run on and with: the processor, the built programs and the peer."""

import json
import os
import platform
import re
import subprocess
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import headrace as hr
from benchmarks.harness import UnavailableError

ROOT = Path(__file__).resolve().parent.parent
BUILD_DIR = Path(os.environ.get("HEADRACE_BUILD_DIR", ROOT / "build" / "native")).resolve()


def program(name: str) -> Path:
    """What programs/<name>.c builds to. "<name>_emulated" is the same on the emulated GPU."""
    path = BUILD_DIR / "benchmarks" / name
    if not path.exists():
        raise FileNotFoundError(f"{path} is not built; `make bench` builds it")
    return path


def run_json(*command: object) -> dict[str, Any]:
    """Runs a program whose last line of output is a JSON object."""
    output = subprocess.check_output([str(word) for word in command], text=True, cwd=ROOT)
    fields: dict[str, Any] = json.loads(output.splitlines()[-1])
    return fields


@cache
def fma_peak() -> float:
    """The float32 GFLOP/s that Headrace's threads could reach, with the widest vectors at hand."""
    return float(run_json(program("fma_peak"), hr.get_num_threads())["gflops"])


def import_torch() -> ModuleType:
    """PyTorch, with as many threads as Headrace has."""
    try:
        import torch
    except ImportError as error:
        raise UnavailableError("PyTorch is not installed") from error
    torch.set_num_threads(hr.get_num_threads())
    return torch


def describe() -> dict[str, object]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
    return {
        "processor": model[1] if model else platform.machine(),
        "isa": hr.isa(),
        "threads": hr.get_num_threads(),
        "fma_peak_gflops": fma_peak(),
    }
