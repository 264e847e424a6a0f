"""Headrace, through its Python API and in its default, batch-first layout."""

import numpy as np

import headrace as hr
from benchmarks.rnn.cases import Entrant, Problem

LAYER = "layer"


def build_model(problem: Problem, algorithm: str, device: str) -> hr.Model:
    """Gives y, the final state, and a score whose gradient with respect to y is the input dy."""
    case, g = problem.case, hr.Graph()
    x, dy = (g.input(name, ("batch", "steps", case.width)) for name in ("x", "dy"))
    state = [g.input(name, (1, "batch", case.width)) for name in problem.state]
    if case.cell == "lstm":
        y, final = g.lstm(x, case.width, state=state, algorithm=algorithm, name=LAYER)
    else:
        y, *final = g.gru(x, case.width, state=state[0], algorithm=algorithm, name=LAYER)
    for name, value in zip(("y", *case.states), (y, *final), strict=True):
        g.output(name, value)
    g.output("score", g.sum(y * dy))
    model = hr.Model(g, device)
    model.load_parameters({f"{LAYER}.{name}": value for name, value in problem.weights.items()})
    return model


def inputs_of(problem: Problem, device: str) -> dict[str, hr.Tensor]:
    arrays = {"x": problem.x, "dy": problem.dy, **problem.state}
    return {name: hr.asarray(array, copy=True).to(device) for name, array in arrays.items()}


def forward(
    problem: Problem, algorithm: str, device: str = "cpu", weights: str = "float32"
) -> Entrant:
    """On the CPU, with bound inputs and outputs, as ONNX Runtime has them."""
    model, inputs = build_model(problem, algorithm, device), inputs_of(problem, device)
    if weights != "float32":
        model = model.quantize(weights)
    del inputs["dy"]
    shapes = {"y": problem.x.shape, **dict.fromkeys(problem.case.states, problem.state["h0"].shape)}
    if device != "cpu":
        return Entrant(lambda: model.run(inputs, list(shapes)), dict)
    outputs = {name: np.empty(shape, np.float32) for name, shape in shapes.items()}
    return Entrant(model.bind(inputs, outputs).run, lambda _: outputs)


def training(problem: Problem, device: str = "cpu") -> Entrant:
    model, inputs = build_model(problem, "fused", device), inputs_of(problem, device)
    wrt = ["x", *problem.state, *(f"{LAYER}.{name}" for name in problem.weights)]
    names = "weight_ih_l0", "weight_hh_l0"
    matrices = {f"{LAYER}.{name}": hr.asarray(problem.weights[name]) for name in names}

    def call() -> dict[str, hr.Tensor]:
        # Weights that are written are packed again, as they are after an optimizer's step. The copy
        # is timed too, though PyTorch makes none. A GPU keeps no packed weights.
        if device == "cpu":
            model.load_parameters(matrices, strict=False)
        return model.gradients(inputs, "score", wrt)

    return Entrant(call, lambda found: {k.removeprefix(f"{LAYER}."): v for k, v in found.items()})
