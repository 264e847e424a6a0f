"""LSTM and GRU layers (batch x steps x width), beside PyTorch and ONNX Runtime.

"training" is the forward and the backward pass, with the gradients of the weights, the input and
the initial state. The environment chooses what runs:

    HEADRACE_RNN_SET       "quick", the default, stops at a width of 1024; "full" does not
    HEADRACE_RNN_FILTER    a pattern to find in names such as "lstm 64x25x512 forward", "gru
                           1x1x256 training" and "lstm growth"
    HEADRACE_RNN_SECONDS   about how long a race lasts, though it has at least three rounds
"""

import os
import statistics
from collections.abc import Iterator, Mapping

from benchmarks.harness import (
    IDLE_SECONDS,
    Contender,
    Result,
    Samples,
    check_agreement,
    fastest,
    race,
    timed,
)
from benchmarks.machine import fma_peak, import_torch
from benchmarks.rnn import growth, onnx_peer, ours, torch_peer
from benchmarks.rnn.cases import GATES, Case, Entrant, Problem, cases_of_set, is_selected

ROUND_SECONDS = 0.02
WAKE_SECONDS = 0.03
PEERS = ("PyTorch", "PyTorch's cell loop", "ONNX Runtime")

# By contender, then by mode.
Field = Mapping[str, Mapping[str, Entrant]]


def contender(entrant: Entrant, sentences: int, wake_seconds: float) -> Contender:
    """Calls go untimed at first: sleeping threads can take longer to spread than a short call."""

    def turn() -> float:
        with entrant.setting():
            if wake_seconds:
                timed(entrant.call, seconds=wake_seconds)()
            return timed(entrant.call, sentences, ROUND_SECONDS)()

    return turn


def entrants_of(field: Field) -> dict[str, Entrant]:
    return {f"{who}, {mode}": e for who, modes in field.items() for mode, e in modes.items()}


def compete(name: str, case: Case, flops: int, field: Field) -> dict[str, Samples]:
    """As `race_field`, once the results are known to agree. Comparing them warms all up."""
    entrants = entrants_of(field)
    fused, *others = entrants
    found = entrants[fused].read(entrants[fused].call())
    for other in others:
        with entrants[other].setting():
            expected = entrants[other].read(entrants[other].call())
        for key, value in found.items():
            check_agreement(f"{name}: {key} against {other}", value, expected[key])
    return race_field(case, flops, field, warm_up=False)


def race_field(case: Case, flops: int, field: Field, warm_up: bool = True) -> dict[str, Samples]:
    """Each contender's sentences/s in its fastest mode."""
    entrants = entrants_of(field)
    call_seconds = 2 * flops / (fma_peak() * 1e9)
    wake_seconds = WAKE_SECONDS if call_seconds < WAKE_SECONDS else 0
    turn_seconds = IDLE_SECONDS + wake_seconds + max(ROUND_SECONDS, call_seconds)
    seconds = float(os.environ.get("HEADRACE_RNN_SECONDS", "1"))
    rounds = max(3, round(seconds / (turn_seconds * len(entrants))))
    timers = {key: contender(e, case.batch, wake_seconds) for key, e in entrants.items()}
    rates = race(timers, rounds, warm_up)
    return {
        who: rates[fastest(rates, (f"{who}, {mode}" for mode in modes))]
        for who, modes in field.items()
    }


def speeds(name: str, case: Case, flops: int, rates: Mapping[str, Samples]) -> Iterator[Result]:
    at_peak = case.batch * fma_peak() * 1e9 / flops
    for who, rate in rates.items():
        yield Result(f"{name}, {who}", rate, "sentences/s")
    for who, rate in rates.items():
        yield Result(f"{name}, {who} / FMA peak", rate / at_peak, "%")


def forward(name: str, case: Case) -> Iterator[Result]:
    problem = Problem(case)
    field = {
        "fused": {"default": ours.forward(problem, "fused")},
        "unfused": {"default": ours.forward(problem, "unfused")},
        "PyTorch": torch_peer.fused(problem),
        "PyTorch's cell loop": torch_peer.cell_loop(problem),
        "ONNX Runtime": {"default": onnx_peer.forward(problem)},
    }
    with import_torch().inference_mode():
        rates = compete(name, case, case.forward_flops, field)
    yield from speeds(name, case, case.forward_flops, rates)
    yield Result(f"{name}, fused / unfused", rates["fused"] / rates["unfused"], "x")
    target = (1.3 if case.batch == 1 else 1) if case.standard else None
    lead = rates["fused"] / rates[fastest(rates, PEERS)]
    yield Result(f"{name}, fused / best peer", lead, "x", at_least=target)


def training(name: str, case: Case) -> Iterator[Result]:
    problem, flops = Problem(case), 3 * case.forward_flops
    field = {"fused": {"default": ours.training(problem)}, "PyTorch": torch_peer.training(problem)}
    rates = compete(name, case, flops, field)
    yield from speeds(name, case, flops, rates)
    yield Result(f"{name}, fused / PyTorch", rates["fused"] / rates["PyTorch"], "x")


def means(name: str, leads: Mapping[Case, float], target: float) -> Iterator[Result]:
    """Over the standard shapes that ran. The target is for all of them together."""
    groups = {
        **{cell: [case for case in leads if case.cell == cell] for cell in GATES},
        "batch > 1": [case for case in leads if case.batch > 1],
        "all": list(leads),
    }
    for group, cases in groups.items():
        if cases:
            mean = statistics.geometric_mean(leads[case] for case in cases)
            title = f"{name}, geometric mean of {len(cases)}: {group}"
            yield Result(title, mean, "x", at_least=target if group == "all" else None)


def run() -> Iterator[Result]:
    summary: list[Result] = []
    for measure, peer, target in (forward, "best peer", 1.15), (training, "PyTorch", 1.4):
        leads = {}
        for case in cases_of_set():
            if is_selected(name := f"{case} {measure.__name__}"):
                *rows, lead = measure(name, case)
                yield from (*rows, lead)
                if case.standard:
                    leads[case] = lead.samples.median
        summary += means(f"{measure.__name__} / {peer}", leads, target)
    for cell in GATES:
        if is_selected(f"{cell} growth"):
            yield from growth.measure(cell)
    yield from summary
