"""Training 784 -> 200 ReLU -> 10 from each language, and beside PyTorch."""

import shutil
import struct
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import headrace as hr
from benchmarks import fashion
from benchmarks.gpu.peer import TORCH_DEVICE, against_torch
from benchmarks.gpu.setting import DEVICE, program, sized
from benchmarks.harness import Contender, Result, check_agreement, race
from benchmarks.machine import ROOT, import_torch, run_json
from benchmarks.programs.train_loop import prepare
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


def torch_step(model: hr.Model) -> tuple[Callable[[Any, Any], None], list[Any]]:
    """A training step in PyTorch, from the model's weights, and its parameters."""
    torch = import_torch()
    functional = torch.nn.functional
    weights = {
        name: torch.tensor(tensor.numpy(), device=TORCH_DEVICE, requires_grad=True)
        for name, tensor in model.parameters().items()
    }
    optimizer = torch.optim.SGD(weights.values(), lr=0.1, fused=True)

    def step(images: Any, labels: Any) -> None:
        x = images.flatten(1) * (1 / 256)
        hidden = functional.linear(x, weights["hidden.weight"], weights["hidden.bias"]).relu()
        logits = functional.linear(hidden, weights["head.weight"], weights["head.bias"])
        optimizer.zero_grad()
        functional.cross_entropy(logits, labels).backward()
        optimizer.step()

    return step, list(weights.values())


def beside_torch(folder: Path, batch_size: int) -> Iterator[Result]:
    """Headrace feeds from host memory. PyTorch has the whole data set on the device already."""
    torch = import_torch()
    trainer, feeder = prepare(folder, batch_size, DEVICE)
    images, labels = (hr.read_idx(folder / f).numpy() for f in (fashion.IMAGES, fashion.LABELS))
    x = torch.tensor(images, device=TORCH_DEVICE)
    y = torch.tensor(labels, device=TORCH_DEVICE, dtype=torch.int64)

    step, parameters = torch_step(trainer.model)
    step(x[:batch_size], y[:batch_size])
    trainer.step({"image": images[:batch_size], "label": labels[:batch_size]})
    for (name, ours), theirs in zip(trainer.model.parameters().items(), parameters, strict=True):
        check_agreement(name, ours.numpy(), theirs.detach().cpu(), tolerance=1e-4)

    def epoch() -> None:
        order = torch.randperm(SAMPLES, device=TORCH_DEVICE)
        for batch in zip(x[order].split(batch_size), y[order].split(batch_size), strict=True):
            step(*batch)

    yield from against_torch(
        f"fit, batch {batch_size}", "samples/s", lambda: trainer.fit(feeder), epoch, work=SAMPLES
    )


def train() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_digits(folder)
        yield from languages(folder)
        for batch_size in sized((64, 1024), rehearsal=(64,)):
            yield from beside_torch(folder, batch_size)
