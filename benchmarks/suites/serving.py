"""A predictor's call on a small LSTM from C#, beside the same call from C."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import headrace as hr
from benchmarks.harness import Contender, Result, Samples, check_agreement, race
from benchmarks.machine import ROOT, program, run_json

STEPS, FEATURES, HIDDEN = 20, 16, 64
ROUNDS = 21
SECONDS = 0.5  # The warm-up is as long, which lets .NET's compiler reach its last tier.

CSHARP = [ROOT / "tools/dotnet.sh", ROOT / "build/dotnet/bin/PredictLoop/release/PredictLoop.dll"]


def small_lstm() -> hr.Model:
    g = hr.Graph()
    steps, _ = g.lstm(g.input("x", ("batch", STEPS, FEATURES)), HIDDEN)
    g.output("y", g.dense(steps[:, -1], 1))
    return hr.Model(g)


def run() -> Iterator[Result]:
    model = small_lstm()
    expected = model.run({"x": np.full((1, STEPS, FEATURES), 0.5, np.float32)})["y"].item()
    managed_bytes = []

    def contender(*command: object, options: tuple[str, ...] = ()) -> Contender:
        def one_process() -> float:
            seen = run_json(*map(str, (*command, path, STEPS * FEATURES, SECONDS, *options)))
            check_agreement("the answer", seen["answer"], expected)
            managed_bytes.append(seen.get("managed_bytes", 0))
            return seen["calls_per_second"]

        return one_process

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "lstm.safetensors"
        model.save(path)
        contenders = {
            "C": contender(program("predict_loop")),
            "C again": contender(program("predict_loop")),
            "C#": contender(*CSHARP),
            "C# with a CancellationToken": contender(*CSHARP, options=("token",)),
        }
        rates = race(contenders, ROUNDS)
    in_c = rates.pop("C")
    yield Result("C: one call", Samples(tuple(1e6 / rate for rate in in_c.values)), "µs")
    yield Result("  C against itself, which shows the noise", rates.pop("C again") / in_c, "%")
    for name, rate in rates.items():
        yield Result(f"  {name} against C", rate / in_c, "%", at_least=0.95)
    yield Result("C#: managed memory allocated in a round", max(managed_bytes), "bytes", at_most=0)
