"""ONNX Runtime's two optimizers, which write ops of the domain com.microsoft."""

import onnx
import onnxruntime


def optimized_for_transformers(path, folder, kind, heads, features):
    from onnxruntime.transformers.optimizer import optimize_model  # It imports PyTorch.

    result = folder / "optimized.onnx"
    optimize_model(str(path), kind, heads, features, opt_level=0).save_model_to_file(str(result))
    return result


def optimized_in_a_session(path, folder):
    """At the highest level whose result does not depend on the processor."""
    result, options = folder / "optimized.onnx", onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(result)
    onnxruntime.InferenceSession(str(path), options)
    return result


def domain_ops(path):
    return {node.op_type for node in onnx.load(path).graph.node if node.domain == "com.microsoft"}
