"""Trained in C#, deployed in ONNX Runtime."""

import dotnet_programs
import onnx
import pytest
from onnx_support import assert_same, run_in_peer, session_of

import headrace as hr


@pytest.fixture(scope="module")
def folder(tmp_path_factory, build_dir):
    folder = tmp_path_factory.mktemp("csharp")
    dotnet_programs.output(
        [*dotnet_programs.command("Headrace.Tests"), "export", "cpu", folder], build_dir
    )
    return folder


@pytest.mark.parametrize(("network", "op"), [("lstm", "LSTM"), ("cnn", "Conv")])
def test_a_trained_network_matches_in_onnx_runtime(network, op, folder):
    path = folder / f"{network}.onnx"
    onnx.checker.check_model(path, full_check=True)
    assert op in [node.op_type for node in onnx.load(path).graph.node]
    example = {
        name: x.numpy() for name, x in hr.read_safetensors(path.with_suffix(".safetensors")).items()
    }
    results = run_in_peer(session_of(path), example)
    assert_same(results, {"logits": example["logits"]})
    assert (results["logits"].argmax(1) == example["y"]).mean() > 0.95
