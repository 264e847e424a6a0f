"""The text that the docs of all languages share."""

import json
import posixpath
import re
import textwrap

from .registry import Argument, Op

NOTICE = "Generated from the op registry, core/graph/ops, by `make ops`. Do not edit."


def results(op: Op) -> str:
    """As Python unpacks them: "y, (h, c)"."""
    return ", ".join(f"({', '.join(r.parts)})" if r.parts else r.name for r in op.results)


def paragraphs(op: Op) -> list[str]:
    summary, *rest = op.doc.split("\n")
    if op.gives_list:
        return [f"{summary} Gives the list `{results(op)}`.", *rest]
    return [f"{summary} Gives `{results(op)}`." if len(op.results) > 1 else summary, *rest]


def meaning(op: Op, argument: Argument) -> str:
    """An argument's own doc, with what follows from its type. It may be empty."""
    sentences = [argument.doc]
    if argument.type == "string" and argument.choices:
        *others, last = map(json.dumps, argument.choices)
        sentences.append(f"One of {', '.join(others)} or {last}." if others else f"Only {last}.")
    if argument.type == "per_axis" and op.spatial_axes != 1:
        sentences.append("One number, or one for each axis.")
    return " ".join(filter(None, sentences))


def without_links(text: str) -> str:
    """For a comment in code, where a link becomes the path of its page."""
    link = r"\[[^\]]+\]\(([\w./#-]+)\)"  # As the op reference has it, from its own folder.
    return re.sub(link, lambda to: posixpath.normpath(f"docs/reference/{to[1]}"), text)


def wrap(text: str, width: int, first: str = "", later: str | None = None) -> list[str]:
    """Lines of at most `width` columns, that begin with `first` and then with `later`."""
    return textwrap.wrap(
        text,
        width,
        initial_indent=first,
        subsequent_indent=first if later is None else later,
        break_long_words=False,
        break_on_hyphens=False,
    )
