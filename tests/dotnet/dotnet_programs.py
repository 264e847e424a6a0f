"""Finds and runs what `tools/dotnet.sh build dotnet/Headrace.slnx -c Release` has built."""

import functools
import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


# What tools/dotnet.sh is asked, for what runs each target.
RUNTIMES = {"net10.0": ["--root"], "net8.0": ["--root", "8"], "netstandard2.1": ["--mono"]}


@functools.cache
def runtime(target="net10.0"):
    """The path of `dotnet` or of `mono`."""
    command = [ROOT / "tools" / "dotnet.sh", *RUNTIMES[target]]
    found = Path(subprocess.check_output(command, text=True).strip())
    return found / "dotnet" if found.is_dir() else found


def dotnet_root():
    return runtime().parent


def cases(on_device):
    """Read from the sources, so that collecting the tests needs no .NET."""
    return [
        f"{path.stem}.{name}"
        for path in sorted((Path(__file__).parent / "Cases").glob("*Cases.cs"))
        for name, takes in re.findall(r"public static [\w ]+ (\w+)\((.*?)\)", path.read_text())
        if bool(takes) == on_device
    ]


def assembly(project, target="net10.0"):
    folder = "release" if target == "net10.0" else f"release_{target}"
    path = ROOT / "build" / "dotnet" / "bin" / project / folder / f"{project}.dll"
    assert path.exists(), f"{path} has not been built: run `make dotnet`"
    return path


def library(build_dir):
    return str(Path(os.environ.get("HEADRACE_LIBRARY") or build_dir / "libheadrace.so").resolve())


def command(project):
    return [runtime(), assembly(project)]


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
