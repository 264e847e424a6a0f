"""A whole recipe on two real MPI ranks, of which one is killed."""

import json
import sys

import recipe_rank
from mpi_support import both_mpis, launch
from recipe_rank import ACCUMULATE, CHECKPOINT_STEPS, EPOCH_STEPS, EPOCHS, PATIENCE


def run_job(mpi, scenario, folder):
    arguments = ["-n", 2, sys.executable, recipe_rank.__file__, scenario, folder]
    return launch(mpi, arguments, HEADRACE_NUM_THREADS="1")


def agreed_outcome(folder, run):
    first, second = (json.loads((folder / f"{run}{rank}.json").read_text()) for rank in range(2))
    assert first == second
    return first


@both_mpis
def test_ranks_agree_on_a_recipe_and_resume_it_to_the_same_bits(mpi, tmp_path):
    killed = run_job(mpi, "begin", tmp_path)
    assert killed.returncode != 0
    assert (tmp_path / "stopped.safetensors").exists(), killed.stderr

    whole = agreed_outcome(tmp_path, "whole")
    history, best = whole["history"], whole["best_epoch"]
    assert len(history) == best + 1 + PATIENCE < EPOCHS
    assert history[-1]["steps"] == len(history) * EPOCH_STEPS
    assert whole["val_loss"] == history[best]["val_loss"] == min(e["val_loss"] for e in history)
    assert whole["average"] != whole["weights"] != whole["last_weights"]

    # The checkpoint is from amid an epoch and an update, and holds the best epoch's weights.
    assert CHECKPOINT_STEPS % EPOCH_STEPS != 0
    assert CHECKPOINT_STEPS % ACCUMULATE != 0
    assert history[best]["steps"] < CHECKPOINT_STEPS
    resumed = run_job(mpi, "resume", tmp_path)
    assert resumed.returncode == 0, resumed.stderr
    assert agreed_outcome(tmp_path, "stopped") == whole | {"first_step": CHECKPOINT_STEPS}
