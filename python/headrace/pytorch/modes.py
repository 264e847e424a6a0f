"""Merges what a module does in training with what it does in evaluation.

The steps that both have are paired, as the lines of two files are by diff. A pair becomes one step.
Where its two halves read different tensors, it reads an `if_training` of both. So each mode
computes what it did, however the steps are paired.
"""

from __future__ import annotations

from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

import torch
from torch.utils._pytree import tree_map

from . import rules
from .steps import Place, Program, Step

# The arguments by which dropout and batch norm learn of the mode. A rule gets the value that its
# flag has in training and, as `in_evaluation`, the other one.
_FLAGS = {"train", "training", "dropout_p"}


def _key(step: Step) -> tuple[object, ...]:
    def outline(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return id(value) if isinstance(value, torch.nn.Parameter) else _digest(value)
        return (value.dtype, value.shape) if isinstance(value, Step) else value

    settings = {name: value for name, value in step.arguments.items() if name not in _FLAGS}
    return step.op, step.place.module, step.dtype, repr(tree_map(outline, settings))


def _digest(tensor: torch.Tensor) -> tuple[object, ...]:
    """Each trace makes its own tensor of a literal."""
    elements = tensor.detach().to_dense().contiguous().flatten()
    return tensor.dtype, tensor.shape, hash(elements.view(torch.uint8).numpy().tobytes())


class _Merger:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._merged: dict[Step, Step] = {}
        self._choices: dict[tuple[Step, Step], Step] = {}

    def add(self, training: Step | None, evaluation: Step | None) -> None:
        first, second = training or evaluation, evaluation or training
        assert first is not None and second is not None
        arguments = tree_map(
            lambda a, b: self.choose(a, b, first.place), first.arguments, second.arguments
        )
        for flag in _FLAGS & arguments.keys():
            arguments[flag] = training is not None and first.arguments[flag]
            arguments["in_evaluation"] = evaluation is not None and second.arguments[flag]
        self.steps.append(replace(first, arguments=arguments))
        self._merged[first] = self._merged[second] = self.steps[-1]

    def choose(self, training: Any, evaluation: Any, place: Place) -> Any:
        if not isinstance(training, Step):
            return training
        pair = self._merged[training], self._merged[evaluation]
        if pair[0] is pair[1]:
            return pair[0]
        if pair not in self._choices:
            rule, arguments = rules.own("if_training"), {"a": pair[0], "b": pair[1]}
            place = training.place if training.place.file else place
            self._choices[pair] = replace(
                training, op="if_training", rule=rule, arguments=arguments, place=place
            )
            self.steps.append(self._choices[pair])
        return self._choices[pair]


def merge(training: Program, evaluation: Program) -> Program:
    """Both have the same outputs."""
    a, b = training.steps, evaluation.steps
    merger = _Merger()
    diff = SequenceMatcher(None, list(map(_key, a)), list(map(_key, b)), autojunk=False)
    for tag, a_start, a_end, b_start, b_end in diff.get_opcodes():
        left, right = a[a_start:a_end], b[b_start:b_end]
        pairs: list[tuple[Step | None, Step | None]] = (
            list(zip(left, right, strict=True))
            if tag == "equal"
            else [*((step, None) for step in left), *((None, step) for step in right)]
        )
        for pair in pairs:
            merger.add(*pair)
    outputs = {
        name: merger.choose(step, evaluation.outputs[name], Place())
        for name, step in training.outputs.items()
    }
    return Program(merger.steps, outputs)
