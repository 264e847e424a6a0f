"""A predictor's call on a small LSTM from C#, beside the same call from C, and cancelling."""

import json
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np

import headrace as hr
from benchmarks.harness import Contender, Result, Samples, check_agreement, race
from benchmarks.machine import ROOT, program

STEPS, FEATURES, HIDDEN = 20, 16, 64
# The processes take short turns, so that a noisy machine slows them alike.
ROUNDS, SECONDS = 301, 0.01
WARM_UP_ROUNDS = 100  # For .NET's compiler to reach its last tier.

CSHARP = [ROOT / "tools/dotnet.sh", ROOT / "build/dotnet/bin/PredictLoop/release/PredictLoop.dll"]


def small_lstm() -> hr.Model:
    g = hr.Graph()
    steps, _ = g.lstm(g.input("x", ("batch", STEPS, FEATURES)), HIDDEN)
    g.output("y", g.dense(steps[:, -1], 1))
    return hr.Model(g)


def calls() -> Iterator[Result]:
    model = small_lstm()
    expected = model.run({"x": np.full((1, STEPS, FEATURES), 0.5, np.float32)})["y"].item()
    managed_bytes: list[int] = []

    def contender(*command: object, options: tuple[str, ...] = ()) -> Contender:
        words = [str(word) for word in (*command, path, STEPS * FEATURES, SECONDS, *options)]
        process = stack.enter_context(Popen(words, stdin=PIPE, stdout=PIPE, text=True))

        def one_round() -> float:
            assert process.stdin is not None
            assert process.stdout is not None
            print(file=process.stdin, flush=True)
            seen = json.loads(process.stdout.readline())
            check_agreement("the answer", seen["answer"], expected)
            managed_bytes.append(seen.get("managed_bytes", 0))
            return float(seen["calls_per_second"])

        for _ in range(WARM_UP_ROUNDS):
            one_round()
        managed_bytes.clear()
        return one_round

    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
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


def milliseconds_to_stop(model: hr.Model, inputs: dict[str, object], after: float) -> float:
    sent = []

    def press_ctrl_c() -> None:
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    try:
        threading.Timer(after, press_ctrl_c).start()
        while True:
            model.run(inputs)
    except KeyboardInterrupt:
        return 1000 * (time.perf_counter() - sent[0])


def cancelling() -> Iterator[Result]:
    model = hr.networks.create("resnet50")
    inputs: dict[str, object] = {"image": np.ones((16, 3, 224, 224), np.float32)}
    profile = model.profile(inputs, repeats=5)
    longest = max(layer.forward_ms for layer in profile.layers)
    yield Result("ResNet-50 at batch 16: a run", profile.total_ms, "ms")
    # A shell starts a background job with Ctrl-C ignored.
    outer = signal.signal(signal.SIGINT, signal.default_int_handler)
    moments = np.linspace(0.05, 1, 20) * profile.total_ms / 1000
    delays = Samples(tuple(milliseconds_to_stop(model, inputs, after) for after in moments))
    signal.signal(signal.SIGINT, outer)
    yield Result("  from Ctrl-C to its end", delays, "ms")
    yield Result(
        "  the worst, against its longest layer", max(delays.values), "ms", at_most=longest
    )


def run() -> Iterator[Result]:
    yield from calls()
    yield from cancelling()
