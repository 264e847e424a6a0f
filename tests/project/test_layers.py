"""A folder of the core includes only itself and those before it, and no type is defined twice."""

import re
from collections import Counter
from pathlib import Path

import pytest

CORE = Path(__file__).resolve().parents[2] / "core"
LAYERS = ["base", "tensor", "kernels", "data", "graph", "formats", "runtime", "train"]


def forbidden_includes(source, text):
    """Quoted includes are found as a compiler finds them: beside the file, then under core/."""
    allowed = [
        CORE / layer for layer in LAYERS[: LAYERS.index(source.relative_to(CORE).parts[0]) + 1]
    ]
    for bracket, name in re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', text, re.MULTILINE):
        beside = source.parent / name
        target = (beside if beside.exists() else CORE / name).resolve()
        ours = bracket == '"' or target.exists() or name == "headrace.h"
        if ours and not any(map(target.is_relative_to, allowed)):
            yield name


def defined_types(text):
    """The full names of the classes and enums that a file defines for other files to see."""
    scopes = []
    for line in text.splitlines():
        if opened := re.match(r"namespace ?([\w:]*) {", line):
            scopes.append(opened[1])
        elif line.startswith("}  // namespace"):
            scopes.pop()
        elif all(scopes) and (
            found := re.match(r"(?:enum class|class|struct) (?:alignas\S+ )?([\w:]+) [^;]*{", line)
        ):
            yield "::".join([*scopes, found[1]])


def test_every_folder_has_its_place():
    assert {path.name for path in CORE.iterdir()} <= set(LAYERS)


def test_no_file_includes_a_later_layer():
    sources = [path for path in CORE.rglob("*") if path.suffix in {".cpp", ".hpp", ".cu", ".cuh"}]
    assert sources
    found = [
        (str(path), name)
        for path in sources
        for name in forbidden_includes(path, path.read_text("utf-8"))
    ]
    assert found == []


def test_no_type_is_defined_twice():
    """The linker would silently give both types the inline functions of one."""
    texts = [path.read_text("utf-8") for path in CORE.rglob("*.[ch]*")]
    counts = Counter(name for text in texts for name in defined_types(text))
    assert counts["hr::Tensor"] == 1
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize(
    "target", ['"tensor/shape.hpp"', '"../tensor/shape.hpp"', "<tensor/shape.hpp>", "<headrace.h>"]
)
def test_a_planted_include_is_found(target):
    text = f'#include <vector>\n#include "base/error.hpp"\n#include {target}\n'
    assert list(forbidden_includes(CORE / "base" / "planted.cpp", text)) == [target[1:-1]]
