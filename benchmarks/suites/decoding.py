"""Generating a token at batch 1, beside ONNX Runtime with its own cache, from the same file."""

import importlib.util
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import headrace as hr
from benchmarks.harness import (
    Contender,
    Result,
    UnavailableError,
    check_agreement,
    fastest,
    milliseconds,
    race,
)
from benchmarks.models import peers

PROMPTS = (16, 512)
TOKENS = 32  # That are timed after each prompt.

# Runs a prompt, (1, new), and returns what runs the next tokens and gives their logits.
Step = Callable[[np.ndarray], np.ndarray]
Start = Callable[[np.ndarray], Step]


def headrace(model: hr.Model) -> Start:
    decoder = hr.Decoder(model)

    def step(tokens: np.ndarray) -> np.ndarray:
        return decoder.run({"input_ids": tokens})["logits"].numpy()

    def start(prompt: np.ndarray) -> Step:
        decoder.reset()
        step(prompt)
        return step

    return start


class BoundCache:
    """ONNX Runtime at its fastest: each cache goes back and forth between two bound buffers."""

    def __init__(self, session: Any, capacity: int) -> None:
        self.session, self.binding = session, session.io_binding()
        self.ones, self.counting = np.ones(capacity, np.int64), np.arange(capacity)
        pasts = [past for past in session.get_inputs() if past.name.startswith("past")]
        self.heads, self.features = pasts[0].shape[1], pasts[0].shape[3]
        self.buffers = np.zeros((2, len(pasts), capacity * self.heads * self.features), np.float32)
        self.names = [(p.name, p.name.replace("past_key_values", "present")) for p in pasts]
        self.addresses = [[cache.ctypes.data for cache in side] for side in self.buffers]
        self.logits = np.zeros((1, capacity, session.get_outputs()[0].shape[2]), np.float32)
        self.length = 0

    def start(self, prompt: np.ndarray) -> Step:
        self.length = 0
        self.step(prompt)
        return self.step

    def step(self, tokens: np.ndarray) -> np.ndarray:
        binding, past, total = self.binding, self.length, self.length + tokens.shape[1]
        binding.bind_cpu_input("input_ids", tokens)
        binding.bind_cpu_input("attention_mask", self.ones[None, :total])
        binding.bind_cpu_input("position_ids", self.counting[None, past:total])
        before, after = ((1, self.heads, length, self.features) for length in (past, total))
        for (read, written), old, new in zip(self.names, *self.addresses, strict=True):
            binding.bind_input(read, "cpu", 0, np.float32, before, old)
            binding.bind_output(written, "cpu", 0, np.float32, after, new)
        logits = self.logits[:, : total - past]
        binding.bind_output("logits", "cpu", 0, np.float32, logits.shape, logits.ctypes.data)
        self.session.run_with_iobinding(binding)
        self.addresses.reverse()
        self.length = total
        return logits


def generating(start: Start, prompt: np.ndarray, tokens: np.ndarray) -> Contender:
    def contender() -> float:
        step = start(prompt)
        began = time.perf_counter()
        for token in tokens:
            step(token)
        return len(tokens) / (time.perf_counter() - began)

    return contender


def compare(title: str, path: Path, rounds: int = 7) -> Iterator[Result]:
    capacity = max(PROMPTS) + TOKENS
    theirs = {
        "onnxruntime": BoundCache(peers.session_of(path), capacity).start,
        "onnxruntime, fixed batch": BoundCache(
            peers.session_of(path, {"batch": 1}), capacity
        ).start,
    }
    ours, rng = headrace(hr.load(path)), np.random.default_rng(0)
    for length in PROMPTS:
        prompt, tokens = (rng.integers(3, 30_000, size) for size in ((1, length), (TOKENS, 1, 1)))
        step = ours(prompt)
        logits = [step(token) for token in tokens]
        for start in theirs.values():
            step = start(prompt)
            check_agreement(title, logits, [step(token).copy() for token in tokens], 1e-4)
        starts = {"headrace": ours, **theirs}
        rates = race({k: generating(v, prompt, tokens) for k, v in starts.items()}, rounds, False)
        best = rates[fastest(rates, theirs)]
        yield Result(f"{title}, a token after {length}", milliseconds(rates["headrace"]), "ms")
        yield Result("  ONNX Runtime", milliseconds(best), "ms")
        yield Result("  against ONNX Runtime", rates["headrace"] / best, "x", at_least=1.2)


def decoders() -> Iterator[tuple[str, Path]]:
    for package in "huggingface_hub", "transformers":
        if importlib.util.find_spec(package) is None:
            raise UnavailableError(f"{package} is not installed")
    from architectures import FULL_SIZE_DECODERS
    from model_cache import exported

    for title, name in ("DistilGPT2", "gpt2_decoder"), ("Llama, 4 layers", "llama_decoder"):
        yield title, exported(name, FULL_SIZE_DECODERS[name], "dynamo")


def run() -> Iterator[Result]:
    for title, path in decoders():
        yield from compare(title, path)
