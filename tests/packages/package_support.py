"""What `make dist` wrote, and a user's shell in which nothing of the checkout can be reached."""

import os
import re
import subprocess

from header import ROOT, version

DIST = ROOT / "dist"
VERSION = version()
PLATFORMS = os.environ.get("HEADRACE_PLATFORMS", "linux-x64").split()
MOST_BYTES = 15_000_000


def package(pattern):
    found = list(DIST.glob(pattern))
    assert len(found) == 1, f"dist/ should hold one {pattern}, as after `make dist`: {found}"
    return found[0]


def run(folder, *command, **variables):
    """Gives the output of a command that must succeed."""
    ours = ("HEADRACE_", "PYTHONPATH", "LD_LIBRARY_PATH", "MAKE")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    result = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=environment | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def accuracy(printed):
    return float(re.search(r"accuracy\W+([\d.]+)", printed)[1])
