"""Runs one part of the GPU benchmarks, for tools/gpu_check.py.

Each figure is printed and saved as it comes, so a part that is cut short keeps what it has found.
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks import report
from benchmarks.gpu import ops, training, transfers
from benchmarks.gpu.setting import labelled, require_device
from benchmarks.harness import Result, UnavailableError
from benchmarks.suites import gpu_conv, gpu_rnn

PARTS: dict[str, Callable[[], Iterator[Result]]] = {
    "copies": transfers.copy_rates,
    "overlap": transfers.overlap,
    "one_rnn": gpu_rnn.one_layer,
    "one_conv": gpu_conv.one_layer,
    "training": training.train,
    "ops": ops.single_ops,
    "rnn": gpu_rnn.results,
    "conv": gpu_conv.results,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("figures", type=Path, help="a file to which each is added, as a JSON line")
    arguments = parser.parse_args()
    try:
        require_device()
        with arguments.figures.open("a") as figures:
            for result in map(labelled, PARTS[arguments.part]()):
                print(report.format_row(result), flush=True)
                row = {"part": arguments.part, **report.to_json(result)}
                print(json.dumps(row), file=figures, flush=True)
    except UnavailableError as reason:
        sys.exit(f"Not run: {reason}")


if __name__ == "__main__":
    main()
