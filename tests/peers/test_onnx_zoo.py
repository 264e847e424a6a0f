"""The classic networks in the onnx package's test data, with random weights."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx_support import assert_imports, normal, run, saved

import headrace as hr

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "light"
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


def random_weight(rng, shape, use):
    """Scaled so that the signal neither dies nor explodes. `use` is the op and input it is for."""
    if len(shape) > 1:
        scale = np.sqrt(
            6 * shape[-2 if len(shape) > 2 and shape[:2] == (1, 1) else 0] / np.prod(shape)
        )
        return (rng.random(shape, np.float32) * 2 - 1) * np.float32(scale)
    if use in {("Conv", 2), ("Gemm", 2), ("BatchNormalization", 2), ("BatchNormalization", 3)}:
        return normal(rng, *shape, scale=0.05)
    return rng.uniform(0.5, 1.0, shape).astype(np.float32)


def with_random_weights(model, rng):
    """The files make each weight with a ConstantOfShape. The logits become an output too."""
    graph = model.graph
    shapes = {tensor.name: tensor for tensor in graph.initializer}
    uses = {
        name: (node.op_type, index) for node in graph.node for index, name in enumerate(node.input)
    }
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape, (name,) = tuple(numpy_helper.to_array(shapes[node.input[0]])), node.output
        graph.initializer.append(
            numpy_helper.from_array(random_weight(rng, shape, uses.get(name)), name)
        )
        graph.node.remove(node)
    if graph.node[-1].op_type == "Softmax":
        graph.output.append(onnx.ValueInfoProto(name=graph.node[-1].input[0]))
    model.ir_version = 4  # The first in which an initializer need not be an input.
    return model


def test_the_list_is_complete():
    assert sorted(path.stem for path in FOLDER.glob("*.onnx")) == [
        f"light_{name}" for name in NETWORKS
    ]


@pytest.mark.parametrize("network", NETWORKS)
def test_a_network_matches_onnx_runtime(network, tmp_path):
    rng = np.random.default_rng(0)
    model = with_random_weights(onnx.load(FOLDER / f"light_{network}.onnx"), rng)
    weights = {tensor.name for tensor in model.graph.initializer}
    (image,) = (value.name for value in model.graph.input if value.name not in weights)
    path, inputs = saved(model, tmp_path), {image: normal(rng, 1, 3, 224, 224)}
    del model
    *_, logits = run(assert_imports(path, inputs, tolerance=1e-4), inputs).values()
    path.unlink()
    assert np.isfinite(logits).all()
    assert len(np.unique(logits)) > 100


def test_a_network_as_it_is_gives_the_stored_output_on_fused_winograd_kernels():
    model = hr.load(FOLDER / "light_resnet50.onnx")
    inputs = {model.inputs()[0].name: np.ones((1, 3, 224, 224), np.float32)}
    expected = numpy_helper.to_array(onnx.load_tensor(FOLDER / "light_resnet50_output_0.pb"))
    np.testing.assert_allclose(*run(model, inputs).values(), expected, rtol=1e-3)

    layers = model.profile(inputs).layers
    assert sum(layer.algorithm.startswith("winograd") for layer in layers) >= 7
    ops = {node.name: node.op for node in model.nodes()}
    fused = [ops[name] for layer in layers if layer.op == "conv2d" for name in layer.fused]
    assert [fused.count(op) for op in ("batch_norm", "add", "relu")] == [53, 16, 49]
