"""Where the generated code goes, and whether what is there is up to date."""

import shutil
import subprocess
import sysconfig
from pathlib import Path

from ..header import ROOT
from . import c_helpers, csharp_choices, csharp_methods, python_methods, reference
from .registry import Op, by_topic

__all__ = ["ROOT", "generate", "stale"]

# All the sources in these two folders are generated.
PYTHON = ROOT / "python/headrace/graph/ops"
CSHARP = ROOT / "dotnet/Headrace/Graphs/Ops"
C_HEADER = ROOT / "c_api/include/headrace_ops.h"
REFERENCE = ROOT / "docs/reference/op-reference.md"


def _piped(text: str, tool: str, *arguments: str) -> str:
    """Through a formatter, at the version that the package's `dev` extra pins if that is there."""
    program = shutil.which(tool, path=sysconfig.get_path("scripts")) or tool
    return subprocess.check_output([program, *arguments], input=text, encoding="utf-8", cwd=ROOT)


def _formatted(path: Path, text: str) -> str:
    if path.suffix == ".py":
        where = f"--stdin-filename={path}"
        text = _piped(text, "ruff", "check", "--quiet", "--fix-only", "--select=F401,I", where)
        return _piped(text, "ruff", "format", where)
    if path.suffix == ".h":
        return _piped(text, "clang-format", f"--assume-filename={path}")
    return text


def generate(ops: list[Op]) -> dict[Path, str]:
    topics = by_topic(ops)
    names = {op.name for op in ops}
    texts = {
        PYTHON / "__init__.py": python_methods.package(list(topics)),
        C_HEADER: c_helpers.header(topics),
        CSHARP / "Choices.g.cs": csharp_choices.source(ops),
        REFERENCE: reference.page(topics),
    }
    for topic, members in topics.items():
        texts[PYTHON / f"{topic}.py"] = python_methods.module(topic, members)
        texts[CSHARP / f"{topic.title()}.g.cs"] = csharp_methods.source(members, names)
    return {path: _formatted(path, text) for path, text in texts.items()}


def stale(texts: dict[Path, str]) -> list[Path]:
    """The files that differ from `texts`, are missing, or are no longer generated."""
    paths = {*texts, *PYTHON.glob("*.py"), *CSHARP.glob("*.cs")}
    return sorted(p for p in paths if not p.exists() or p.read_text("utf-8") != texts.get(p))
