"""Python's methods: a module for each topic, with a base class of `Graph`. ruff lays them out."""

from . import prose, released
from .registry import Argument, Op

WIDTH = 100
BODY = " " * 8

TYPES = {
    "value": "Operand",
    "value_or_number": "Operand",
    "value_or_ints": "Integers",
    "values": "Iterable[Operand]",
    "int": "int",
    "bool": "bool",
    "float": "float",
    "range": "Sequence[float]",
    "string": "str",
    "dtype": "DTypeLike",
    "ints": "ShapeLike",
    "per_axis": "ShapeLike",
    "pairs": "Iterable[ShapeLike]",
    "padding": "PaddingLike",
}

# ruff drops those that a module does not use.
IMPORTS = """\
from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..._arguments import DTypeLike, ShapeLike, int64s, items
from .. import convert
from ..builder import Builder
from ..convert import Integers, PaddingLike, given, given_lists
from ..value import Operand, Value
"""


def _parameter(argument: Argument) -> str:
    if argument.type == "group":
        annotation = "Sequence[Operand | None]" if len(argument.parts) > 1 else "Operand"
    else:
        annotation = TYPES[argument.type]
    if argument.required:
        return f"{argument.name}: {annotation}"
    if argument.default is None:
        annotation += " | None"
    return f"{argument.name}: {annotation} = {argument.default!r}"


def _signature(op: Op) -> str:
    positional = [_parameter(a) for a in op.arguments if not a.keyword_only]
    keywords = [_parameter(a) for a in op.arguments if a.keyword_only]

    def typed(types: list[str]) -> str:
        return f"tuple[{', '.join(types)}]" if len(types) > 1 else types[0]

    returned = typed([typed(["Value"] * len(result.values)) for result in op.results])
    returned = "list[Value]" if op.gives_list else returned
    return f"def {op.name}({', '.join(['self', *positional, '*', *keywords])}) -> {returned}:"


def _docstring(op: Op) -> list[str]:
    summary, *rest = map(prose.without_links, prose.paragraphs(op))
    lines = prose.wrap(f'"""{summary}', WIDTH - len('"""'), BODY)
    for paragraph in rest:
        lines += ["", *prose.wrap(paragraph, WIDTH, BODY)]
    described = []
    for argument in op.arguments:
        text = prose.without_links(prose.meaning(op, argument))
        if (argument.name, argument.type) == ("padding", "pairs"):
            text += " Or just one pair, for the last axis."
        if text:
            described += prose.wrap(f"{argument.name}: {text}", WIDTH, " " * 12, " " * 16)
    if described:
        lines += ["", f"{BODY}Args:", *described]
    return [f'{lines[0]}"""'] if len(lines) == 1 else [*lines, f'{BODY}"""']


def _preparations(op: Op) -> list[str]:
    """The statements that give each input, and each end of a range, a variable of its name."""
    lines = []
    for group in (argument for argument in op.arguments if argument.parts):
        about = f'"{op.name}\'s {group.name}"'
        names = tuple(part.removesuffix("0").removesuffix(f"_{group.name}") for part in group.parts)
        if len(names) > 1:
            value = f"convert.parts({group.name}, {names}, {about})"
        else:
            value = f"convert.alone({group.name}, {names[0]!r}, {about})"
        lines.append(f"{', '.join(group.parts)} = {value}")
    first = op.inputs[0]
    peers = [x.name for x in op.peers]
    if len(peers) > 1 and first.name not in peers:
        lines.append(f"{', '.join(peers)} = self._alike({op.name!r}, {', '.join(peers)})")
    if op.spatial_axes is None and any(a.type == "padding" for a in op.attributes):
        lines.append(f"{first.name} = self._operand({op.name!r}, {first.name}, None)")
    return lines


def _inputs(op: Op) -> str:
    forms = {"value_or_ints": "convert.integers({0})", "values": "*items({0}, '{0}')"}
    return f"[{', '.join(forms.get(x.type, '{0}').format(x.name) for x in op.inputs)}]"


def _attributes(op: Op) -> list[str]:
    axes = op.spatial_axes or f"{op.inputs[0].name}.ndim - 2"
    forms = {
        "ints": "int64s({0}, '{0}')",
        "per_axis": "int64s({0}, '{0}')",
        "dtype": "convert.dtype_name({0})",
        "pairs": "convert.pairs({0})",
        "padding": f"convert.window_padding({{0}}, {axes})",
    }
    always: list[str] = []
    unless_none: dict[str, list[str]] = {"given": [], "given_lists": []}
    for attribute in op.attributes:
        name = attribute.name
        value = forms.get(attribute.type, "{0}").format(name)
        if attribute.type in ("ints", "per_axis") and not attribute.required:
            unless_none["given_lists"].append(f"{name}={name}")
        elif attribute.required or (
            attribute.default is not None and op.name not in released.PYTHON_TAKES_NONE
        ):
            always.append(f"{name}={value}")
        else:
            value = value if value == name else f"None if {name} is None else {value}"
            unless_none["given"].append(f"{name}={value}")
    return always + [f"**{how}({', '.join(some)})" for how, some in unless_none.items() if some]


def _method(op: Op) -> str:
    many = len(op.result_names) > 1
    reuse = ["reuse"] if op.is_layer else []
    passed = ", ".join([repr(op.name), _inputs(op), "name", *reuse, *_attributes(op)])
    body = _preparations(op)
    if op.gives_list:
        body.append(f"return self._apply_many(None, {passed})")
    elif many:
        count = len(op.result_names)
        body.append(f"{', '.join(op.result_names)} = self._apply_many({count}, {passed})")
        body.append(f"return {prose.results(op)}")
    else:
        body.append(f"return self._apply({passed})")
    return "\n".join([f"    {_signature(op)}", *_docstring(op), *(BODY + line for line in body)])


def module(topic: str, ops: list[Op]) -> str:
    start = f"class {topic.title()}(Builder):\n    __slots__ = ()"
    return "\n\n".join([f"# {prose.NOTICE}", IMPORTS, start, *map(_method, ops)]) + "\n"


def package(topics: list[str]) -> str:
    lines = [f"# {prose.NOTICE}", '"""A method for each op, in a module for each topic."""', ""]
    lines += [f"from .{topic} import {topic.title()}" for topic in topics]
    lines += [f"class Ops({', '.join(map(str.title, topics))}):", "    __slots__ = ()"]
    return "\n".join(lines) + "\n"
