"""The classic networks in the onnx package's test data, as they are and with random weights."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_support import assert_imports, normal, run, saved

import headrace as hr

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
TOLERANCE = 1e-4
NETWORKS = [
    "bvlc_alexnet",
    "densenet121",
    "inception_v1",
    "inception_v2",
    "resnet50",
    "shufflenet",
    "squeezenet",
    "vgg19",
    "zfnet512",
]
SHIFTS = {
    ("Conv", 2),
    ("Gemm", 2),
    ("Add", 1),
    ("BatchNormalization", 2),
    ("BatchNormalization", 3),
}


def random_weight(rng, shape, use):
    """Scaled so that the signal neither dies nor explodes. `use` is the op and input it is for."""
    if len(shape) > 1:
        scale = np.sqrt(
            6 * shape[-2 if len(shape) > 2 and shape[:2] == (1, 1) else 0] / np.prod(shape)
        )
        return (rng.random(shape, np.float32) * 2 - 1) * np.float32(scale)
    if use in SHIFTS:
        return normal(rng, *shape, scale=0.05)
    low, high = (0.9, 1.3) if use == ("Mul", 1) else (0.5, 1.0)
    return rng.uniform(low, high, shape).astype(np.float32)


def filled_weights(graph):
    """The files make each weight with a ConstantOfShape. Yields that node, and the shape."""
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        yield node, tuple(numpy_helper.to_array(stored[node.input[0]]).tolist())


def with_random_weights(network, folder):
    """The file and an image. The logits become an output too."""
    rng, model = np.random.default_rng(0), onnx.load(FOLDER / f"light_{network}.onnx")
    graph = model.graph
    uses = {
        name: (node.op_type, index) for node in graph.node for index, name in enumerate(node.input)
    }
    uses |= {n.input[0]: uses[n.output[0]] for n in graph.node if n.op_type == "Unsqueeze"}
    for node, shape in filled_weights(graph):
        (name,) = node.output
        graph.initializer.append(
            numpy_helper.from_array(random_weight(rng, shape, uses.get(name)), name)
        )
        graph.node.remove(node)
    if graph.node[-1].op_type == "Softmax":
        graph.output.append(onnx.ValueInfoProto(name=graph.node[-1].input[0]))
    model.ir_version = 4  # The first in which an initializer need not be an input.
    weights = {tensor.name for tensor in graph.initializer}
    (image,) = (value.name for value in graph.input if value.name not in weights)
    return saved(model, folder), {image: normal(rng, 1, 3, 224, 224)}


@pytest.mark.parametrize("network", NETWORKS)
def test_a_file_loads_as_it_is_with_all_its_filters(network):
    """Its outputs are not compared: with constant weights, every class gets the same score."""
    path = FOLDER / f"light_{network}.onnx"
    graph, parameters = onnx.load(path).graph, hr.load(path).parameters()
    filters = {node.input[1] for node in graph.node if node.op_type == "Conv"}
    filled = [(node, shape) for node, shape in filled_weights(graph) if node.output[0] in filters]
    assert filled
    for node, shape in filled:
        (value,) = numpy_helper.to_array(node.attribute[0].t)
        weight = parameters[node.output[0]].numpy()
        assert (weight.shape, weight.min(), weight.max()) == (shape, value, value)


@pytest.mark.parametrize("network", NETWORKS)
def test_a_network_matches_onnx_runtime(network, tmp_path):
    path, inputs = with_random_weights(network, tmp_path)
    model = assert_imports(path, inputs, tolerance=TOLERANCE)
    path.unlink()

    # The comparison means something only if the image shows in the logits, far above the tolerance.
    *_, logits = run(model, inputs).values()
    *_, of_blank = run(model, {name: np.zeros_like(x) for name, x in inputs.items()}).values()
    assert np.isfinite(logits).all()
    assert len(np.unique(logits)) > 100
    assert np.abs(logits - of_blank).max() > 100 * TOLERANCE * np.abs(logits).max()


def test_resnet50_matches_on_fused_winograd_kernels(tmp_path):
    path, inputs = with_random_weights("resnet50", tmp_path)
    model = assert_imports(path, inputs, tolerance=TOLERANCE)

    layers = model.profile(inputs, repeats=1).layers
    assert sum(layer.algorithm.startswith("winograd") for layer in layers) >= 7
    ops = {node.name: node.op for node in model.nodes()}
    fused = [ops[name] for layer in layers if layer.op == "conv2d" for name in layer.fused]
    assert [fused.count(op) for op in ("batch_norm", "add", "relu")] == [53, 16, 49]
