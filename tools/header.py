"""Reads headrace.h for the tools that generate the bindings' declarations."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADER = ROOT / "c_api" / "include" / "headrace.h"


def version() -> str:
    """The project's version, as "major.minor.patch"."""
    return ".".join(re.findall(r"#define HR_VERSION_\w+ (\d+)", HEADER.read_text(encoding="utf-8")))


def declarations(path: Path = HEADER) -> str:
    """The header as plain C: no comments, no preprocessor and no export macro."""
    text = re.sub(r"/\*.*?\*/", "", path.read_text(encoding="utf-8"), flags=re.DOTALL)
    text = re.sub(r"#ifdef __cplusplus.*?#endif", "", text, flags=re.DOTALL)
    text = re.sub(r"^#.*$", "", text, flags=re.MULTILINE)
    return text.replace("HR_API ", "")
