"""ONNX Runtime: a prepared session with constant weights, and bound inputs and outputs."""

import os
from collections.abc import Mapping

import numpy as np

import headrace as hr
from benchmarks.harness import UnavailableError
from benchmarks.rnn.cases import Entrant, Problem

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read as the library loads.
try:
    import onnxruntime
    from onnx import ModelProto, TensorProto, helper, numpy_helper
except ImportError as error:
    raise UnavailableError("onnx and onnxruntime are not both installed") from error
onnxruntime.disable_telemetry_events()

# Where ONNX's gates, iofc and zrh, lie among PyTorch's, ifgo and rzn.
GATE_ORDER = {"lstm": [0, 3, 1, 2], "gru": [1, 0, 2]}


def layer_model(
    cell: str, weights: Mapping[str, np.ndarray], linear_before_reset: bool = True
) -> ModelProto:
    """One layer, from PyTorch's weights: time-first x, h0 and perhaps c0 give y, h and c."""

    def reordered(name: str) -> np.ndarray:
        gates = np.split(weights[name], len(GATE_ORDER[cell]))
        return np.concatenate([gates[gate] for gate in GATE_ORDER[cell]])[None]

    constants = {
        "W": reordered("weight_ih_l0"),
        "R": reordered("weight_hh_l0"),
        "B": np.concatenate([reordered("bias_ih_l0"), reordered("bias_hh_l0")], axis=1),
    }
    hidden, features = constants["R"].shape[-1], constants["W"].shape[-1]
    states = ["h", "c"] if cell == "lstm" else ["h"]
    initial = {f"{name}0": (1, "batch", hidden) for name in states}
    inputs = {"x": ("steps", "batch", features), **initial}
    outputs = {"y": ("steps", 1, "batch", hidden), **dict.fromkeys(states, (1, "batch", hidden))}
    form = {"linear_before_reset": int(linear_before_reset)} if cell == "gru" else {}
    node = helper.make_node(
        cell.upper(), ["x", *constants, "", *initial], list(outputs), hidden_size=hidden, **form
    )
    graph = helper.make_graph(
        [node],
        cell,
        [helper.make_tensor_value_info(k, TensorProto.FLOAT, v) for k, v in inputs.items()],
        [helper.make_tensor_value_info(k, TensorProto.FLOAT, v) for k, v in outputs.items()],
        [numpy_helper.from_array(array, name) for name, array in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def session_of(contents: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = hr.get_num_threads()
    return onnxruntime.InferenceSession(contents, options, ["CPUExecutionProvider"])


def forward(problem: Problem, contents: bytes | None = None) -> Entrant:
    """`contents` are those of another file for the same layer."""
    case = problem.case
    session = session_of(contents or layer_model(case.cell, problem.weights).SerializeToString())
    inputs = {"x": np.ascontiguousarray(problem.x.swapaxes(0, 1)), **problem.state}
    outputs = {name: np.empty((1, case.batch, case.width), np.float32) for name in case.states}
    outputs["y"] = np.empty((case.steps, 1, case.batch, case.width), np.float32)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    for name, array in outputs.items():
        binding.bind_output(name, "cpu", 0, np.float32, array.shape, array.ctypes.data)
    return Entrant(
        lambda: session.run_with_iobinding(binding),
        lambda _: outputs | {"y": outputs["y"][:, 0].swapaxes(0, 1)},
    )
