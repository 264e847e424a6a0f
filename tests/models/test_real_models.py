"""`make models`: fetches or exports real models, and holds each against ONNX Runtime."""

import numpy as np
import onnx
import pytest
from architectures import FULL_SIZE, FULL_SIZE_DECODERS, OTHERS
from decoder_checks import check_decoder
from model_cache import CACHE, exported
from model_checks import check_model, cut_at
from onnx.reference import ReferenceEvaluator
from onnx.utils import Extractor
from onnx_support import run, run_in_peer, session_of
from optimizing import domain_ops, optimized_for_transformers
from published import INT8_MINILM, PUBLISHED
from real_text import agreement, encoded, mean_cosine, reviews

import headrace as hr


@pytest.fixture
def check(request, tmp_path, capsys):
    def check_and_report(path, examples, **options):
        errors = check_model(path, examples, tmp_path, **options)
        with capsys.disabled():
            print(
                f"\n{request.node.name:48} {errors.absolute:.1e}, scaled {errors.scaled:.1e} ",
                end="",
            )

    return check_and_report


def by_exporter(table):
    cases = [(name, exporter) for name, row in table.items() for exporter in row.exporters]
    return pytest.mark.parametrize(("name", "exporter"), cases)


def assert_runs_whole(path, inputs):
    expected = run_in_peer(session_of(path), inputs)
    for name, y in run(hr.load(path), inputs).items():
        assert y.shape == expected[name].shape
        assert np.isfinite(y).all()


@pytest.mark.parametrize("name", PUBLISHED)
def test_published(name, check, tmp_path):
    row = PUBLISHED[name]
    path, examples = row.fetch(CACHE), row.examples()
    if row.cuts:
        assert_runs_whole(path, examples[0])
        path, examples = cut_at(path, row.cuts, examples, tmp_path)
    check(path, examples, full_scale=row.full_scale)


def test_optimized_minilm(check, tmp_path):
    path = optimized_for_transformers(PUBLISHED["minilm"].fetch(CACHE), tmp_path, "bert", 12, 384)
    assert domain_ops(path) >= {"Attention", "EmbedLayerNormalization", "SkipLayerNormalization"}
    check(path, PUBLISHED["minilm"].examples())


def test_each_product_of_the_int8_minilm_has_the_references_bits():
    """A byte that rounds the other way grows through later layers, so each gets the same input.

    Most sentences have no such byte, and then the whole model matches too.
    """
    model = onnx.version_converter.convert_version(onnx.load(INT8_MINILM.fetch(CACHE)), 19)
    model = onnx.shape_inference.infer_shapes(model)
    inputs = next(encoded(reviews()[2:]))
    values = ReferenceEvaluator(model).run(None, inputs, intermediate=True)
    makers = {name: node for node in model.graph.node for name in node.output}
    ours, checked = hr.load(INT8_MINILM.fetch(CACHE)), 0
    for scaling in (node for node in model.graph.node if node.name.endswith("output_scale_mul")):
        product = makers[makers[scaling.input[0]].input[0]]
        source = makers[product.input[0]].input[0]
        part = Extractor(model).extract_model([source], scaling.output)
        found = hr.load(part.SerializeToString()).run({source: values[source]})
        np.testing.assert_array_equal(found[scaling.output[0]], values[scaling.output[0]])
        checked += 1
    assert checked == 36
    reference, errors = ReferenceEvaluator(model), []
    for inputs in encoded(reviews()[:11]):
        (found,), (expected,) = run(ours, inputs).values(), reference.run(None, inputs)
        errors.append(np.linalg.norm(found - expected) / np.linalg.norm(expected))
    assert np.median(errors) < 1e-6


def test_int8_keeps_embeddings_and_labels():
    encoder, classifier = (
        hr.load(exported(name, FULL_SIZE[name], "dynamo")) for name in ("minilm", "distilbert")
    )
    assert mean_cosine(encoder, encoder.quantize(), reviews()) >= 0.997
    assert agreement(classifier, classifier.quantize(), reviews()) >= 0.99


@by_exporter(FULL_SIZE)
def test_full_size(name, exporter, check):
    check(exported(name, FULL_SIZE[name], exporter), FULL_SIZE[name].examples())


@by_exporter(FULL_SIZE_DECODERS)
def test_decoder(name, exporter):
    check_decoder(exported(name, FULL_SIZE_DECODERS[name], exporter), FULL_SIZE_DECODERS[name])


@by_exporter(OTHERS)
def test_other_family(name, exporter, check):
    check(exported(name, OTHERS[name], exporter), OTHERS[name].examples())
