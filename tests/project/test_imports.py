"""No module of the Python package imports itself by way of others, not even inside a function."""

import ast
import graphlib
from pathlib import Path

import pytest

PYTHON = Path(__file__).resolve().parents[2] / "python"

# `Value.graph` is annotated as a Graph, whose methods give Values. This import never runs.
FOR_AN_ANNOTATION = ("headrace.graph.value", "headrace.graph")


def imported(node, package, modules):
    """The modules that a statement names. `from a import b` names a.b if that is one."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if not isinstance(node, ast.ImportFrom):
        return []
    base = package[: len(package) + 1 - node.level] if node.level else ()
    source = ".".join([*base, *filter(None, [node.module])])
    return [name if (name := f"{source}.{a.name}") in modules else source for a in node.names]


def import_graph(root):
    """{module: what it imports}. Importing a.b.c runs a.b, unless the importer is within it."""
    paths = [path.relative_to(root) for path in root.rglob("*.py")]
    modules = {".".join(p.with_suffix("").parts).removesuffix(".__init__"): p for p in paths}
    graph = {}
    for module, path in modules.items():
        tree = ast.parse((root / path).read_text("utf-8"))
        guarded = {
            statement
            for node in ast.walk(tree)
            if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
            for statement in node.body
        }
        names = {
            name
            for node in ast.walk(tree)
            for name in imported(node, path.parent.parts, modules)
            if not (node in guarded and (module, name) == FOR_AN_ANNOTATION)
        }
        graph[module] = (names & modules.keys()) | {
            package
            for package in modules
            if any(name.startswith(f"{package}.") for name in names)
            and not f"{module}.".startswith(f"{package}.")
        }
    return graph


def circle(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return []


def test_the_package_has_no_import_circle():
    graph = import_graph(PYTHON)
    assert "headrace.graph" in graph["headrace.model"]
    assert circle(graph) == []


@pytest.mark.parametrize(
    "text",
    [
        "from .. import b",
        "from ..b import name",
        "import p.b",
        "def f():\n    from p.b import name",
        "if TYPE_CHECKING:\n    from ..b import name",
        "from . import name",
    ],
)
def test_a_planted_circle_is_found(text, tmp_path):
    (tmp_path / "p/sub").mkdir(parents=True)
    (tmp_path / "p/b.py").write_text("from .sub.other import name")
    (tmp_path / "p/sub/__init__.py").write_text("from .a import name")
    for empty in ("p/__init__.py", "p/sub/other.py", "p/sub/a.py"):
        (tmp_path / empty).touch()
    assert circle(import_graph(tmp_path)) == []
    (tmp_path / "p/sub/a.py").write_text(text)
    assert "p.sub.a" in circle(import_graph(tmp_path))
