"""A folder of the core includes only itself and those before it, and never the C API."""

import re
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


@pytest.mark.parametrize(
    "target", ['"tensor/shape.hpp"', '"../tensor/shape.hpp"', "<tensor/shape.hpp>", "<headrace.h>"]
)
def test_a_planted_include_is_found(target):
    text = f'#include <vector>\n#include "base/error.hpp"\n#include {target}\n'
    assert list(forbidden_includes(CORE / "base" / "planted.cpp", text)) == [target[1:-1]]
