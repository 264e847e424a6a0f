"""`make models`: fetches or exports real models, and holds each against ONNX Runtime."""

import os
from pathlib import Path

import pytest
from architectures import FULL_SIZE, OTHERS
from model_checks import check_model
from optimizing import domain_ops, optimized_for_transformers
from published import PUBLISHED

CACHE = Path(os.environ.get("HEADRACE_MODELS", Path(__file__).parents[2] / "build" / "models"))


@pytest.fixture
def check(request, tmp_path, capsys):
    def check_and_report(path, examples):
        errors = check_model(path, examples, tmp_path)
        with capsys.disabled():
            print(
                f"\n{request.node.name:48} {errors.absolute:.1e}, scaled {errors.scaled:.1e} ",
                end="",
            )

    return check_and_report


def exported(name, architecture, exporter):
    folder = CACHE / "exported" / f"{name}-{exporter}"
    if not folder.exists():
        from exporting import export  # PyTorch and transformers take seconds to import.

        partial = folder.with_suffix(".partial")
        partial.mkdir(parents=True, exist_ok=True)
        export(architecture, exporter, partial / "model.onnx", CACHE / "hub")
        partial.rename(folder)
    return folder / "model.onnx"


def by_exporter(table):
    cases = [(name, exporter) for name, row in table.items() for exporter in row.exporters]
    return pytest.mark.parametrize(("name", "exporter"), cases)


@pytest.mark.parametrize("name", PUBLISHED)
def test_published(name, check):
    check(PUBLISHED[name].fetch(CACHE), PUBLISHED[name].examples())


def test_optimized_minilm(check, tmp_path):
    path = optimized_for_transformers(PUBLISHED["minilm"].fetch(CACHE), tmp_path, "bert", 12, 384)
    assert domain_ops(path) >= {"Attention", "EmbedLayerNormalization", "SkipLayerNormalization"}
    check(path, PUBLISHED["minilm"].examples())


@by_exporter(FULL_SIZE)
def test_full_size(name, exporter, check):
    check(exported(name, FULL_SIZE[name], exporter), FULL_SIZE[name].examples())


@by_exporter(OTHERS)
def test_other_family(name, exporter, check):
    check(exported(name, OTHERS[name], exporter), OTHERS[name].examples())
