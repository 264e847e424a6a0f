"""Two hosts: network namespaces, joined by one cable that the test makes and then cuts."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
from distributed_support import assert_one_result, new_trainer, train_alone, weights
from mpi_support import LAUNCHERS, both_mpis, environment, python, require

ADDRESSES = ["10.200.0.1", "10.200.0.2"]
PREFIX = f"headrace-{os.getpid()}-"

# Stands in for ssh: the host's address, and then a command for its shell.
LOG_IN = f"""#!/bin/sh
host=$1
shift
exec ip netns exec {PREFIX}$host unshare --uts sh -c "hostname host${{host##*.}}; $*"
"""


def ip(address, *arguments):
    return subprocess.check_output(["ip", "-n", PREFIX + address, *arguments], text=True)


def cable_of(address):
    return json.loads(ip(address, "-json", "-statistics", "link", "show", "cable"))[0]


def wait_until(condition, explain=str):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.05)


def processes_on(address):
    listed = subprocess.check_output(["ip", "netns", "pids", PREFIX + address], text=True)
    return [int(pid) for pid in listed.split()]


@pytest.fixture
def log_in(tmp_path):
    """Makes the hosts, and gives the program that runs a command on one."""
    require(shutil.which("ip"), "iproute2")

    def remove(address):
        for pid in processes_on(address):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        subprocess.run(["ip", "netns", "delete", PREFIX + address], check=True)

    with contextlib.ExitStack() as hosts:
        for address in ADDRESSES:
            made = subprocess.run(["ip", "netns", "add", PREFIX + address], capture_output=True)
            require(made.returncode == 0, "the right to make network namespaces")
            hosts.callback(remove, address)
        far_end = ["peer", "name", "cable", "netns", PREFIX + ADDRESSES[1]]
        ip(ADDRESSES[0], "link", "add", "cable", "type", "veth", *far_end)
        for address in ADDRESSES:
            ip(address, "address", "add", f"{address}/24", "dev", "cable")
            for link in "lo", "cable":
                ip(address, "link", "set", link, "up")
        wait_until(lambda: all(cable_of(address)["operstate"] == "UP" for address in ADDRESSES))
        program = tmp_path / "log_in"
        program.write_text(LOG_IN)
        program.chmod(0o755)
        yield program


def start(mpi, log_in, folder):
    launcher = LAUNCHERS[mpi][0]
    require(shutil.which(launcher), launcher)
    hosts = ",".join(ADDRESSES)
    options = {
        "mpich": f"-launcher rsh -launcher-exec {log_in} -iface cable -hosts {hosts}",
        "open_mpi": f"--allow-run-as-root --bind-to none --mca plm_rsh_agent {log_in} -H {hosts}",
    }
    over_tcp = environment(
        UCX_TLS="tcp",
        UCX_NET_DEVICES="cable",
        OMPI_MCA_btl="self,tcp",
        OMPI_MCA_btl_tcp_if_include="cable",
        OMPI_MCA_oob_tcp_if_include="cable",
        HEADRACE_MPI_TIMEOUT="120",
    )
    command = [log_in, ADDRESSES[0], "exec", launcher, options[mpi], *python(2, "cut", folder)]
    with open(folder / "output", "w") as output:
        return subprocess.Popen(map(str, command), env=over_tcp, stdout=output, stderr=output)


@both_mpis
def test_hosts_train_as_one_until_a_cut_link_ends_the_job(mpi, log_in, tmp_path):
    job, output = start(mpi, log_in, tmp_path), (tmp_path / "output").read_text
    wait_until(lambda: (tmp_path / "checkpoint").exists() or job.poll() is not None, output)
    assert job.poll() is None, output()
    ip(ADDRESSES[1], "link", "set", "cable", "down")

    # Each rank finds out by its own timeout. The launcher waits for TCP to give up on the far
    # host, which is hastened from a quarter of an hour.
    wait_until(lambda: all((tmp_path / f"{rank}.error").exists() for rank in range(2)), output)
    hasten = "echo 1 > /proc/sys/net/ipv4/tcp_retries2"
    for address in ADDRESSES:
        subprocess.run([log_in, address, hasten], check=True)
    wait_until(lambda: job.poll() is not None, output)
    assert job.returncode != 0
    assert "StateError: the other ranks have not answered" in output()

    results = [np.load(tmp_path / f"{rank}.npy") for rank in range(2)]
    assert_one_result(results, train_alone(2, epochs=1))
    trainer = new_trainer()
    trainer.load(tmp_path / "checkpoint")
    np.testing.assert_array_equal(weights(trainer), np.load(tmp_path / f"step{trainer.steps}.npy"))
    sent = cable_of(ADDRESSES[1])["stats64"]["tx"]["bytes"]
    assert sent > trainer.steps * weights(trainer).nbytes / 2
