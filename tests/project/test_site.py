"""The manual's site has the whole API and stands alone, and a faulty page fails its build."""

import html
import inspect
import json
import os
import re
import subprocess
import sys

import header
import pytest
from manual import ROOT

import headrace as hr


def build(root, site):
    """With no library to import, which shows that the site needs no native build."""
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", site]
    environment = os.environ | {"HEADRACE_LIBRARY": "missing"}
    return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    result = build(ROOT, folder)
    assert result.returncode == 0, result.stderr
    return folder


def search_index(site, page):
    """The entries for a page's sections, by anchor."""
    entries = json.loads((site / "search/search_index.json").read_text("utf-8"))["docs"]
    start = f"reference/{page}.html#"
    return {e["location"].removeprefix(start): e for e in entries if start in e["location"]}


def python_names(package, ops):
    """What a class inherits from a public base is listed under that base."""
    public = [getattr(package, name) for name in package.__all__]
    for name, value in zip(package.__all__, public, strict=True):
        path = f"{package.__name__}.{name}"
        yield path
        if inspect.ismodule(value):
            yield from python_names(value, ops)
        elif inspect.isclass(value):
            shown = {key for base in value.__mro__[1:] if base in public for key in dir(base)}
            own = [base for base in value.__mro__ if base.__module__.startswith("headrace")]
            members = {key for base in own for key in (*vars(base), *inspect.get_annotations(base))}
            members -= shown | (ops if value is hr.Graph else set())
            yield from (f"{path}.{key}" for key in members if not key.startswith("_"))


@pytest.fixture
def ops(op_signatures):
    return {signature.partition("(")[0] for signature in op_signatures}


def test_every_public_python_name_is_there_with_a_docstring(site, ops):
    names = set(python_names(hr, ops))
    assert {"headrace.Graph.input", "headrace.SGD.lr", "headrace.init.normal"} < names
    assert names - search_index(site, "python-api").keys() == set()
    page = (site / "reference/python-api.html").read_text("utf-8")
    entries = re.findall(
        r'<h\d id="(headrace[\w.]+)".*?"doc doc-contents[^>]*>(.*?)(?=<h\d|</div)', page, re.S
    )
    assert names - {name for name, text in entries if "<p>" in text} == set()


def test_every_c_function_and_type_is_there(site):
    names = set(re.findall(r"\bhr_\w+", header.declarations()))
    assert {"hr_model_run", "hr_array", "hr_deleter"} < names
    titles = " ".join(entry["title"] for entry in search_index(site, "c-api").values())
    assert names - set(re.findall(r"\w+", titles)) == set()
    page = (site / "reference/c-api.html").read_text("utf-8")
    assert names - set(re.findall(r'id="(\w+)"', page)) == set()


def test_no_word_of_the_header_is_lost(site):
    page = (site / "reference/c-api.html").read_text("utf-8")
    shown = set(re.findall(r"\w+", html.unescape(re.sub(r"<[^>]*>", "", page))))
    source = header.HEADER.read_text("utf-8")
    declared = source[source.index("/* ----") : source.rindex("#ifdef __cplusplus")]
    assert set(re.findall(r"\w+", declared)) - shown == {"HR_API"}


def test_every_op_is_there(site, ops):
    methods = {name for name in ops if hasattr(hr.Graph, name)}
    assert "conv2d" in methods
    entries = search_index(site, "op-reference")
    assert methods - entries.keys() == set()
    assert all(f"hr_graph_{name}" in entries[name]["text"] for name in methods)


def test_nothing_is_loaded_from_another_host(site):
    remote = r"""(?:\bsrc=|<link [^>]*href=|url\()["']?(?:https?:)?//"""
    files = [*site.rglob("*.html"), *site.rglob("*.css"), *site.rglob("*.svg")]
    assert [file for file in files if re.search(remote, file.read_text("utf-8"))] == []
    assert (site / "search/search_index.js").is_file()  # What the search reads without a server.


def build_small_project(root, page, others=None):
    files = {
        "mkdocs.yml": f"INHERIT: {ROOT}/mkdocs.yml\nhooks: [{ROOT}/tools/manual/hook.py]\n"
        f"theme: {{custom_dir: {ROOT}/tools/manual/theme}}\n"
        "nav: [index.md, guides/page.md, changelog.md]",
        ".gitignore": "ignored.txt",
        "README.md": "# Home\n\n[A page](docs/guides/page.md)",
        "CHANGELOG.md": "# Changes\n\n## 0.2: C# & more\n\n### Added\n\n## 0.1\n\n### Added",
        "docs/guides/page.md": page,
        "examples/deep/a.py": 'text = """\n```\n[not a link](b.py)\n"""',
        "examples/ignored.txt": "",
    }
    for path, text in (files | (others or {})).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    return build(root, root / "site")


def test_links_out_of_the_docs_work_as_on_github(tmp_path):
    targets = "examples/", "README.md#home", "CHANGELOG.md#added-1", "CHANGELOG.md#02-c--more"
    links = " ".join(f"[`link`](../../{target})" for target in targets)
    result = build_small_project(tmp_path, f"<!-- needs: gpu -->\n# On a GPU\n\n{links} `f[0](x)`")
    assert result.returncode == 0, result.stderr
    page = (tmp_path / "site/guides/page.html").read_text("utf-8")
    assert 'href="../source/examples.html"' in page
    assert "f[0](x)" in page
    assert "<title>On a GPU" in page
    source = tmp_path / "site/source"
    assert 'href="examples/deep.html"' in (source / "examples.html").read_text("utf-8")
    assert "[not a link](b.py)" in (source / "examples/deep/a.py.html").read_text("utf-8")
    assert not list(source.rglob("ignored*"))


@pytest.mark.parametrize(
    ("page", "others", "named"),
    [
        ("[a](missing.md)", {}, "missing.md"),
        ("[a](#missing)", {}, "#missing"),
        ("[a](../../README.md#missing)", {}, "#missing"),
        ("[a](../../examples/missing)", {}, "examples/missing"),
        ("[a](../../examples/ignored.txt)", {}, "ignored.txt"),
        ("", {"README.md": "[Right only on the site](guides/page.md)"}, "guides/page.md"),
        ("", {"docs/guides/unlisted.md": ""}, "unlisted.md"),
    ],
)
def test_a_fault_fails_the_build(page, others, named, tmp_path):
    result = build_small_project(tmp_path, page, others)
    assert result.returncode != 0
    assert named in result.stderr
    assert "1 warnings in strict mode" in result.stdout + result.stderr
