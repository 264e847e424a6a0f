"""ONNX files without the onnx package: round trips on every device, and damaged files."""

import numpy as np
import pytest

import headrace as hr


def network():
    graph = hr.Graph()
    image = graph.input("image", ("batch", 2, 4, "width"))
    x = graph.max_pool2d(
        graph.relu(
            graph.batch_norm(graph.conv2d(image, 3, 3, padding=1, name="conv"), name="norm")
        ),
        2,
    )
    columns = graph.transpose(graph.flatten(x, 1, 2), (0, 2, 1))
    lengths = graph.input("lengths", ("batch",), "int64")
    y, _ = graph.gru(columns, 4, bidirectional=True, lengths=lengths, name="reader")
    features = graph.mean(
        graph.attention(y, y, y, lengths=lengths, causal=True), 1, name="features"
    )
    graph.output("logits", graph.dense(features, 3, name="head"))
    return graph


def example(width=6):
    image = np.random.default_rng(width).normal(size=(2, 2, 4, width)).astype(np.float32)
    return {"image": image, "lengths": np.array([width // 2, 1])}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("onnx") / "réseau.onnx"
    hr.Model(network()).save(path)
    return path


def test_a_model_comes_back_with_its_dynamic_axes(device, tmp_path):
    model = hr.Model(network(), device=device)
    model.save(tmp_path / "m.onnx")
    loaded = hr.load(tmp_path / "m.onnx", device=device)
    assert (loaded.inputs(), loaded.outputs()) == (model.inputs(), model.outputs())
    for inputs in example(6), example(10):
        np.testing.assert_allclose(
            loaded.run(inputs)["logits"].numpy(), model.run(inputs)["logits"].numpy(), atol=1e-6
        )


def test_an_imported_model_is_saved_in_the_own_format(path, tmp_path):
    imported = hr.load(path)
    imported.save(tmp_path / "m.safetensors")
    again = hr.load(tmp_path / "m.safetensors")
    np.testing.assert_array_equal(
        again.run(example())["logits"].numpy(), imported.run(example())["logits"].numpy()
    )


def test_an_imported_model_trains_as_the_original_does(device, path):
    def tuned(source):
        graph = hr.Graph()
        inputs = {info.name: graph.input(*info) for info in source.inputs()}
        features = graph.include(source, inputs, ["features"])["features"]
        graph.output(
            "loss", graph.mse_loss(graph.dense(features, 1, name="new"), np.float32([[1], [-1]]))
        )
        model = hr.Model(graph, device=device)
        trainer = hr.Trainer(model, hr.SGD(lr=0.1))
        for _ in range(3):
            trainer.step(example())
        return {name: value.numpy() for name, value in model.parameters().items()}

    original = hr.Model(network())
    expected, actual = tuned(original), tuned(hr.load(path))
    assert sorted(actual) == sorted(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(actual[name], value, atol=1e-6, err_msg=name)
    for name in "conv.weight", "norm.running_var", "reader.weight_hh_l0_reverse":
        assert np.abs(actual[name] - original.parameters()[name].numpy()).max() > 1e-4


def test_a_truncated_file_says_so(path, tmp_path):
    whole, cut = path.read_bytes(), tmp_path / "cut.onnx"
    for size in [*range(2, 40), *range(40, len(whole), 97), len(whole) - 1]:
        cut.write_bytes(whole[:size])
        with pytest.raises(hr.FormatError, match="cut.onnx.*truncated"):
            hr.load(cut)


def test_a_damaged_file_is_refused_or_is_a_model(path, tmp_path):
    rng, whole, damaged = np.random.default_rng(0), path.read_bytes(), tmp_path / "damaged.onnx"
    refused = 0
    for _ in range(300):
        content = bytearray(whole)
        content[rng.integers(len(content))] ^= 1 << rng.integers(8)
        damaged.write_bytes(content)
        try:
            assert hr.load(damaged).outputs()
        except hr.FormatError:
            refused += 1
    assert refused > 100


def field(number, content):
    size, length = len(content), b""
    while size >= 128:
        length, size = length + bytes([size & 127 | 128]), size >> 7
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


def model_file(graph):
    return b"\x08\x08" + field(8, b"\x10\x12") + field(7, graph)


def test_too_many_entries_are_refused(tmp_path):
    (tmp_path / "m.onnx").write_bytes(model_file(field(1, field(1, b"") * (1 << 20))))
    with pytest.raises(hr.FormatError, match="more than 1048576 nodes"):
        hr.load(tmp_path / "m.onnx")


def test_graphs_nested_past_the_limit_are_refused(tmp_path):
    graph = b""
    for _ in range(5000):
        graph = field(1, field(4, b"If") + field(5, field(6, graph)))
    (tmp_path / "m.onnx").write_bytes(model_file(graph))
    with pytest.raises(hr.FormatError, match="nested more than 32 deep"):
        hr.load(tmp_path / "m.onnx")


def test_a_stack_of_recurrent_layers_takes_its_weights_back(tmp_path):
    graph = hr.Graph()
    y, _ = graph.gru(graph.input("x", (2, 3, 4)), 5, num_layers=3, bidirectional=True, name="stack")
    graph.output("y", y)
    saved, other = hr.Model(graph, seed=1), hr.Model(graph, seed=2)
    saved.save(tmp_path / "stack.onnx")
    other.load_parameters(tmp_path / "stack.onnx")
    for name, value in saved.parameters().items():
        np.testing.assert_array_equal(other.parameters()[name], value)
