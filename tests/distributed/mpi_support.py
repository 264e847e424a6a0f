"""Starts jobs under the real mpiexec of MPICH and of Open MPI."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import mpi_rank
import pytest

import headrace as hr

LAUNCHERS = {
    "mpich": (Path(sys.prefix) / "bin" / "mpiexec", "-launcher fork -hosts 127.0.0.1"),
    "open_mpi": ("mpiexec.openmpi", "--allow-run-as-root --oversubscribe --bind-to none"),
}
SETTINGS = {
    "PYTHONPATH": str(Path(hr.__file__).parents[1]),
    "OPENBLAS_NUM_THREADS": "1",
    "UCX_TLS": "self,sm",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}
both_mpis = pytest.mark.parametrize("mpi", LAUNCHERS)


def python(ranks, scenario, folder):
    return ["-n", ranks, sys.executable, mpi_rank.__file__, scenario, folder]


def environment(**changes):
    inherited = {name: text for name, text in os.environ.items() if name != "HEADRACE_NUM_THREADS"}
    return inherited | SETTINGS | changes


def require(available, what):
    if not available:
        assert not os.environ.get("CI"), f"CI needs {what}"
        pytest.skip(f"it needs {what}")


def launch(mpi, arguments, **changes):
    """A job that hangs fails by the timeout."""
    launcher, options = LAUNCHERS[mpi]
    require(shutil.which(launcher), launcher)
    command = [launcher, *options.split(), *map(str, arguments)]
    limited = environment(MPIEXEC_TIMEOUT="150", **changes)
    return subprocess.run(command, env=limited, capture_output=True, text=True, timeout=120)
