"""Code compiled for one instruction set must not run on a processor without it.

It would if the linker chose its copy of an inline function for everyone, or if it ran at load.
"""

import subprocess

import pytest

import headrace as hr


def hazards(object_file):
    symbols = subprocess.check_output(
        ["nm", "--defined-only", "--demangle", object_file], text=True
    )
    found = [line for line in symbols.splitlines() if line.split()[1] == "W"]
    sections = subprocess.check_output(
        ["readelf", "--section-headers", "--wide", object_file], text=True
    )
    return found + [name for name in (".init_array", ".ctors") if name in sections]


def test_no_isa_object_has_weak_functions_or_static_initialisers(build_dir):
    objects = list(build_dir.glob("CMakeFiles/*/core/kernels/cpu/simd/*.o"))
    targets = {path.relative_to(build_dir).parts[1] for path in objects}
    assert len(targets) >= len({isa.removesuffix("_amd") for isa in hr.available_isas()})
    assert {str(path): found for path in objects if (found := hazards(path))} == {}


@pytest.mark.parametrize(
    ("source", "hazard"),
    [
        ("inline int shared() { return 1; } auto* address = shared;", "shared()"),
        ("int compute(); int value = compute();", ".init_array"),
    ],
)
def test_a_planted_hazard_is_found(tmp_path, source, hazard):
    subprocess.run(
        ["c++", "-xc++", "-c", "-", "-o", tmp_path / "planted.o"],
        input=source,
        text=True,
        check=True,
    )
    (found,) = hazards(tmp_path / "planted.o")
    assert hazard in found
