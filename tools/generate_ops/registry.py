"""The core's ops as methods: which arguments each takes, and in which order."""

import json
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple


class Item(NamedTuple):
    """An entry of an op's `order` or `results`: "x", or a group such as "state(h, c)"."""

    name: str
    parts: tuple[str, ...] = ()

    @property
    def values(self) -> tuple[str, ...]:
        return self.parts or (self.name,)


@dataclass(frozen=True)
class Argument:
    name: str
    type: str
    """As describe_ops.cpp names it, or "dtype", or "group" for optional inputs passed as one, or
    "range" for two float attributes passed as (min, max).
    """
    doc: str = ""
    required: bool = False
    default: Any = None
    choices: Sequence[str] = ()
    parts: tuple[str, ...] = ()
    """The inputs of a group, or the attributes of a range."""
    keyword_only: bool = False
    generation: int = 0
    """0 if the op was first released with it, and otherwise its place in `additions`, from 1."""


# The op's own name, and whether a layer shares parameters: fields of the call, not attributes.
NAME = Argument("name", "string", keyword_only=True)
LAYER_NAME = replace(NAME, doc="Prefixes the parameters.")
REUSE = Argument(
    "reuse",
    "bool",
    "Shares the parameters of the earlier layer of this name, instead of refusing.",
    default=False,
    keyword_only=True,
)


@dataclass(frozen=True)
class Op:
    name: str
    topic: str
    doc: str
    is_layer: bool
    inputs: list[Argument]
    attributes: list[Argument]
    arguments: list[Argument]
    """Of its methods: the inputs or their groups, the attributes, `name` and `reuse`."""
    results: list[Item]
    gives_list: bool
    """Whether its one entry of `results` is a list, whose length depends on the call."""

    @property
    def peers(self) -> list[Argument]:
        """The inputs among which a number takes its dtype from another. Optional ones are bounds,
        which follow the first input, unless that only chooses between them.
        """
        chosen = self.inputs[0].name == "condition"
        return [x for x in self.inputs if x.type == "value_or_number" and (x.required or chosen)]

    @property
    def result_names(self) -> list[str]:
        return [value for result in self.results for value in result.values]

    @property
    def spatial_axes(self) -> int | None:
        """2 for conv2d. None if the first input's rank decides."""
        suffix = re.search(r"(\d)d$", self.name)
        return int(suffix[1]) if suffix else None


def _items(text: str) -> list[Item]:
    found = re.findall(r"(\w+|\*)(?:\((.*?)\))?", text)
    return [Item(name, tuple(re.findall(r"\w+", parts))) for name, parts in found]


def _argument(fields: dict[str, Any]) -> Argument:
    argument = Argument(**fields)
    if (argument.name, argument.type) == ("dtype", "string"):
        return replace(argument, type="dtype")
    match argument.type, argument.default:
        case "bool", int(flag):
            return replace(argument, default=bool(flag))
        case "float", int(number):
            return replace(argument, default=float(number))
        case _, [only]:  # One number stands for a list of one.
            return replace(argument, default=only)
        case _, list(numbers):
            return replace(argument, default=tuple(numbers))
    return argument


def _arrange(fields: dict[str, Any], specs: list[Argument]) -> list[Argument]:
    """The arguments of the op's methods, by the rules on `Op::order` and `Op::additions`."""
    unplaced = {spec.name: spec for spec in sorted(specs, key=lambda spec: not spec.required)}

    def take(item: Item) -> Argument:
        if unknown := set(item.values) - set(unplaced):
            raise ValueError(f"{fields['name']} lists {min(unknown)!r} twice, or does not have it")
        first, *rest = (unplaced.pop(name) for name in item.values)
        if rest and first.type == "float":
            default = first.default, rest[0].default
            return Argument(item.name, "range", first.doc, default=default, parts=item.parts)
        return Argument(item.name, "group", first.doc, parts=item.parts) if item.parts else first

    added = [
        replace(take(item), keyword_only=True, generation=generation)
        for generation, names in enumerate(fields["additions"], 1)
        for item in _items(names)
    ]
    before, star, after = fields["order"].partition("*")
    positional = [take(item) for item in _items(before)]
    rest = [*map(take, _items(after)), *unplaced.values()]
    rest = [replace(argument, keyword_only=bool(star)) for argument in rest]
    return [*positional, *rest, *([LAYER_NAME, REUSE] if fields["is_layer"] else [NAME]), *added]


def _op(fields: dict[str, Any]) -> Op:
    name = fields["name"]
    if not fields["doc"]:
        raise ValueError(f"{name} needs a doc, unless it is internal")
    inputs = [_argument(spec) for spec in fields["inputs"]]
    attributes = [_argument(spec) for spec in fields["attributes"]]
    arguments = _arrange(fields, inputs + attributes)
    required = [argument.required for argument in arguments]
    if required != sorted(required, reverse=True):
        raise ValueError(f"{name} has a required argument after an optional one")
    common = {key: fields[key] for key in ("name", "topic", "doc", "is_layer")}
    results, gives_list = _items(fields["results"]), fields["results"].endswith("...")
    if gives_list and len(results) > 1:
        raise ValueError(f"{name}'s list must be its only result")
    return Op(
        **common,
        inputs=inputs,
        attributes=attributes,
        arguments=arguments,
        results=results,
        gives_list=gives_list,
    )


def describe(build: Path) -> list[dict[str, Any]]:
    return list(json.loads(subprocess.check_output([build / "describe_ops"])))


def read(descriptions: list[dict[str, Any]]) -> list[Op]:
    return [_op(fields) for fields in descriptions]


def by_topic(ops: list[Op]) -> dict[str, list[Op]]:
    topics = sorted({op.topic for op in ops})
    return {topic: [op for op in ops if op.topic == topic] for topic in topics}
