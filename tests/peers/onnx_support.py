"""Builds small ONNX models, and holds Headrace against ONNX Runtime on a file."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import headrace as hr

node = helper.make_node


def describe(name, array, shape=None):
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape if shape is None else shape)


def make_model(nodes, inputs, weights=None, outputs=("y",), opset=18, shapes=None):
    """`shapes` gives the inputs whose declared shape is not that of their example."""
    graph = helper.make_graph(
        nodes,
        "test",
        [describe(name, x, (shapes or {}).get(name)) for name, x in inputs.items()],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in (weights or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def saved(model, folder):
    path = folder / "model.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def session_of(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(str(path), options)


def run_in_peer(session, inputs):
    names = [output.name for output in session.get_outputs()]
    feed = {given.name: inputs[given.name] for given in session.get_inputs()}
    return dict(zip(names, session.run(names, feed), strict=True))


def run(model, inputs):
    return {name: tensor.numpy() for name, tensor in model.run(inputs).items()}


def assert_same(actual, expected, tolerance=1e-5, context=""):
    """Floats may differ by `tolerance` times the largest one of their array."""
    assert list(actual) == list(expected), context
    for name, wanted in expected.items():
        where = f"{context} {name}"
        if wanted.dtype.kind == "f":
            largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
            np.testing.assert_allclose(
                actual[name], wanted, 0, tolerance * largest, err_msg=where, strict=True
            )
        else:
            np.testing.assert_array_equal(actual[name], wanted, where, strict=True)


def assert_imports(path, *examples, tolerance=1e-5):
    model, session = hr.load(path), session_of(path)
    for inputs in examples:
        assert_same(run(model, inputs), run_in_peer(session, inputs), tolerance)
    return model


def assert_exports(model, path, *examples, tolerance=1e-5, context=""):
    """The file is valid, and gives the model's results both in the peer and when it is loaded."""
    model.save(path)
    onnx.checker.check_model(path, full_check=True)
    session, loaded = session_of(path), hr.load(path)
    for inputs in examples:
        expected = run(model, inputs)
        assert_same(run_in_peer(session, inputs), expected, tolerance, f"ONNX Runtime, {context}")
        assert_same(run(loaded, inputs), expected, tolerance, f"loaded again, {context}")
    return loaded


def normal(rng, *shape, scale=1.0):
    return (rng.standard_normal(shape, np.float32) * scale).astype(np.float32)
