"""Small models with random weights, of the families that `make models` checks at full size."""

import functools

import onnx
import pytest
from architectures import SMALL
from exporting import export
from model_checks import check_model
from optimizing import domain_ops, optimized_for_transformers, optimized_in_a_session

CASES = [(name, exporter) for name, row in SMALL.items() for exporter in row.exporters]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @functools.cache
    def file_of(name, exporter, **options):
        path = tmp_path_factory.mktemp(name) / "model.onnx"
        return export(SMALL[name], exporter, path, **options)

    return file_of


@pytest.mark.parametrize(("name", "exporter"), CASES)
def test_a_family(name, exporter, exported, tmp_path):
    check_model(exported(name, exporter), SMALL[name].examples(), tmp_path)


def test_an_export_with_onnxs_own_attention(exported, tmp_path):
    """ONNX Runtime cannot run it on a batch, as it has one table of angles for all sequences."""
    path = exported("llama", "dynamo", opset_version=23)
    ops = {node.op_type for node in onnx.load(path).graph.node}
    assert ops >= {"Attention", "RotaryEmbedding"}
    check_model(path, SMALL["llama"].examples(), tmp_path, exported("llama", "torchscript"))


@pytest.mark.parametrize(
    ("name", "kind", "ops"),
    [
        ("bert", "bert", {"SkipLayerNormalization", "BiasGelu"}),
        ("gpt2", "gpt2", {"SkipLayerNormalization", "FastGelu"}),
        ("llama", "gpt2", {"SkipSimplifiedLayerNormalization"}),
    ],
)
def test_a_file_from_the_optimizer_for_transformers(name, kind, ops, exported, tmp_path):
    path = optimized_for_transformers(exported(name, "dynamo"), tmp_path, kind, 4, 32)
    assert domain_ops(path) >= ops
    check_model(path, SMALL[name].examples(), tmp_path)


@pytest.mark.parametrize(
    ("name", "ops"),
    [
        ("bert", {"FusedMatMul", "FusedGemm", "BiasGelu"}),
        ("llama", {"FusedMatMul", "QuickGelu"}),
        ("mobilenet_v2", {"FusedConv"}),
    ],
)
def test_a_file_that_a_session_has_optimized(name, ops, exported, tmp_path):
    path = optimized_in_a_session(exported(name, "torchscript"), tmp_path)
    assert domain_ops(path) >= ops
    check_model(path, SMALL[name].examples(), tmp_path)
