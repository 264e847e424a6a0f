"""ONNX Runtime and OpenVINO on one file, in float32 and with as many threads as Headrace has."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

import headrace as hr
from benchmarks.harness import UnavailableError

Arrays = Mapping[str, np.ndarray]
Run = Callable[[], Arrays]


def import_onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read as the library loads.
    try:
        import onnxruntime
    except ImportError as error:
        raise UnavailableError("onnxruntime is not installed") from error
    onnxruntime.disable_telemetry_events()
    return onnxruntime


def session_of(model: Path | bytes, extents: Mapping[str, int] | None = None) -> Any:
    """A fully optimised session. Knowing the `extents` of named axes lets it fold more."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = hr.get_num_threads()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.log_severity_level = 3
    for name, extent in (extents or {}).items():
        options.add_free_dimension_override_by_name(name, extent)
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def bound_run(session: Any, inputs: Arrays) -> Run:
    """Reads the inputs in place, and writes the same output buffers each time."""
    names = [output.name for output in session.get_outputs()]
    outputs = dict(zip(names, session.run(names, inputs), strict=True))
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_input(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
    for name, array in outputs.items():
        binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)

    def run() -> Arrays:
        session.run_with_iobinding(binding)
        return outputs

    return run


def onnx_runtime_modes(path: Path, inputs: Arrays) -> dict[str, Run]:
    session = session_of(path)
    extents = {
        extent: inputs[declared.name].shape[axis]
        for declared in session.get_inputs()
        for axis, extent in enumerate(declared.shape)
        if isinstance(extent, str) and extent.isidentifier()
    }
    modes = {"onnxruntime": bound_run(session, inputs)}
    if extents:
        modes["onnxruntime, fixed shapes"] = bound_run(session_of(path, extents), inputs)
    return modes


def openvino(path: Path, inputs: Arrays) -> Run:
    """Compiled for these shapes. Left to itself, it would use bfloat16 where the processor can."""
    try:
        import openvino
    except ImportError as error:
        raise UnavailableError("openvino is not installed") from error
    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: array.shape for name, array in inputs.items()})
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": hr.get_num_threads(),
    }
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    request.infer(dict(inputs))

    def run() -> Arrays:
        return request.infer(share_outputs=True)

    return run
