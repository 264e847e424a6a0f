"""The manual's page with an entry for each op."""

import re

from . import prose
from .csharp_names import pascal
from .registry import NAME, Argument, Op

WIDTH = 100

START = f"""\
<!-- {prose.NOTICE} -->

# Op reference

This page lists every op, as a method of Python's `Graph` and with its names in C# and
[C](c.md#adding-ops). C# spells the arguments in camelCase. Every op takes `name`, and a layer with
parameters also takes `reuse`. Ops compute in float32 unless their entry says otherwise.
[Ops](ops.md) has the rules that they share.
"""


def _shown(argument: Argument) -> str:
    default = repr(argument.default).replace("'", '"')
    return argument.name if argument.required else f"{argument.name}={default}"


def _entry(op: Op) -> list[str]:
    positional = [_shown(argument) for argument in op.arguments if not argument.keyword_only]
    keywords = [_shown(argument) for argument in op.arguments if argument.keyword_only]
    signature = f"`{op.name}({', '.join([*positional, '*', *keywords])})`"
    names = f"C#: `{pascal(op.name)}`. C: `hr_graph_{op.name}`."
    lines = [f"### {op.name}", "", *prose.wrap(signature, WIDTH), "", names, ""]
    for paragraph in prose.paragraphs(op):
        lines += [*_wrapped(paragraph), ""]
    rows = [
        f"| `{argument.name}` | {text} |"
        for argument in op.arguments
        if argument.name not in (NAME.name, "reuse") and (text := prose.meaning(op, argument))
    ]
    return [*lines, "| Argument | Meaning |", "|---|---|", *rows, ""] if rows else lines


def _wrapped(paragraph: str) -> list[str]:
    """No line begins with a sign that Markdown would take for a bullet."""
    lines = prose.wrap(re.sub(r" (?=[-+*>] )", "\0", paragraph), WIDTH)
    return [line.replace("\0", " ") for line in lines]


def page(topics: dict[str, list[Op]]) -> str:
    lines = [START, "| Topic | Ops |", "|---|---|"]
    for topic, ops in topics.items():
        links = ", ".join(f"[{op.name}](#{op.name})" for op in ops)
        lines.append(f"| {topic.title()} | {links} |")
    lines.append("")
    for topic, ops in topics.items():
        lines += [f"## {topic.title()}", "", *(line for op in ops for line in _entry(op))]
    return "\n".join(lines)
