"""PyTorch's fused layers and its loop over cells, in the time-first layout that they prefer."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from benchmarks.machine import import_torch
from benchmarks.rnn.cases import Entrant, Problem

torch = import_torch()


def _module(problem: Problem, kind: str, suffix: str) -> Any:
    width = problem.case.width
    module = getattr(torch.nn, problem.case.cell.upper() + kind)(width, width, device="meta")
    weights = {k.replace("_l0", suffix): torch.tensor(v) for k, v in problem.weights.items()}
    module.load_state_dict(weights, assign=True)
    return module


def _time_first(array: Any) -> Any:
    return torch.tensor(array).transpose(0, 1).contiguous()


def _packed(states: list[Any]) -> Any:
    return tuple(states) if len(states) == 2 else states[0]


@contextmanager
def _setting(onednn: bool, threads: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.backends.mkldnn.enabled = onednn
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = True
        torch.set_num_threads(before)


def _modes(
    problem: Problem, call: Callable[[], Any], read: Any, whole_layer: bool = True
) -> dict[str, Entrant]:
    """An LSTM layer may be faster without oneDNN, and a small layer on one thread."""
    case, most = problem.case, torch.get_num_threads()
    return {
        f"oneDNN {onednn}, {threads} threads": Entrant(
            call, read, partial(_setting, onednn, threads)
        )
        for onednn in ((True, False) if whole_layer and case.cell == "lstm" else (True,))
        for threads in ({most, 1} if case.batch == 1 or case.width <= 128 else {most})
    }


def _read_outputs(problem: Problem, y: Any, state: Any) -> Mapping[str, Any]:
    states = state if isinstance(state, tuple) else (state,)
    named = zip(problem.case.states, states, strict=True)
    return {"y": y.transpose(0, 1), **{k: v.reshape(1, *v.shape[-2:]) for k, v in named}}


def fused(problem: Problem, device: str = "cpu") -> dict[str, Entrant]:
    """Call these, and `cell_loop`, in inference mode."""
    layer, x = _module(problem, "", "_l0").to(device).eval(), _time_first(problem.x).to(device)
    state = _packed([torch.tensor(array, device=device) for array in problem.state.values()])
    return _modes(problem, lambda: layer(x, state), lambda given: _read_outputs(problem, *given))


def cell_loop(problem: Problem) -> dict[str, Entrant]:
    cell, x = _module(problem, "Cell", "").eval(), _time_first(problem.x)
    initial = _packed([torch.tensor(array[0]) for array in problem.state.values()])

    def call() -> tuple[Any, Any]:
        state, outputs = initial, []
        for step in x:
            state = cell(step, state)
            outputs.append(state[0] if isinstance(state, tuple) else state)
        return torch.stack(outputs), state

    return _modes(problem, call, lambda given: _read_outputs(problem, *given), whole_layer=False)


def training(problem: Problem, device: str = "cpu") -> dict[str, Entrant]:
    layer, dy = _module(problem, "", "_l0").to(device), _time_first(problem.dy).to(device)
    x = _time_first(problem.x).to(device).requires_grad_()
    states = {k: torch.tensor(v, device=device).requires_grad_() for k, v in problem.state.items()}
    wrt = {"x": x, **states, **dict(layer.named_parameters())}
    state, leaves = _packed(list(states.values())), list(wrt.values())

    def read(gradients: tuple[Any, ...]) -> Mapping[str, Any]:
        return dict(zip(wrt, gradients, strict=True)) | {"x": gradients[0].transpose(0, 1)}

    return _modes(problem, lambda: torch.autograd.grad(layer(x, state)[0], leaves, dy), read)
