"""Checks the CUDA build on a machine that needs no GPU.

It needs nvcc, CMake, Ninja and the wheels of cuBLAS and NCCL, and fails if one of them is missing.
"""

import argparse
import ctypes
import functools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import check_nvidia_headers
from gpu_check import GPU_TARGETS, ROOT

SPILLING_KERNEL = """
__global__ void __launch_bounds__(1024, 1) spill(volatile float* data) {
  float held[100];
#pragma unroll
  for (int i = 0; i < 100; ++i) held[i] = data[i];
#pragma unroll
  for (int i = 0; i < 100; ++i) data[i] = held[99 - i];
}
"""

TRAINING = """
import headrace as hr
from cuda_support import network, samples

assert hr.devices() == ["cpu"], hr.devices()
trainer = hr.Trainer(hr.Model(network(), "auto"), hr.Adam(lr=0.01))
losses = trainer.fit(hr.Feeder(hr.ArraySource(samples(1000)), device="auto"), epochs=20)
assert losses[-1] < losses[0] / 2, losses
try:
    hr.Model(network(), "cuda")
except hr.DeviceError as error:
    print(error)
"""


def build(folder: Path) -> None:
    """With HEADRACE_WERROR, a warning or a spilled register in any kernel fails the build."""
    options = ["-DHEADRACE_CUDA=ON", "-DHEADRACE_TESTS=ON", "-DHEADRACE_WERROR=ON"]
    subprocess.run(
        ["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "--log-level=WARNING", *options],
        check=True,
    )
    nvcc_command(folder)
    jobs = str(len(os.sched_getaffinity(0)))
    subprocess.run(["cmake", "--build", folder, "-j", jobs, "--target", *GPU_TARGETS], check=True)


def nvcc_command(folder: Path) -> list[str]:
    """How the build compiles a kernel, up to the names of its files."""
    for entry in json.loads((folder / "compile_commands.json").read_text()):
        if entry["file"].endswith(".cu") and "headrace_cuda.dir" in entry["command"]:
            words = shlex.split(entry["command"])
            return words[: words.index("-c")]
    sys.exit("The build has no CUDA back end: is nvcc, 12 or later, on PATH?")


def compile_text(folder: Path, source: str, *options: str) -> subprocess.CompletedProcess[str]:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "check.cu")
        path.write_text(source)
        command = [*nvcc_command(folder), *options, "-c", str(path), "-o", f"{path}.o"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def check_that_spills_fail(folder: Path) -> None:
    result = compile_text(folder, SPILLING_KERNEL)
    if result.returncode == 0 or "spill stores" not in result.stderr:
        sys.exit(f"A kernel that spills registers was not refused for it:\n{result.stderr}")


def check_machine_code(folder: Path) -> None:
    """A card without any needs a driver as new as the toolkit."""
    version = subprocess.check_output([nvcc_command(folder)[0], "--version"], text=True)
    wanted = {"75", "80", "90"}
    if tuple(map(int, re.findall(r"release (\d+)\.(\d+)", version)[0])) >= (12, 8):
        wanted |= {"100", "120"}
    result = compile_text(folder, "__global__ void kernel() {}", "-Xptxas=-v")
    if missing := wanted - set(re.findall(r"for 'sm_(\d+)'", result.stderr)):
        sys.exit(f"The build has no machine code for {sorted(missing)}:\n{result.stderr}")


def check_declarations(folder: Path) -> None:
    for library in check_nvidia_headers.LIBRARIES:
        check_nvidia_headers.check(library, functools.partial(compile_text, folder))


def check_training_without_a_gpu(folder: Path) -> None:
    """A machine that does have a driver has its GPUs hidden instead."""
    try:
        ctypes.CDLL("libcuda.so.1")
        reason = "sees no GPU"
    except OSError:
        reason = "no NVIDIA driver"
    environment = os.environ | {
        "HEADRACE_LIBRARY": str(folder / "libheadrace.so"),
        "PYTHONPATH": os.pathsep.join([str(ROOT / "python"), str(ROOT / "tests/cuda")]),
        "CUDA_VISIBLE_DEVICES": "",
    }
    refusal = subprocess.check_output([sys.executable, "-c", TRAINING], env=environment, text=True)
    if reason not in refusal:
        sys.exit(f'device="cuda" should be refused with "{reason}", but got: {refusal}')


def check_exports(folder: Path) -> None:
    """The static runtime must stay private, or it could be mixed up with PyTorch's."""
    table = subprocess.check_output(["nm", "-D", folder / "libheadrace.so"], text=True)
    if leaked := re.findall(r" (_*cu(?:da|blas|[A-Z])\w*|hr_emulator\w*)", table):
        sys.exit(f"The library exports or imports {leaked}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "build_dir",
        nargs="?",
        type=Path,
        default=ROOT / "build/cuda",
        help="naming an existing CPU-only build turns CUDA on in it, and compiles only the rest",
    )
    folder = parser.parse_args().build_dir.resolve()
    checks = (
        build,
        check_that_spills_fail,
        check_machine_code,
        check_declarations,
        check_training_without_a_gpu,
        check_exports,
    )
    for check in checks:
        check(folder)
        print(f"passed: {check.__name__}", flush=True)


if __name__ == "__main__":
    main()
