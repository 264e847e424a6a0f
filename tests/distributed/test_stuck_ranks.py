"""A rank that is alive and does not answer. Each job fails by its timeout if it hangs."""

import os
import subprocess
import sys
from pathlib import Path

import dotnet_programs
import pytest
from mpi_support import both_mpis, environment, launch, python


@pytest.mark.parametrize(
    ("mpi", "wait"), [("mpich", "fit"), ("mpich", "step"), ("open_mpi", "barrier")]
)
def test_ctrl_c_ends_the_wait_and_the_group(mpi, wait, tmp_path):
    job = launch(mpi, python(2, f"ctrl_c_{wait}", tmp_path))
    assert job.returncode != 0
    assert job.stdout.splitlines()[:2] == [
        "KeyboardInterrupt()",
        "StateError('the group cannot go on: the wait for the other ranks was interrupted')",
    ]


def test_ctrl_c_ends_the_wait_for_gradients(tmp_path):
    job = launch("mpich", python(2, "ctrl_c_amid_a_step", tmp_path))
    assert job.returncode != 0
    assert "KeyboardInterrupt" in job.stderr


def test_a_signal_handler_runs_amid_the_wait_and_cannot_deadlock(tmp_path):
    job = launch("mpich", python(2, "handler", tmp_path))
    assert job.returncode == 0, job.stderr
    lines = job.stdout.splitlines()
    assert [line.startswith("0 a callback or a signal handler cannot") for line in lines] == [
        True
    ] * 2


@both_mpis
def test_a_timeout_ends_the_job_even_if_its_error_is_caught(mpi, tmp_path):
    job = launch(mpi, python(2, "timeout", tmp_path))
    assert job.returncode != 0
    assert "have not answered within the timeout of 0.25 s" in job.stdout.splitlines()[0]


@pytest.mark.parametrize(
    ("how", "printed"),
    [("cancel", "OperationCanceledException"), ("timeout", "StateException: the other ranks")],
)
def test_csharp_gives_up_too(how, printed, build_dir):
    program = [*dotnet_programs.command("Headrace.Tests"), "stuck", "cpu", how]
    path = os.pathsep.join([str(Path(sys.prefix) / "bin"), os.environ["PATH"]])
    library = dotnet_programs.library(build_dir)
    job = launch("mpich", ["-n", 2, *program], PATH=path, HEADRACE_LIBRARY=library)
    assert job.returncode != 0
    assert printed in job.stdout


@pytest.mark.parametrize(
    ("argument", "variable", "printed"),
    [
        ("", "", "None"),
        ("", "30", "30.0"),
        ("2.5", "30", "2.5"),
        ("0", "", "timeout must be None or positive, not 0"),
        ("", "soon", "HEADRACE_MPI_TIMEOUT is 'soon', but must be a whole number of seconds"),
    ],
)
def test_the_timeout_comes_from_the_program_or_the_environment(argument, variable, printed):
    program = [sys.executable, "-c", f"import headrace; print(headrace.mpi({argument}).timeout)"]
    rank = subprocess.run(
        program, env=environment(HEADRACE_MPI_TIMEOUT=variable), capture_output=True, text=True
    )
    assert printed in (rank.stdout + rank.stderr).splitlines()[-1]
