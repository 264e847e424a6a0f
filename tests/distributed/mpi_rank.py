"""What test_mpi.py has mpiexec start: mpi_rank.py SCENARIO FOLDER."""

import contextlib
import ctypes
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

import numpy as np
from distributed_support import network, new_trainer, samples, shard, train, weights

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


def outlast_rank_1(how, more=100, read=False, timeout=None):
    """On GPUs, rank 0 takes `more` steps after rank 1 has stopped."""

    def scenario(group, folder):
        trainer = new_trainer(group, "cuda")
        for _ in range(3):
            trainer.step(samples(2))
        if group.rank == 1:
            how()
            return
        group.timeout = timeout
        for _ in range(more):
            loss = trainer.step(samples(2), ["loss"])["loss"]
            if read:
                loss.item()

    return scenario


def dawdle(group, folder):
    """Rank 1 has queued its last step and is leaving long before rank 0 comes to that step."""
    trainer = new_trainer(group, "cuda")
    for step in range(6):
        if group.rank == 0 and step == 4:
            time.sleep(3)
        trainer.step(samples(2))
    if group.rank == 0:
        weights(trainer)
        print(trainer.steps, trainer.skipped_steps)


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


def under_pmix(folder, initialise=False):
    """As under `srun --mpi=pmix`, which sets none of the variables that name an MPI."""
    del os.environ["OMPI_COMM_WORLD_SIZE"]
    if initialise:
        library = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
        assert library.MPI_Init_thread(None, None, 3, ctypes.byref(ctypes.c_int())) == 0
        del os.environ["PMIX_RANK"]  # So that only the loaded library tells.
    combine(hr.mpi(), folder)
    assert "libmpi.so.12" not in Path("/proc/self/maps").read_text()
    if initialise:
        assert library.MPI_Finalize() == 0


def interrupt_soon():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()


def stall_rank_1(before_waiting, wait):
    """Rank 1 stops for good. Rank 0 says what ended its wait, and what a later call gives."""

    def scenario(group, folder):
        trainer = new_trainer(group)
        if group.rank == 1:
            os.kill(os.getpid(), signal.SIGSTOP)
        before_waiting(group)
        for call in lambda: wait(trainer, group), group.barrier:
            try:
                call()
            except (KeyboardInterrupt, hr.StateError) as error:
                print(repr(error), flush=True)

    return scenario


def stall_amid_a_step(group, folder):
    """Rank 1 stops once the ranks have met, so it is rank 0's other thread that waits for it."""
    g = hr.Graph()
    x = g.input("x", ("batch", 1))
    for _ in range(3):
        x = g.dense(x, 1024)
    g.output("loss", g.mean(x))
    trainer = new_trainer(group, graph=g)
    batch = {"x": np.ones((20_000 if group.rank == 1 else 1, 1), np.float32)}
    group.barrier()
    if group.rank == 1:
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGSTOP]).start()
    else:
        interrupt_soon()
    trainer.step(batch)


def handle_a_signal_while_waiting(group, folder):
    """A handler that does not raise may look at the trainer, and the wait goes on."""
    trainer = new_trainer(group)

    def handler(*_):
        for call in group.barrier, lambda: trainer.save(folder / "checkpoint"):
            try:
                call()
            except hr.StateError as error:
                print(trainer.steps, error, flush=True)
        (folder / "handled").touch()

    if group.rank == 0:
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 1)
    while group.rank == 1 and not (folder / "handled").exists():
        time.sleep(0.01)
    trainer.step(samples(2))


def train_until_cut_off(group, folder):
    """Saves after each epoch, and notes the weights that each checkpoint is to have."""
    trainer, feeder = new_trainer(group), shard(group)
    assert (group.local_rank, group.timeout) == (0, 120)
    np.save(folder / f"{group.rank}.npy", train(trainer, feeder, epochs=1))
    group.barrier()
    group.timeout = 5
    try:
        while True:
            trainer.fit(feeder)
            if group.rank == 0:
                np.save(folder / f"step{trainer.steps}.npy", weights(trainer))
            trainer.save(folder / "checkpoint", feeder)
    except hr.StateError:
        (folder / f"{group.rank}.error").touch()
        raise


WAITS = {
    "fit": lambda trainer, group: trainer.fit(shard(group)),
    "step": lambda trainer, group: trainer.step(samples(2)),
    "barrier": lambda trainer, group: group.barrier(),
}
SCENARIOS = {
    **{f"ctrl_c_{name}": stall_rank_1(lambda _: interrupt_soon(), WAITS[name]) for name in WAITS},
    "timeout": stall_rank_1(lambda _: hr.mpi(timeout=0.25), WAITS["fit"]),
    "ctrl_c_amid_a_step": stall_amid_a_step,
    "handler": handle_a_signal_while_waiting,
    "cut": train_until_cut_off,
    "combine": combine,
    "languages": beside_other_languages,
    "differ": differ,
    "raise": lose_rank_1(lambda: 1 / 0),
    "kill": lose_rank_1(lambda: os.kill(os.getpid(), signal.SIGKILL)),
    "leave": lose_rank_1(lambda: None),
    "leave_gpu": outlast_rank_1(lambda: None),
    "leave_gpu_read": outlast_rank_1(lambda: None, read=True),
    "leave_gpu_last": outlast_rank_1(lambda: None, more=2),
    "dawdle": dawdle,
    "stall_gpu": outlast_rank_1(lambda: time.sleep(60), timeout=2),
    "ignore": lose_rank_1(carry_on),
}

if __name__ == "__main__":
    if sys.argv[1] == "own":
        beside_the_programs_own_mpi(Path(sys.argv[2]))
    elif sys.argv[1].startswith("pmix"):
        under_pmix(Path(sys.argv[2]), initialise=sys.argv[1] == "pmix_initialised")
    else:
        SCENARIOS[sys.argv[1]](hr.mpi(), Path(sys.argv[2]))
