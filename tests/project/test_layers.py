"""A folder of the core includes only itself and those before it, and no type is defined twice."""

import re
from collections import Counter
from pathlib import Path

import pytest

CORE = Path(__file__).resolve().parents[2] / "core"
LAYERS = [
    *("base", "tensor", "kernels"),
    *("data/sampling", "data/gather", "data/transfer", "data/sources", "data/files", "data/ctf"),
    *("data", "graph", "formats"),
    *("runtime/compiler", "runtime/executor", "runtime/decoder", "runtime/profiler"),
    *("runtime", "train"),
]


def layer_of(path):
    """A subfolder that is not listed belongs to its parent. What is outside the core comes last."""
    places = (place for place, layer in enumerate(LAYERS) if path.is_relative_to(CORE / layer))
    return next(places, len(LAYERS))


def forbidden_includes(source, text):
    """Quoted includes are found as a compiler finds them: beside the file, then under core/."""
    for bracket, name in re.findall(r'^\s*#\s*include\s*(["<])(.+?)[">]', text, re.MULTILINE):
        beside = source.parent / name
        target = (beside if beside.exists() else CORE / name).resolve()
        ours = bracket == '"' or target.exists() or name == "headrace.h"
        if ours and layer_of(target) > layer_of(source):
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
    assert [layer for layer in LAYERS if not (CORE / layer).is_dir()] == []


def test_the_tests_of_the_core_lie_in_folders_named_after_its_own():
    tests = CORE.parent / "tests" / "core"
    folders = {path.parent.relative_to(tests).as_posix() for path in tests.rglob("*_test.cpp")}
    assert folders
    assert folders <= set(LAYERS)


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


def test_a_planted_include_of_a_later_subfolder_is_found():
    text = '#include "runtime/compiler/plan.hpp"\n#include "runtime/executor/call.hpp"\n'
    planted = CORE / "runtime" / "compiler" / "planted.cpp"
    assert list(forbidden_includes(planted, text)) == ["runtime/executor/call.hpp"]
