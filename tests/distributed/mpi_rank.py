"""What test_mpi.py has mpiexec start: mpi_rank.py SCENARIO FOLDER."""

import contextlib
import ctypes
import json
import os
import signal
import sys
from pathlib import Path

import numpy as np
from distributed_support import network, new_trainer, shard, train, weights

import headrace as hr


def combine(group, folder):
    trainer = new_trainer(group, "auto")
    np.save(folder / f"{group.rank}.npy", train(trainer, shard(group, "auto"), epochs=1))
    facts = [group.local_rank, group.device, trainer.model.device, hr.get_num_threads()]
    (folder / f"{group.rank}.json").write_text(json.dumps(facts))


def beside_other_languages(group, folder):
    """The twin of c_rank.c, and of the scenario "rank" of the C# tests."""
    np.save(folder / "python.npy", small_training(folder, 4, group))


def small_training(folder, batch_size, group=None):
    g = hr.Graph()
    logits = g.dense(g.input("x", ("batch", 5)), 2, name="head")
    g.output("loss", g.cross_entropy(logits, g.input("y", ("batch",), "int64")))
    trainer = hr.Trainer(hr.Model(g), hr.Adam(lr=0.01), group=group)
    place = {"rank": group.rank, "world_size": group.world_size} if group else {}
    source = hr.ArraySource({"x": folder / "x.npy", "y": folder / "y.npy"})
    trainer.fit(hr.Feeder(source, batch_size, pad_shards=False, **place), epochs=2)
    return weights(trainer)


def differ(group, folder):
    new_trainer(group, graph=network(8 + group.rank))


def lose_rank_1(how):
    def scenario(group, folder):
        trainer, feeder = new_trainer(group), shard(group)
        trainer.fit(feeder)
        trainer.save(folder / "checkpoint", feeder)
        np.save(folder / f"{group.rank}.npy", weights(trainer))
        group.barrier()
        if group.rank == 1:
            return how()
        with contextlib.suppress(hr.StateError) if how is carry_on else contextlib.nullcontext():
            trainer.fit(feeder, epochs=10**9)
        return None

    return scenario


def carry_on():
    """Rank 1 ends well, and the others take no notice of the error that this gives them."""


def beside_the_programs_own_mpi(folder):
    """As under mpi4py. Only rank 0 initialises and finalises MPI itself."""
    library = ctypes.CDLL(str(Path(sys.prefix) / "lib" / "libmpi.so.12"), ctypes.RTLD_GLOBAL)
    owns = os.environ["PMI_RANK"] == "0"
    if owns:
        assert library.MPI_Init_thread(None, None, 3, ctypes.byref(ctypes.c_int())) == 0
    combine(hr.mpi(), folder)
    if owns:
        assert library.MPI_Finalize() == 0


SCENARIOS = {
    "combine": combine,
    "languages": beside_other_languages,
    "differ": differ,
    "raise": lose_rank_1(lambda: 1 / 0),
    "kill": lose_rank_1(lambda: os.kill(os.getpid(), signal.SIGKILL)),
    "leave": lose_rank_1(lambda: None),
    "ignore": lose_rank_1(carry_on),
}

if __name__ == "__main__":
    if sys.argv[1] == "own":
        beside_the_programs_own_mpi(Path(sys.argv[2]))
    else:
        SCENARIOS[sys.argv[1]](hr.mpi(), Path(sys.argv[2]))
