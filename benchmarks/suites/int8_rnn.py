"""LSTM and GRU layers in int8, beside the float32 peers and ONNX Runtime's int8 LSTM.

The shapes, and the environment's part in choosing them, are those of the `rnn` suite.
"""

import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from benchmarks.harness import Result, check_agreement, fastest
from benchmarks.machine import import_torch
from benchmarks.models.int8_peer import quantized
from benchmarks.rnn import onnx_peer, ours, torch_peer
from benchmarks.rnn.cases import Case, Entrant, Problem, cases_of_set, is_selected
from benchmarks.suites.rnn import PEERS, race_field

THEIR_INT8 = "ONNX Runtime's int8"


def error_of(entrant: Entrant, exact: np.ndarray) -> float:
    """The norm of the output's error, over the norm of the output."""
    found = np.asarray(entrant.read(entrant.call())["y"])
    check_agreement("the output in int8", found, exact, 0.1)
    return float(np.linalg.norm(found - exact) / np.linalg.norm(exact))


def their_int8(problem: Problem) -> Entrant:
    with tempfile.TemporaryDirectory() as folder:
        model = onnx_peer.layer_model(problem.case.cell, problem.weights)
        contents = quantized(model, Path(folder) / "int8.onnx").read_bytes()
    if b"DynamicQuantizeLSTM" not in contents:
        raise AssertionError("ONNX Runtime has not quantized the layer")
    return onnx_peer.forward(problem, contents)


def measure(case: Case) -> Mapping[str, Result]:
    problem = Problem(case)
    int8, float32 = ours.forward(problem, "fused", weights="int8"), onnx_peer.forward(problem)
    field = {
        "int8": {"default": int8},
        "PyTorch": torch_peer.fused(problem),
        "PyTorch's cell loop": torch_peer.cell_loop(problem),
        "ONNX Runtime": {"default": float32},
    }
    if case.cell == "lstm":  # It has no such GRU.
        field[THEIR_INT8] = {"default": their_int8(problem)}
    exact = float32.read(float32.call())["y"]
    error = error_of(int8, exact)
    with import_torch().inference_mode():
        rates = race_field(case, case.forward_flops, field)
    lead = rates["int8"] / rates[fastest(rates, PEERS)]
    results = {
        "speed": Result(f"{case}, int8", rates["int8"], "sentences/s"),
        "error": Result("  error", error, "%"),
        "float32": Result("  against the best float32 peer", lead, "x"),
    }
    if THEIR_INT8 in field:
        ratio = error / error_of(field[THEIR_INT8]["default"], exact)
        results["int8"] = Result(f"  against {THEIR_INT8}", rates["int8"] / rates[THEIR_INT8], "x")
        results["errors"] = Result("  error / its error", ratio, "x", at_most=1)
    return results


def run() -> Iterator[Result]:
    medians: dict[tuple[str, str], list[float]] = defaultdict(list)
    for case in cases_of_set():
        if not is_selected(f"{case} forward"):
            continue
        for figure, result in measure(case).items():
            yield result
            if case.standard:
                medians[case.cell, figure].append(result.samples.median)
    for cell, figure, peer, target in (
        ("lstm", "float32", "the best float32 peer", 1.9),
        ("gru", "float32", "the best float32 peer", 1.9),
        ("lstm", "int8", THEIR_INT8, 1.15),
    ):
        if leads := medians[cell, figure]:
            mean = statistics.geometric_mean(leads)
            yield Result(f"{cell} against {peer}, mean of {len(leads)}", mean, "x", at_least=target)
