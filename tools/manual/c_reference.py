"""The reference of the C API: headrace.h, with an entry for each comment and its declarations."""

import re
from pathlib import Path

_SECTION = re.compile(r"^/\* -{4} (.+?) -+ \*/$", re.M)
_COMMENT = re.compile(r"/\*(.*?)\*/\n?", re.S)
# A function, a callback's type, a struct or another type.
_NAME = re.compile(r"^HR_API [^(]*?(\w+)\(|^typedef .*?\(\*(\w+)\)|^(?:typedef|}) .*?(\w+);", re.M)
# Strings, the API's names, and whatever else Markdown would take for markup.
_CODE = re.compile(r'(`[^`]*`|"[^"]*"|\b(?:hr|HR|HEADRACE)_[\w*]*\w(?:\(\))?|\*\w+|\w+\*)')


def markdown(root: Path) -> str:
    start, *sections = _SECTION.split((root / "c_api/include/headrace.h").read_text("utf-8"))
    rules = _prose(_COMMENT.findall(start)[0]).partition("\n\n")[2]
    version = next(block for block in start.split("\n\n") if "#define HR_VERSION" in block)
    parts = ["## General rules", rules, _entry(version)]
    for title, text in zip(sections[::2], sections[1::2], strict=True):
        blocks = re.split(r"\n\n(?=\S)", text.partition("#ifdef __cplusplus")[0].strip())
        parts += [f"## {title}", *map(_entry, blocks)]
    return "\n\n".join(parts) + "\n"


def _entry(block: str) -> str:
    """Declarations with no blank line between them share a comment, and so they share a heading."""
    comment = _COMMENT.match(block)
    code = block[comment.end() :] if comment else block
    names = ["".join(groups) for groups in _NAME.findall(code)]
    names = names or re.findall(r"(HR_\w+) [=\d]", code)
    # The heading is the anchor of a name that stands alone.
    anchors = "".join(f'<a id="{name}"></a>' for name in names) if len(names) > 1 else ""
    heading = f"### {anchors}{', '.join(names)}" if names else ""
    # Continued lines are aligned with a parenthesis, which moves left when the macro is dropped.
    shown = re.sub(r"^HR_API ([^;]*)", lambda f: f[1].replace("\n       ", "\n"), code, flags=re.M)
    parts = [heading, shown and f"```c\n{shown}\n```", comment and _prose(comment[1])]
    return "\n\n".join(filter(None, parts))


def _prose(comment: str) -> str:
    text = re.sub(r"^ (?:\*(?: +|$))?", "", comment, flags=re.M).strip()
    text = re.sub(r":\n(?=- )", ":\n\n", text)
    return _CODE.sub(lambda found: f"`{found[0].strip('`')}`", text)
