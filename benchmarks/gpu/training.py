"""Training 784 -> 200 ReLU -> 10 from each language."""

import shutil
import struct
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import fashion
from benchmarks.gpu.setting import DEVICE, program, sized
from benchmarks.harness import Contender, Result, race
from benchmarks.machine import ROOT, run_json
from headrace.cli import digits

SAMPLES = sized(fashion.SAMPLES, rehearsal=128)
STEP_LOOP = ROOT / "build/dotnet/bin/StepLoop/release/StepLoop.dll"


def write_digits(folder: Path) -> None:
    """Files shaped like Fashion-MNIST's, since the machine may have neither it nor a network."""
    drawn = digits.draw(SAMPLES, seed=0)
    for name, array in (fashion.IMAGES, drawn["image"]), (fashion.LABELS, drawn["label"]):
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        (folder / name).write_bytes(header + array.tobytes())


def languages(folder: Path) -> Iterator[Result]:
    def contender(*start: object) -> Contender:
        command = (*start, folder, 64, sized(8, rehearsal=1), DEVICE)
        return lambda: run_json(*command)["samples_per_second"]

    contenders = {
        "C": contender(program("train_loop")),
        "Python": contender(sys.executable, "-m", "benchmarks.programs.train_loop"),
    }
    if shutil.which("dotnet") and STEP_LOOP.exists():
        contenders["C#"] = contender("dotnet", STEP_LOOP)
    else:
        print("C# is left out: there is no dotnet, or StepLoop has not been built.")
    rates = race(contenders, sized(7, rehearsal=1), warm_up=False)
    in_c = rates.pop("C")
    yield Result("a loop of steps in C, batch 64", in_c, "samples/s")
    for language, rate in rates.items():
        yield Result(f"  {language} against C", rate / in_c, "%", at_least=0.97)


def train() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_digits(folder)
        yield from languages(folder)
