"""The models, and the inputs on which they are timed. All are at batch 1."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from architectures import FULL_SIZE
from model_cache import CACHE, exported
from published import PUBLISHED, kokoro_phonemes, piper_phonemes

TOKENS = (128, 16)
PHONEMES = 30  # A short sentence.
CONVOLUTIONAL = ("convnext", "mobilenet_v2")


@dataclass(frozen=True)
class Case:
    name: str
    fetch: Callable[[], Path]
    inputs: dict[str, np.ndarray]
    transformer: bool = False
    tokens: int | None = None
    # Of the largest output. None for a model that magnifies rounding, which `make models` checks
    # in parts.
    tolerance: float | None = 1e-4


def at_each_length(case: Case) -> Iterator[Case]:
    if "attention_mask" not in case.inputs:
        yield case
        return
    for count in TOKENS:
        inputs = {name: ids[:, :count].copy() for name, ids in case.inputs.items()}
        yield replace(case, name=f"{case.name}, {count} tokens", inputs=inputs, tokens=count)


def published(name: str) -> Case:
    row = PUBLISHED[name]
    case = Case(name, partial(row.fetch, CACHE), row.examples()[0])
    changes = {
        "minilm": {"name": "minilm as published", "transformer": True},
        # Its samples stay below 0.25, and are held to 1e-4 of full scale.
        "piper": {"inputs": piper_phonemes(PHONEMES), "tolerance": 4e-4},
        "kokoro": {"inputs": kokoro_phonemes(PHONEMES), "tolerance": None},
    }
    return replace(case, **changes.get(name, {}))


def cases(exporter: str = "dynamo") -> Iterator[Case]:
    for name, row in FULL_SIZE.items():
        fetch = partial(exported, name, row, exporter)
        yield from at_each_length(Case(name, fetch, row.examples()[0], name not in CONVOLUTIONAL))
    for name in PUBLISHED:
        yield from at_each_length(published(name))
