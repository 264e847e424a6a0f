"""Work that is bound by memory, with 16-bit weights beside Headrace's own float32; and sizes."""

import gc
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import headrace as hr
from benchmarks.harness import Result, Samples, check_agreement, milliseconds, race, timed
from benchmarks.rnn import ours
from benchmarks.rnn.cases import Case, Problem
from benchmarks.suites.decoding import TOKENS, decoders, generating, headrace

PRECISIONS = ("float16", "bfloat16", "int8")
TOLERANCES = {"float16": 0.01, "bfloat16": 0.05, "int8": 0.2}
WIDTHS = (1024, 2048)


def leads(title: str, rates: dict[str, Samples]) -> Iterator[Result]:
    yield Result(f"{title}, float32", milliseconds(rates["float32"]), "ms")
    for precision in PRECISIONS:
        target = None if precision == "int8" else 1.6
        yield Result(f"  {precision} against it", rates[precision] / rates["float32"], "x", target)


def wide_lstm(width: int) -> Iterator[Result]:
    problem = Problem(Case("lstm", 1, 25, width))
    layers = {
        name: ours.forward(problem, "fused", weights=name) for name in ("float32", *PRECISIONS)
    }
    results = {name: layer.read(layer.call())["y"] for name, layer in layers.items()}
    for name in PRECISIONS:
        check_agreement(name, results[name], results["float32"], TOLERANCES[name])
    rates = race({name: timed(layer.call, seconds=0.2) for name, layer in layers.items()}, 7)
    yield from leads(str(problem.case), rates)


def decoding(title: str, path: Path) -> Iterator[Result]:
    model, rng = hr.load(path), np.random.default_rng(0)
    starts = {"float32": headrace(model)} | {p: headrace(model.quantize(p)) for p in PRECISIONS}
    prompt, tokens = (rng.integers(3, 30_000, size) for size in ((1, 16), (TOKENS, 1, 1)))
    logits = {name: start(prompt)(tokens[0]) for name, start in starts.items()}
    for name in PRECISIONS:
        check_agreement(name, logits[name], logits["float32"], TOLERANCES[name])
    rates = race({name: generating(start, prompt, tokens) for name, start in starts.items()}, 7)
    yield from leads(f"a token of {title}", rates)


def sizes(title: str, path: Path) -> Iterator[Result]:
    """The memory is what a model that has been loaded and run holds of the library's allocator."""

    def file_and_memory(model: hr.Model) -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            model.save(file := Path(folder) / "model.safetensors")
            gc.collect()
            before = hr.memory_stats().bytes_in_use
            start = headrace(hr.load(file))
            start(np.ones((1, 16), np.int64))(np.ones((1, 1), np.int64))
            return np.array([file.stat().st_size, hr.memory_stats().bytes_in_use - before])

    model = hr.load(path)
    whole = file_and_memory(model)
    for precision, most in ("float16", 0.52), ("int8", 0.27):
        file, memory = file_and_memory(model.quantize(precision)) / whole
        yield Result(f"{title}, {precision} / float32: file", file, "%", at_most=most)
        yield Result("  memory in use", memory, "%", at_most=most)


def run() -> Iterator[Result]:
    for width in WIDTHS:
        yield from wide_lstm(width)
    for title, path in decoders():
        yield from decoding(title, path)
        yield from sizes(title, path)
