"""Text and speech transformers in int8, at batch 1, beside ONNX Runtime in float32 and in int8."""

import importlib.util
import statistics
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

import headrace as hr
from benchmarks.harness import (
    Result,
    Samples,
    UnavailableError,
    fastest,
    milliseconds,
    race,
    timed,
)
from benchmarks.models import peers

if TYPE_CHECKING:
    from benchmarks.models.cases import Case

SPEECH = ("whisper_encoder", "wav2vec2")


def bound_run(model: hr.Model, inputs: peers.Arrays) -> peers.Run:
    outputs = {name: np.array(tensor) for name, tensor in model.run(inputs).items()}
    call = model.bind(inputs, outputs)

    def run() -> peers.Arrays:
        call.run()
        return outputs

    return run


def error_of(found: peers.Arrays, exact: peers.Arrays) -> float:
    """Of the first output: the norm of its error, over its own norm."""
    name = next(iter(exact))
    return float(np.linalg.norm(found[name] - exact[name]) / np.linalg.norm(exact[name]))


def best_rates(field: Mapping[str, Mapping[str, peers.Run]]) -> dict[str, Samples]:
    """Each contender's calls a second, in its fastest mode."""
    calls = {f"{who}, {mode}": run for who, modes in field.items() for mode, run in modes.items()}
    rates = race({name: timed(call, seconds=0.2) for name, call in calls.items()}, 7)
    return {
        who: rates[fastest(rates, (f"{who}, {mode}" for mode in modes))]
        for who, modes in field.items()
    }


def compare(case: "Case") -> Iterator[Result]:
    """Ends with the leads over ONNX Runtime's float32 and over its int8."""
    from benchmarks.models.int8_peer import forms_of

    path = case.fetch()
    ours = bound_run(hr.load(path).quantize("int8"), case.inputs)
    float32 = peers.onnx_runtime_modes(path, case.inputs)
    with tempfile.TemporaryDirectory() as folder:
        int8 = {
            f"{form}, {mode}": run
            for form, file in forms_of(path, Path(folder)).items()
            for mode, run in peers.onnx_runtime_modes(file, case.inputs).items()
        }
    exact = float32["onnxruntime"]()
    rates = best_rates({"ours": {"": ours}, "float32": float32, "int8": int8})
    yield Result(case.name, milliseconds(rates["ours"]), "ms")
    yield Result("  error", error_of(ours(), exact), "%")
    yield Result("  ONNX Runtime's", min(error_of(run(), exact) for run in int8.values()), "%")
    for peer in "float32", "int8":
        yield Result(f"  against ONNX Runtime's {peer}", rates["ours"] / rates[peer], "x")


def published_file() -> Iterator[Result]:
    from model_cache import CACHE
    from published import INT8_MINILM

    from benchmarks.models.cases import Case, at_each_length

    path = INT8_MINILM.fetch(CACHE)
    whole = Case("the published int8 MiniLM", lambda: path, INT8_MINILM.examples()[0])
    for case in at_each_length(whole):
        ours, theirs = (
            bound_run(hr.load(path), case.inputs),
            peers.onnx_runtime_modes(path, case.inputs),
        )
        rates = best_rates({"ours": {"": ours}, "theirs": theirs})
        yield Result(case.name, milliseconds(rates["ours"]), "ms")
        yield Result("  against ONNX Runtime", rates["ours"] / rates["theirs"], "x", at_least=1)


def accuracy(paths: Mapping[str, Path]) -> Iterator[Result]:
    from real_text import agreement, mean_cosine, news, reviews

    encoder, classifier = hr.load(paths["minilm"]), hr.load(paths["distilbert"])
    sentences = reviews() + news()
    for title, reduced in ("int8", False), ("7 bits", True):
        on = f"{title}, {len(sentences)} sentences"
        cosine = mean_cosine(encoder, encoder.quantize(reduce_range=reduced), sentences)
        yield Result(
            f"MiniLM, 1 - mean cosine, {on}", 1 - cosine, "%", at_most=None if reduced else 0.003
        )
        same = agreement(classifier, classifier.quantize(reduce_range=reduced), sentences)
        yield Result(
            f"DistilBERT, equal labels, {on}", same, "%", at_least=None if reduced else 0.99
        )


def run() -> Iterator[Result]:
    for package in "huggingface_hub", "PIL", "transformers", "onnx":
        if importlib.util.find_spec(package) is None:
            raise UnavailableError(f"{package} is not installed")
    from benchmarks.models.cases import TOKENS, cases

    chosen = [case for case in cases() if case.tokens or case.name in SPEECH]
    leads: dict[int | None, list[list[float]]] = {count: [] for count in (*TOKENS, None)}
    for case in chosen:
        yield from (results := list(compare(case)))
        leads[case.tokens].append([result.samples.median for result in results[-2:]])
    long, short = TOKENS
    for title, rows in (
        (f"speech, and text at {long} tokens", leads[long] + leads[None]),
        (f"text at {short} tokens", leads[short]),
    ):
        for peer, target, ratios in zip(
            ("float32", "int8"), (1.9, 1.15), zip(*rows, strict=True), strict=True
        ):
            mean = statistics.geometric_mean(ratios)
            yield Result(f"{title}, mean of {len(ratios)} against {peer}", mean, "x", target)
    yield from published_file()
    yield from accuracy({case.name.partition(",")[0]: case.fetch() for case in chosen})
