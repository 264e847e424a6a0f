"""What the feeding tests share."""

import subprocess
import sys
import textwrap
import time

import numpy as np

import headrace as hr


def arrays(batch):
    return {name: tensor.numpy().copy() for name, tensor in batch.items()}


def epoch(feeder):
    return [arrays(batch) for batch in feeder]


def ids_of(feeder):
    """The "id" stream of each batch of the next epoch."""
    return [batch["id"].numpy().ravel().tolist() for batch in feeder]


def flat(batches):
    return [row for batch in batches for row in batch]


def numbered(rows):
    return hr.ArraySource({"id": np.arange(rows)})


def numbered_sequences(lengths):
    steps = [np.full(length, row + 1, np.int32) for row, length in enumerate(lengths)]
    return hr.ArraySource({"id": np.arange(len(lengths)), "x": steps})


def assert_same_batches(actual, expected):
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, expected, strict=True):
        assert list(got) == list(wanted)
        for name in wanted:
            np.testing.assert_array_equal(got[name], wanted[name], strict=True)


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.002)


def run_program(source, *arguments):
    """Runs Python in a new process, which must end cleanly, and gives what it printed."""
    program = "import os, sys, time\nimport headrace as hr, numpy as np\n" + textwrap.dedent(source)
    command = [sys.executable, "-c", program, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()
