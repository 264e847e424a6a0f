"""Checks the CUDA build on a machine that needs no GPU.

It needs nvcc, CMake, Ninja and the nvidia-cublas wheel, and fails if one of them is missing.
"""

import argparse
import ctypes
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from gpu_check import GPU_TARGETS, ROOT, cublas_wheel

SPILLING_KERNEL = """
__global__ void __launch_bounds__(1024, 1) spill(volatile float* data) {
  float held[100];
#pragma unroll
  for (int i = 0; i < 100; ++i) held[i] = data[i];
#pragma unroll
  for (int i = 0; i < 100; ++i) data[i] = held[99 - i];
}
"""

# Turns a type of cublas_api.hpp into the one that cuBLAS's header should have in its place.
PROTOTYPE_PRELUDE = """
#include <cublas_v2.h>
#include <type_traits>
#include "kernels/cuda/blas/cublas_api.hpp"
using namespace hr::cublas;
template <class T> struct Real { using type = T; };
template <class Result, class... Arguments> struct Real<Result(Arguments...)> {
  using type = typename Real<Result>::type(typename Real<Arguments>::type...);
};
"""
ENUMS = {
    "Status": {
        "success": "CUBLAS_STATUS_SUCCESS",
        "allocation_failed": "CUBLAS_STATUS_ALLOC_FAILED",
    },
    "Operation": {"none": "CUBLAS_OP_N", "transpose": "CUBLAS_OP_T"},
    "MathMode": {"float32": "CUBLAS_DEFAULT_MATH", "tf32": "CUBLAS_TF32_TENSOR_OP_MATH"},
}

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


def check_cublas(folder: Path) -> None:
    """Every function and constant of cublas_api.hpp, against the real header and library."""
    wheel = cublas_wheel() or sys.exit("The nvidia-cublas wheel is not installed.")
    header = (ROOT / "core/kernels/cuda/blas/cublas_api.hpp").read_text()
    lines = [PROTOTYPE_PRELUDE]
    for enum, body in re.findall(r"enum class (\w+)[^{]*\{([^}]*)\}", header):
        real = f"decltype({next(iter(ENUMS[enum].values()))})"
        lines.append(f"template <> struct Real<{enum}> {{ using type = {real}; }};")
        lines.append(f"static_assert(sizeof({enum}) == sizeof({real}));")
        lines += [
            f"static_assert(int({enum}::{name}) == int({ENUMS[enum][name]}));"
            for name in re.findall(r"(\w+) =", body)
        ]
    functions = re.findall(r"using (\w+) =[^;(]*\(", header)
    lines += [
        f"static_assert(std::is_same_v<Real<{name}>::type, decltype(cublas{name})>);"
        for name in functions
    ]
    result = compile_text(folder, "\n".join(lines), "-isystem", str(wheel / "include"))
    if result.returncode != 0:
        sys.exit(f"cublas_api.hpp differs from cuBLAS's header:\n{result.stdout}{result.stderr}")

    loader = (ROOT / "core/kernels/cuda/blas/blas.cpp").read_text()
    loaded = re.findall(r'cublas::(\w+)\* \w+ =\s*library.function\("cublas\1"\)', loader)
    if not functions or sorted(loaded) != sorted(functions):
        sys.exit(f"blas.cpp loads {loaded} by their own names, but {functions} are declared.")
    ctypes.CDLL(str(next(wheel.glob("lib/libcublasLt.so.*"))))
    library = ctypes.CDLL(str(next(wheel.glob("lib/libcublas.so.*"))))
    if missing := [name for name in functions if not hasattr(library, f"cublas{name}")]:
        sys.exit(f"libcublas does not export {missing}.")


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
        check_cublas,
        check_training_without_a_gpu,
        check_exports,
    )
    for check in checks:
        check(folder)
        print(f"passed: {check.__name__}", flush=True)


if __name__ == "__main__":
    main()
