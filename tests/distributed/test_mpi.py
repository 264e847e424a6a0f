"""Jobs under the real mpiexec of MPICH and of Open MPI, on this machine and over shared memory."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import dotnet_programs
import mpi_rank
import numpy as np
import pytest
from distributed_support import assert_one_result, new_trainer, train_alone, weights
from mpi_support import LAUNCHERS, both_mpis, environment, launch, python, require

import headrace as hr


def combine(mpi, ranks, folder, scenario="combine", **changes):
    """Checks the ranks' training, and gives their local ranks, devices and threads."""
    job = launch(mpi, python(ranks, scenario, folder), **changes)
    assert job.returncode == 0, job.stderr
    results = [np.load(folder / f"{rank}.npy") for rank in range(ranks)]
    assert_one_result(results, train_alone(ranks, epochs=1))
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(ranks)]


@both_mpis
@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_end_as_one_process_and_share_the_cores(mpi, ranks, tmp_path):
    ask = [sys.executable, "-c", "import headrace; print(headrace.get_num_threads())"]
    threads = max(1, int(subprocess.check_output(ask, env=environment())) // ranks)
    facts = combine(mpi, ranks, tmp_path, CUDA_VISIBLE_DEVICES="")
    assert facts == [[rank, "cpu", "cpu", threads] for rank in range(ranks)]


@both_mpis
def test_each_rank_takes_its_own_emulated_gpu(mpi, build_dir, tmp_path):
    emulator = str(build_dir / "libheadrace_emulated.so")
    facts = combine(mpi, 2, tmp_path, HEADRACE_LIBRARY=emulator, HEADRACE_NUM_THREADS="3")
    assert facts == [[0, "cuda:0", "cuda:0", 3], [1, "cuda:1", "cuda:1", 3]]


@pytest.fixture
def with_nccl(build_dir, tmp_path):
    library = str(build_dir / "libheadrace_emulated.so")
    return {"HEADRACE_LIBRARY": library, "HEADRACE_EMULATOR": "nccl=1", "TMPDIR": str(tmp_path)}


@pytest.mark.parametrize(
    ("ranks", "setting", "used"), [(2, "", True), (2, "0", False), (4, "", False)]
)
def test_ranks_use_nccl_unasked_if_each_has_a_gpu(with_nccl, tmp_path, ranks, setting, used):
    combine("mpich", ranks, tmp_path, HEADRACE_NCCL=setting, **with_nccl)
    assert any(tmp_path.glob("nccl-*/[0-9]*")) == used


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("leave_gpu", "rank 1 has left"),
        ("leave_gpu_read", "rank 1 has left"),
        ("leave_gpu_last", "rank 1 has left"),
        ("stall_gpu", "timeout of 2 s"),
    ],
)
def test_an_all_reduce_that_a_rank_never_joins_ends_the_job(with_nccl, tmp_path, scenario, message):
    job = launch("mpich", python(2, scenario, tmp_path), **with_nccl)
    assert job.returncode != 0
    assert message in job.stderr


def test_a_rank_that_is_ahead_stays_until_its_last_all_reduce_is_done(with_nccl, tmp_path):
    job = launch("mpich", python(2, "dawdle", tmp_path), **with_nccl)
    assert (job.returncode, job.stdout.split()) == (0, ["6", "0"]), job.stderr


def test_the_program_may_initialise_mpi_itself(tmp_path):
    combine("mpich", 2, tmp_path, scenario="own")


@both_mpis
def test_python_csharp_and_c_train_in_one_job(mpi, build_dir, tmp_path):
    random = np.random.default_rng(0)
    files = tmp_path / "x.npy", tmp_path / "y.npy"
    np.save(files[0], random.standard_normal((41, 5), np.float32))
    np.save(files[1], random.integers(2, size=41))
    in_csharp = [*dotnet_programs.command("Headrace.Tests"), "rank", "cpu"]
    in_c = [build_dir / "tests" / "distributed" / "c_rank"]
    arguments = python(1, "languages", tmp_path)
    for language, program in ("csharp", in_csharp), ("c", in_c):
        arguments += [":", "-n", 1, *program, *files, tmp_path / language]
    path = os.pathsep.join([str(Path(sys.prefix) / "bin"), os.environ["PATH"]])
    job = launch(mpi, arguments, PATH=path, HEADRACE_LIBRARY=dotnet_programs.library(build_dir))
    assert job.returncode == 0, job.stderr

    results = [np.load(tmp_path / "python.npy")]
    for language in "csharp", "c":
        parameters = hr.load(tmp_path / language).parameters().values()
        results.append(np.concatenate([value.numpy().ravel() for value in parameters]))
    assert_one_result(results, mpi_rank.small_training(tmp_path, batch_size=12))


@both_mpis
@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("raise", "ZeroDivisionError"),
        ("kill", ""),
        ("leave", "StateError: rank 1 has left the job"),
        ("ignore", ""),
    ],
)
def test_losing_a_rank_ends_the_job_and_spares_the_checkpoint(mpi, scenario, message, tmp_path):
    job = launch(mpi, python(2, scenario, tmp_path))
    assert job.returncode != 0
    assert message in job.stderr
    trainer = new_trainer()
    trainer.load(tmp_path / "checkpoint")
    np.testing.assert_array_equal(weights(trainer), np.load(tmp_path / "1.npy"))


def test_the_example_resumes_where_it_stopped(tmp_path):
    random = np.random.default_rng(0)
    for part in "train", "t10k":
        for name, shape in ("images-idx3", (5, 28, 28)), ("labels-idx1", (5,)):
            header = bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes()
            data = random.integers(10, size=shape, dtype=np.uint8).tobytes()
            (tmp_path / f"{part}-{name}-ubyte").write_bytes(header + data)
    example = dotnet_programs.ROOT / "examples" / "python" / "data_parallel.py"
    for epochs in 1, 2:
        job = launch(
            "mpich", ["-n", 2, sys.executable, example, tmp_path, epochs, tmp_path / "run"]
        )
        assert job.returncode == 0, job.stderr
        assert [line.split()[1] for line in job.stdout.splitlines()] == [str(epochs)]


def test_ranks_with_different_models_are_refused(tmp_path):
    job = launch("mpich", python(2, "differ", tmp_path))
    assert job.returncode != 0
    assert "all ranks must train the same model" in job.stderr


def test_the_library_of_another_mpi_than_the_launchers_is_refused(tmp_path):
    require(shutil.which(LAUNCHERS["open_mpi"][0]), "Open MPI")
    job = launch("mpich", python(2, "combine", tmp_path), HEADRACE_MPI_LIBRARY="libmpi.so.40")
    assert job.returncode != 0
    assert "mpiexec has started 2 ranks, but MPI sees only one" in job.stderr


def test_a_missing_mpi_says_how_to_install_one_and_without_mpiexec_there_is_one_rank():
    program = """
import os, headrace as hr
os.environ["HEADRACE_MPI_LIBRARY"] = "libmissing.so"
try:
    hr.mpi()
except hr.DeviceError as error:
    print(error)
del os.environ["HEADRACE_MPI_LIBRARY"]
print(hr.mpi(), hr.mpi())
"""
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment(), text=True)
    message, groups = printed.splitlines()
    assert "libmissing.so" in message
    assert "pip install mpich" in message
    assert groups == "Group(rank=0, world_size=1) Group(rank=0, world_size=1)"


@pytest.mark.parametrize(
    ("slurm", "printed"),
    [
        ({"SLURM_STEP_NUM_TASKS": "4"}, "srun has started 4 tasks, but MPI sees only one"),
        ({"SLURM_STEP_NUM_TASKS": "1"}, "Group(rank=0, world_size=1)"),
        ({}, "Group(rank=0, world_size=1)"),  # A batch script, outside any step.
    ],
)
def test_tasks_of_a_plain_srun_do_not_each_train_alone(slurm, printed):
    program = [sys.executable, "-c", "import headrace; print(headrace.mpi())"]
    task = subprocess.run(
        program, env=environment(SLURM_NTASKS="4", **slurm), capture_output=True, text=True
    )
    assert printed in task.stdout + task.stderr


def test_one_rank_of_mpiexec_may_run_in_a_step_of_several_tasks(tmp_path):
    combine("mpich", 1, tmp_path, SLURM_STEP_NUM_TASKS="2")


@pytest.mark.parametrize("scenario", ["pmix", "pmix_initialised"])
def test_a_pmix_launcher_gets_open_mpi_though_mpich_is_installed(scenario, tmp_path):
    combine("open_mpi", 2, tmp_path, scenario)
