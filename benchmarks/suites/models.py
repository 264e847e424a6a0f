"""Real models from their ONNX files, at batch 1, beside ONNX Runtime and OpenVINO."""

import importlib.util
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

import headrace as hr
from benchmarks.harness import (
    Result,
    Samples,
    UnavailableError,
    check_agreement,
    fastest,
    milliseconds,
    race,
    timed,
)
from benchmarks.models import peers

if TYPE_CHECKING:
    from benchmarks.models.cases import Case


@dataclass(frozen=True)
class Outcome:
    case: "Case"
    rate: Samples
    against_onnx_runtime: Samples
    against_openvino: Samples | None  # None if it cannot run the model.


def check(case: "Case", ours: peers.Arrays, theirs: peers.Arrays) -> None:
    for name, array in ours.items():
        tolerance = np.inf if case.tolerance is None else case.tolerance
        check_agreement(f"{case.name}, {name}", array, theirs[name], tolerance)


def compare(case: "Case", rounds: int = 7, with_openvino: bool = True) -> Outcome:
    path = case.fetch()
    model = hr.load(path)
    outputs = {name: np.array(tensor) for name, tensor in model.run(case.inputs).items()}
    modes = peers.onnx_runtime_modes(path, case.inputs)
    for mode in modes.values():
        check(case, outputs, mode())
    calls = {"headrace": model.bind(case.inputs, outputs).run, **modes}
    if with_openvino:
        try:
            theirs = peers.openvino(path, case.inputs)
            check(case, outputs, theirs())
            calls["openvino"] = theirs
        except (RuntimeError, AssertionError) as error:
            print(f"OpenVINO is left out for {case.name}: {str(error).strip().splitlines()[-1]}")
    rates = race({name: timed(call, seconds=0.2) for name, call in calls.items()}, rounds)
    ours = rates["headrace"]
    against_openvino = ours / rates["openvino"] if "openvino" in rates else None
    return Outcome(case, ours, ours / rates[fastest(rates, modes)], against_openvino)


def means(title: str, outcomes: list[Outcome], target: float) -> Iterator[Result]:
    ratios = [outcome.against_onnx_runtime.median for outcome in outcomes]
    yield Result(f"{title}, mean of {len(ratios)}", statistics.geometric_mean(ratios), "x", target)
    ratios = [outcome.against_openvino.median for outcome in outcomes if outcome.against_openvino]
    yield Result(
        f"  against OpenVINO, mean of {len(ratios)}", statistics.geometric_mean(ratios), "x"
    )


def run() -> Iterator[Result]:
    for package in "huggingface_hub", "PIL", "transformers":
        if importlib.util.find_spec(package) is None:
            raise UnavailableError(f"{package} is not installed")
    from benchmarks.models.cases import TOKENS, cases

    outcomes = []
    for case in cases():
        outcomes.append(outcome := compare(case))
        yield Result(case.name, milliseconds(outcome.rate), "ms")
        yield Result("  against ONNX Runtime", outcome.against_onnx_runtime, "x", at_least=1)
        if outcome.against_openvino:
            yield Result("  against OpenVINO", outcome.against_openvino, "x")

    long, short = TOKENS
    once = [outcome for outcome in outcomes if outcome.case.tokens != short]
    yield from means("all models against ONNX Runtime", once, 1.2)
    yield from means("transformers", [o for o in once if o.case.transformer], 1.1)
    for count in long, short:
        text = [outcome for outcome in outcomes if outcome.case.tokens == count]
        yield from means(f"text transformers at {count} tokens", text, 1.1)
