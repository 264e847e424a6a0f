"""Runs the fuzz targets, each on its seeds and on what earlier runs have found worth keeping."""

import argparse
import hashlib
import os
import re
import subprocess
import sys
from pathlib import Path

from seeds import LARGEST, SEEDS

# Numbers at which sizes overflow, which mutating digits would seldom reach.
EDGES = [
    sign * (2**bits - less) for bits in (31, 32, 62, 63) for less in (0, 1) for sign in (1, -1)
]


def varint(number):
    digits = [number % 2**64 >> shift & 127 for shift in range(0, 64, 7)]
    return bytes([digit | 128 for digit in digits[:-1]] + digits[-1:])


def write_dictionary(path, target):
    words = [varint(edge) if target == "onnx" else str(edge).encode() for edge in EDGES]
    path.write_text("".join('"' + "".join(f"\\x{byte:02x}" for byte in w) + '"\n' for w in words))


def fuzz(fuzzer, target, seconds):
    """Whether the target found nothing."""
    folder = fuzzer.parent / target
    corpus = folder / "corpus"
    if not corpus.exists():
        seeds = [seed for seed in SEEDS[target]() if len(seed) <= LARGEST]
        corpus.mkdir(parents=True)
        for seed in seeds:
            (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    write_dictionary(folder / "dictionary", target)
    options = (
        f"-max_total_time={seconds}",
        f"-max_len={LARGEST}",
        "-timeout=100",
        "-rss_limit_mb=4096",  # A valid ONNX file may fold 2 GiB of constants.
        "-dict=dictionary",
    )
    run = subprocess.run(
        [fuzzer, *options, "-print_funcs=0", corpus],
        cwd=folder,
        env=os.environ | {"HEADRACE_FUZZ_TARGET": target, "HEADRACE_NUM_THREADS": "1"},
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    if run.returncode != 0:
        report = [line for line in run.stderr.splitlines() if not re.match(r"#\d+\t", line)]
        print(*report[-80:], f"{target}: FAILED; the input is in {folder}", sep="\n")
        return False
    inputs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", run.stderr).groups()
    print(f"{target}: {inputs} inputs, {edges} edges covered, nothing found", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuzzer", type=Path, help="the program that this folder builds")
    parser.add_argument("--targets", nargs="+", choices=SEEDS, default=list(SEEDS))
    parser.add_argument("--seconds", type=int, default=30, help="for each target")
    given = parser.parse_args()
    clean = [fuzz(given.fuzzer.resolve(), target, given.seconds) for target in given.targets]
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
