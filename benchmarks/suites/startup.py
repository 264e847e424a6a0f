"""What `import headrace` adds to numpy's import, and the sizes of the packages in dist/."""

import subprocess
import sys
from collections.abc import Iterator

from benchmarks.harness import Result, Samples
from benchmarks.machine import ROOT

ROUNDS = 21
TIMED_IMPORT = """
import sys, time, numpy
sys.dont_write_bytecode = False
start = time.perf_counter()
import headrace
print(time.perf_counter() - start)
"""


def import_milliseconds() -> float:
    return 1000 * float(subprocess.check_output([sys.executable, "-c", TIMED_IMPORT]))


def run() -> Iterator[Result]:
    import_milliseconds()  # Writes the bytecode, as pip does when it installs.
    times = Samples(tuple(import_milliseconds() for _ in range(ROUNDS)))
    yield Result("import headrace, after numpy", times, "ms", at_most=50)
    for package in sorted(ROOT.glob("dist/*")):
        bound = 15 if package.suffix in {".whl", ".nupkg"} else None
        yield Result(package.name, package.stat().st_size / 1e6, "MB", at_most=bound)
