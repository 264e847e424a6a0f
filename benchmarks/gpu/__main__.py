"""Runs one part of the GPU benchmarks, for tools/gpu_check.py.

Each figure is printed and saved as it comes, so a part that is cut short keeps what it has found.
"""

import argparse
import json
import pkgutil
import sys
from pathlib import Path

from benchmarks import report
from benchmarks.gpu.setting import labelled, require_device
from benchmarks.harness import UnavailableError

# Each is imported only when it runs, since the transferer's figures need no PyTorch.
PARTS = {
    "copies": "benchmarks.gpu.transfers:copy_rates",
    "overlap": "benchmarks.gpu.transfers:overlap",
    "one_rnn": "benchmarks.suites.gpu_rnn:one_layer",
    "one_conv": "benchmarks.suites.gpu_conv:one_layer",
    "dense": "benchmarks.gpu.throughput.races:dense",
    "lstm": "benchmarks.gpu.throughput.races:lstm",
    "resnet": "benchmarks.gpu.throughput.races:resnet",
    "bert": "benchmarks.gpu.throughput.races:bert",
    "compiled": "benchmarks.gpu.throughput.races:with_compile",
    "training": "benchmarks.gpu.training:train",
    "ops": "benchmarks.gpu.ops:single_ops",
    "rnn": "benchmarks.suites.gpu_rnn:results",
    "conv": "benchmarks.suites.gpu_conv:results",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("figures", type=Path, help="a file to which each is added, as a JSON line")
    arguments = parser.parse_args()
    try:
        require_device()
        part = pkgutil.resolve_name(PARTS[arguments.part])
        with arguments.figures.open("a") as figures:
            for result in map(labelled, part()):
                print(report.format_row(result), flush=True)
                row = {"part": arguments.part, **report.to_json(result)}
                print(json.dumps(row), file=figures, flush=True)
    except UnavailableError as reason:
        sys.exit(f"Not run: {reason}")


if __name__ == "__main__":
    main()
