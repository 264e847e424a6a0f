"""What only a .NET process of its own can show."""

import json
import os
import shutil
import subprocess

import generate_pinvoke
from dotnet_programs import assembly, command, dotnet_root, library, output


def test_declarations_follow_the_header():
    written = generate_pinvoke.OUTPUT.read_text(encoding="utf-8")
    assert written == generate_pinvoke.generate(), "run tools/generate_pinvoke.py"


def test_the_plain_loop_needs_no_collection_and_keeps_memory_flat(device, build_dir):
    steps = 100_000 if device == "cpu" else 300  # The emulator is slow.
    seen = json.loads(output([*command("Headrace.Tests"), "loop", device, str(steps)], build_dir))
    assert seen["managed_bytes_per_step"] < 1024
    assert seen["full_collections"] == 0
    # A batch has 16 KiB, and how many are prefetched at any moment varies.
    assert seen["native_growth"] < 256 << 10
    assert seen["resident_growth"] < 32 << 20


def test_the_example_with_its_own_source_learns(build_dir):
    assert float(output(command("OwnSource"), build_dir).split()[-1]) > 0.9


def test_the_library_is_found_beside_the_assembly_or_the_places_are_named(build_dir, tmp_path):
    built = assembly("OwnSource")
    folder = shutil.copytree(built.parent, tmp_path / "app", ignore=shutil.ignore_patterns("*.so"))

    def run(named):
        program = [dotnet_root() / "dotnet", folder / built.name]
        environment = {**os.environ, "HEADRACE_LIBRARY": named}
        return subprocess.run(program, env=environment, capture_output=True, text=True, check=False)

    assert str(folder / "libheadrace.so") in run("").stderr
    shutil.copy(library(build_dir), folder / "libheadrace.so")
    assert run("").returncode == 0
    assert str(tmp_path / "absent.so") in run(str(tmp_path / "absent.so")).stderr
