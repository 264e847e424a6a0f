"""LSTM and GRU layers (batch x steps x width) on a GPU, beside PyTorch's cuDNN.

"training" is the forward and the backward pass. HEADRACE_RNN_FILTER chooses among the cases, as in
the rnn suite.
"""

import statistics
from collections.abc import Iterator, Mapping
from typing import Any

import headrace as hr
from benchmarks.gpu.peer import TORCH_DEVICE, precision, torch_contender
from benchmarks.gpu.setting import DEVICE, labelled, queued, require_device, sized, variable
from benchmarks.harness import Contender, Result, check_agreement, race
from benchmarks.machine import import_torch
from benchmarks.rnn import ours, torch_peer
from benchmarks.rnn.cases import GATES, STANDARD, Case, Entrant, Problem, is_selected

# Narrow ones first, in case the time runs out.
SHAPES = sized(sorted(STANDARD, key=lambda shape: shape[2]), rehearsal=[(5, 3, 12), (1, 2, 136)])
ROUNDS = 3
ROUND_FLOPS = sized(2e11, rehearsal=0)
PATH_VARIABLE = "HEADRACE_CUDA_RECURRENCE"
PEER = sized("cuDNN", rehearsal="PyTorch on the CPU")
TF32_PEER = f"{PEER} with TF32"


def our_contenders(
    name: str, entrant: Entrant, expected: Mapping[str, Any], repeats: int, batch: int
) -> dict[str, Contender]:
    """One for each path that the case can take, once its results agree with the peer's."""
    contenders: dict[str, Contender] = {}
    for path in "auto", "stepwise", "persistent":
        forced = variable(PATH_VARIABLE, path)
        try:
            found = entrant.read(forced(entrant.call)())
        except hr.InvalidArgumentError as error:
            if PATH_VARIABLE in str(error):  # The weights do not fit on chip.
                continue
            raise
        for key, value in found.items():
            theirs = expected[key].detach().cpu()
            check_agreement(f"{name}, {path}: {key}", value.numpy(), theirs, tolerance=1e-4)
        contenders[path] = forced(queued(entrant.call, repeats, batch))
    return contenders


def measure(name: str, problem: Problem, training: bool) -> list[Result]:
    """The last result is the lead over cuDNN in float32."""
    case = problem.case
    repeats = max(1, min(50, round(ROUND_FLOPS / case.forward_flops / (3 if training else 1))))
    if training:
        entrant = ours.training(problem, DEVICE)
        modes = torch_peer.training(problem, TORCH_DEVICE)
    else:
        entrant = ours.forward(problem, "fused", DEVICE)
        modes = torch_peer.fused(problem, TORCH_DEVICE)
    peer = next(iter(modes.values()))  # They differ only in settings of the CPU.
    with import_torch().inference_mode(not training):
        with precision(tf32=False):
            expected = peer.read(peer.call())
        with precision(tf32=True):
            peer.call()
        paths = our_contenders(name, entrant, expected, repeats, case.batch)
        peers = {
            who: torch_contender(peer.call, repeats, case.batch, tf32=who == TF32_PEER)
            for who in (PEER, TF32_PEER)
        }
        rates = race(paths | peers, ROUNDS, warm_up=False)
    rows = [Result(name, rates["auto"], "sentences/s")]
    if "persistent" in paths:
        rows.append(Result("  persistent / stepwise", rates["persistent"] / rates["stepwise"], "x"))
    return [
        *rows,
        Result(f"  against {TF32_PEER}", rates["auto"] / rates[TF32_PEER], "x"),
        Result(f"  against {PEER}", rates["auto"] / rates[PEER], "x"),
    ]


def one_layer() -> Iterator[Result]:
    problem = Problem(Case("lstm", *sized((64, 25, 512), rehearsal=SHAPES[0])))
    for mode in "forward", "training":
        yield from measure(f"{problem.case} {mode}", problem, training=mode == "training")


def results() -> Iterator[Result]:
    leads: dict[str, list[float]] = {"forward": [], "training": []}
    for case in (Case(cell, *shape) for shape in SHAPES for cell in GATES):
        if modes := [mode for mode in leads if is_selected(f"{case} {mode}")]:
            problem = Problem(case)
            for mode in modes:
                rows = measure(f"{case} {mode}", problem, training=mode == "training")
                leads[mode].append(rows[-1].samples.median)
                yield from rows
    for mode, found in leads.items():
        if found:
            title = f"{mode} against {PEER}, geometric mean of {len(found)}"
            yield Result(title, statistics.geometric_mean(found), "x", at_least=1)


def run() -> Iterator[Result]:
    require_device()
    yield from map(labelled, results())
