"""Finds and runs what `tools/dotnet.sh build dotnet/Headrace.slnx -c Release` has built."""

import functools
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@functools.cache
def dotnet_root():
    command = [ROOT / "tools" / "dotnet.sh", "--root"]
    return Path(subprocess.check_output(command, text=True).strip())


def assembly(project):
    path = ROOT / "build" / "dotnet" / "bin" / project / "release" / f"{project}.dll"
    assert path.exists(), f"{path} has not been built: run `make dotnet`"
    return path


def library(build_dir):
    return str(Path(os.environ.get("HEADRACE_LIBRARY") or build_dir / "libheadrace.so").resolve())


def command(project):
    return [dotnet_root() / "dotnet", assembly(project)]


def output(arguments, build_dir):
    """What a program prints, which must succeed and complain of nothing."""
    environment = {
        **os.environ,
        "HEADRACE_LIBRARY": library(build_dir),
        "PYTHONPATH": str(ROOT / "python"),
    }
    result = subprocess.run(
        arguments, env=environment, capture_output=True, text=True, timeout=300, check=False
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
