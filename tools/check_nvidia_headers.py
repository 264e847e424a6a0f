"""Compares what Headrace declares of cuBLAS and NCCL with their real headers and libraries.

Each enumerator and struct of those declarations has its real name in a comment.
"""

import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gpu_check import ROOT, nvidia_wheel

CUDA = ROOT / "core/kernels/cuda"

# Turns a type of Headrace's into the one that the real header should have in its place.
PRELUDE = """
#include <cstddef>
#include <type_traits>
template <class T> struct Real { using type = T; };
template <class T> struct Real<T*> { using type = typename Real<T>::type*; };
template <class T> struct Real<const T> { using type = const typename Real<T>::type; };
template <class Result, class... Arguments> struct Real<Result(Arguments...)> {
  using type = typename Real<Result>::type(typename Real<Arguments>::type...);
};
"""


@dataclass(frozen=True)
class Library:
    prefix: str  # Of its functions and files, and Headrace's namespace for it.
    headers: tuple[str, ...]
    declarations: Path
    loader: Path


LIBRARIES = (
    Library(
        "cublas",
        ("cublas_v2.h", "cublasLt.h"),
        CUDA / "blas/cublas_api.hpp",
        CUDA / "blas/library.hpp",
    ),
    Library("nccl", ("nccl.h",), CUDA / "nccl/nccl_api.hpp", CUDA / "nccl/nccl.cpp"),
)


def stands_for(ours: str, real: str) -> str:
    return f"template <> struct Real<ours::{ours}> {{ using type = {real}; }};"


def type_assertions(declarations: str) -> list[str]:
    lines = []
    for enum, body in re.findall(r"enum class (\w+)[^{]*\{([^}]*)\}", declarations):
        pairs = re.findall(r"(\w+) = -?\d+, +// (\w+)", body)
        if len(pairs) != body.count("="):
            sys.exit(f"An enumerator of {enum} does not name the real one.")
        real = f"decltype({pairs[0][1]})"
        lines += [stands_for(enum, real), f"static_assert(sizeof(ours::{enum}) == sizeof({real}));"]
        lines += [f"static_assert(int(ours::{enum}::{a}) == int({b}));" for a, b in pairs]
    for ours, real in re.findall(r"struct (\w+)(?:;| \{) +// (?!NOLINT)(\w+)", declarations):
        lines.append(stands_for(ours, real))
    for ours, real, body in re.findall(r"struct (\w+) \{ +// (\w+)([^}]*)\}", declarations):
        lines.append(f"static_assert(sizeof(ours::{ours}) == sizeof({real}));")
        lines += [
            f"static_assert(offsetof(ours::{ours}, {field}) == offsetof({real}, {field}));"
            for field in re.findall(r"(\w+)(?:\[\d+\])?;", body)
        ]
    return lines


def check(library: Library, compile_text: Callable[..., subprocess.CompletedProcess[str]]) -> None:
    """`compile_text` takes a source, and more options for nvcc."""
    prefix = library.prefix
    wheel = nvidia_wheel(prefix) or sys.exit(f"NVIDIA's wheel of {prefix} is not installed.")
    declarations = library.declarations.read_text()
    functions = re.findall(r"using (\w+) =[^;(]*\(", declarations)
    lines = [
        *(f'#include "{header}"' for header in (*library.headers, library.declarations)),
        f"namespace ours = hr::{prefix};",
        PRELUDE,
        *type_assertions(declarations),
        # An assignment and not a comparison, since C++ has overloads of some of them.
        *(
            f"[[maybe_unused]] Real<ours::{name}>::type* const k{name} = {prefix}{name};"
            for name in functions
        ),
    ]
    result = compile_text("\n".join(lines), "-isystem", str(wheel / "include"))
    if result.returncode != 0:
        name = library.declarations.name
        sys.exit(f"{name} differs from the real header:\n{result.stdout}{result.stderr}")

    pattern = rf'{prefix}::(\w+)\* \w+ =\s*\w+\.function\("{prefix}\1"\)'
    loaded = re.findall(pattern, library.loader.read_text())
    if not functions or sorted(loaded) != sorted(functions):
        sys.exit(f"{loaded} are loaded by their own names, but {functions} are declared.")
    files = sorted(wheel.glob(f"lib/lib{prefix}*.so.*"))
    table = subprocess.check_output(["nm", "-D", "--defined-only", *files], text=True)
    exported = set(re.findall(rf" {prefix}(\w+)", table))
    if missing := set(functions) - exported:
        sys.exit(f"lib{prefix} does not export {sorted(missing)}.")
