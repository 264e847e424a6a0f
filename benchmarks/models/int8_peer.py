"""ONNX Runtime's own int8 forms of a file, from its tool for dynamic quantization."""

import logging
from pathlib import Path

import onnx

from benchmarks.models.peers import import_onnxruntime

# Its integer convolution is often slower than its float32 one, so it is tried both ways.
PRODUCTS = ["MatMul", "Gemm", "Gather", "LSTM"]


def quantized(model: onnx.ModelProto, target: Path, convolutions: bool = False) -> Path:
    import_onnxruntime()
    from onnxruntime.quantization import QuantType, quantize_dynamic

    del model.graph.value_info[:]  # The tool transposes weights, and then trips over these.
    logging.disable(logging.WARNING)
    try:
        quantize_dynamic(
            model,
            target,
            op_types_to_quantize=PRODUCTS + ["Conv"] * convolutions,
            weight_type=QuantType.QInt8,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
    finally:
        logging.disable(logging.NOTSET)
    return target


def forms_of(path: Path, folder: Path) -> dict[str, Path]:
    """Constants are folded first, as the tool advises, so that it finds all the weights."""
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "folded.onnx")
    # Otherwise it goes on naming the external data of the original's folder.
    options.add_session_config_entry(
        "session.optimized_model_external_initializers_file_name", "folded.data"
    )
    options.log_severity_level = 3
    onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    path = folder / "folded.onnx"
    forms = {"int8": quantized(onnx.load(path), folder / "products.onnx")}
    model = onnx.load(path)
    if any(node.op_type == "Conv" for node in model.graph.node):
        forms["int8 with convolutions"] = quantized(model, folder / "all.onnx", convolutions=True)
    return forms
