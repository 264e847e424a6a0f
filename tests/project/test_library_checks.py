"""Each binding refuses a library that does not suit it, and names the file and the cause."""

import os
import platform
import subprocess
import sys

import header
import pytest
from dotnet_programs import command

MAJOR, MINOR, PATCH = map(int, header.version().split("."))
OTHER_MACHINE, OTHER_NAMES = (
    (62, ("x86-64", "x64")) if platform.machine() == "aarch64" else (183, ("arm64",))
)


@pytest.fixture(params=["Python", "C#"])
def refusal(request):
    def of(library):
        python = [sys.executable, "-c", "import headrace"]
        changes = {"HEADRACE_LIBRARY": str(library), "PYTHONPATH": str(header.ROOT / "python")}
        result = subprocess.run(
            python if request.param == "Python" else command("OwnSource"),
            env=os.environ | changes,
            capture_output=True,
            text=True,
        )
        assert result.returncode != 0
        kind = "ImportError: " if request.param == "Python" else "DllNotFoundException: "
        message = result.stderr.partition(kind)[2].partition("\n")[0]
        assert str(library) in message, result.stderr
        return message

    return of


def compile_library(folder, source):
    path = folder / "libheadrace.so"
    words = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(words, input=source, text=True, check=True)
    return path


@pytest.mark.parametrize("version", ["0.1.99", f"{MAJOR + 1}.{MINOR}.{PATCH}"])
def test_an_older_library_or_another_major_version(refusal, tmp_path, version):
    source = f'const char* hr_version(void) {{ return "{version}"; }}'
    message = refusal(compile_library(tmp_path, source))
    assert f"is version {version}" in message
    assert f"needs {header.version()}" in message


def test_a_library_of_something_else(refusal, tmp_path):
    assert "hr_version" in refusal(compile_library(tmp_path, "int other;"))


def test_a_library_for_another_processor(refusal, tmp_path):
    path = compile_library(tmp_path, "int other;")
    with path.open("r+b") as file:
        file.seek(18)  # ELF's e_machine.
        file.write(OTHER_MACHINE.to_bytes(2, "little"))
    built_for = refusal(path).partition("it is built for ")[2].partition(",")[0]
    assert built_for.endswith(OTHER_NAMES)


def test_a_library_for_windows(refusal, tmp_path):
    path = tmp_path / "libheadrace.dll"
    path.write_bytes(b"MZ".ljust(60, b"\0") + b"\x40\0\0\0PE\0\0\x64\x86")
    assert "it is built for win" in refusal(path).lower()


def test_a_missing_library(refusal, tmp_path):
    message = refusal(tmp_path / "absent.so")
    assert "no such file" in message or "was not found" in message
