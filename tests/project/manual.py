"""The pages of the manual, and the code in them."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "dotnet/Headrace/README.md", *sorted(ROOT.glob("docs/*.md"))]

_BLOCK = re.compile(r"^(<!-- not run: .+ -->\n+)?```(\w*)\n((?s:.*?))^```$", re.MULTILINE)


def code_blocks(text, language):
    """Those that are meant to run. `<!-- not run: reason -->` before a block exempts it."""
    return [code for exempt, tag, code in _BLOCK.findall(text) if tag == language and not exempt]


def program(page, language):
    """All of a page's code in one language, which runs in order as one program."""
    return "\n".join(code_blocks(page.read_text("utf-8"), language))
