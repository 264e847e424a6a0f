"""For what a process can do only once, such as start CUDA or exit."""

import os
import subprocess
import sys
from pathlib import Path

PRELUDE = """
import os
import headrace as hr
from cuda_support import *
from emulator_control import Emulator

def attempt(call):
    try:
        call()
        print("worked")
    except hr.Error as error:
        print(type(error).__name__, error, flush=True)
"""


def run_python(code, **environment):
    """The lines that a fresh process prints."""
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    return subprocess.check_output(
        [sys.executable, "-c", PRELUDE + code],
        env={**os.environ, "PYTHONPATH": path, **environment},
        text=True,
        timeout=120,
    ).splitlines()
