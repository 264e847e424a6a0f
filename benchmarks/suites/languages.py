"""`for batch in feeder: trainer.step(batch)` from Python and C#, beside the same loop in C."""

import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import fashion
from benchmarks.harness import Contender, Result, race
from benchmarks.machine import ROOT, program, run_json

# One epoch a process. Ratios within 1% on a noisy machine take many such short rounds.
ROUNDS = {64: 41, 1024: 21}
# Small batches make 100,000 steps quick: 3,750 an epoch.
MEMORY_BATCH, MEMORY_EPOCHS = 16, 27


def command(language: str, batch_size: int, epochs: int) -> list[str]:
    start = {
        "C": [program("train_loop")],
        "Python": [sys.executable, "-m", "benchmarks.programs.train_loop"],
        "C#": [ROOT / "tools/dotnet.sh", ROOT / "build/dotnet/bin/StepLoop/release/StepLoop.dll"],
    }[language]
    return [str(word) for word in (*start, fashion.folder(), batch_size, epochs, "cpu")]


def speeds(batch_size: int, rounds: int) -> Iterator[Result]:
    def contender(language: str) -> Contender:
        return lambda: run_json(*command(language, batch_size, 1))["samples_per_second"]

    contenders = {language: contender(language) for language in ("C", "Python", "C#")}
    rates = race(contenders | {"C again": contenders["C"]}, rounds)
    yield Result(f"batch {batch_size}: C", rates["C"], "samples/s")
    yield Result("  C against itself, which shows the noise", rates["C again"] / rates["C"], "%")
    for language in "Python", "C#":
        yield Result(f"  {language} against C", rates[language] / rates["C"], "%", at_least=0.95)


def peak_megabytes(words: list[str]) -> float:
    """Watched from outside: getrusage would count this process's own memory, from before exec."""
    peak = 0
    with subprocess.Popen(words, cwd=ROOT, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            if found := re.search(
                r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()
            ):
                peak = int(found[1])
            time.sleep(0.02)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, words)
    return peak * 1024 / 1e6


def memory() -> Iterator[Result]:
    managed = run_json(*command("C#", 64, 3))["managed_bytes_per_step"]
    yield Result("C#: managed memory allocated a step", managed, "bytes", at_most=1000)
    for language in "C", "Python", "C#":
        short, long = (
            peak_megabytes(command(language, MEMORY_BATCH, epochs))
            for epochs in (2, 2 + MEMORY_EPOCHS)
        )
        yield Result(
            f"{language}: growth of peak memory over 100,000 more steps",
            long - short,
            "MB",
            at_most=1,
        )


def run() -> Iterator[Result]:
    for batch_size, rounds in ROUNDS.items():
        yield from speeds(batch_size, rounds)
    yield from memory()
