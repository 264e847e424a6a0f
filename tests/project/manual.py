"""The pages of the manual, and the code in them. docs/internals/manual.md explains the marks."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = [
    README,
    ROOT / "CHANGELOG.md",
    ROOT / "dotnet/Headrace/README.md",
    *sorted(ROOT.glob("docs/*/*.md")),
]

_BLOCK = re.compile(r"^(?: *<!-- ([\w ]+): (.+) -->\n)?( *)```(\w*)\n((?s:.*?))^\3```$", re.M)


class Block(NamedTuple):
    language: str
    code: str
    mark: str = ""  # Of `<!-- mark: argument -->` on the line above.
    argument: str = ""


def blocks(text):
    return [
        Block(language, textwrap.dedent(code), mark, argument)
        for mark, argument, _, language, code in _BLOCK.findall(text)
    ]


def code_blocks(text, language):
    """Those that run as they stand."""
    return [block.code for block in blocks(text) if block.language == language and not block.mark]


def program(page, language):
    """All of a page's code in one language, which runs in order as one program."""
    return "\n".join(code_blocks(page.read_text("utf-8"), language))


def needs(page):
    """What the page's first line says that its code needs: "peers", "gpu", or nothing."""
    found = re.match(r"<!-- needs: (peers|gpu) -->\n", page.read_text("utf-8"))
    return found[1] if found else None


def name(page):
    return str(page.relative_to(ROOT))
