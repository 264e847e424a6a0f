"""The code in the README and the docs runs, each page in an empty folder, and the links lead on."""

import json
import os
import re
import subprocess
import sys

import pytest
from dotnet_programs import assembly, dotnet_root, library
from manual import PAGES, ROOT, code_blocks, program

IMPLICIT_USINGS = ["", ".Collections.Generic", ".IO", ".Linq", ".Threading", ".Threading.Tasks"]
RUNTIME = {"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "10.0.0"}}}
README = PAGES[0]


def pages_with(language):
    pages = [page for page in PAGES if program(page, language)]
    assert pages
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def run(tmp_path, build_dir):
    def in_the_empty_folder(*command):
        changes = {"HEADRACE_LIBRARY": library(build_dir), "PYTHONPATH": str(ROOT / "python")}
        result = subprocess.run(
            command, cwd=tmp_path, env=os.environ | changes, capture_output=True, timeout=120
        )
        assert result.returncode == 0, (result.stdout + result.stderr).decode()
        return result.stdout.decode()

    return in_the_empty_folder


def check_output(page, printed):
    """The first examples that a user meets must also learn."""
    if page.name in {"README.md", "python.md", "csharp.md"}:
        assert float(re.search(r"accuracy\W+([\d.]+)", printed)[1]) > 0.9


@pages_with("python")
def test_the_python_runs(page, run, tmp_path):
    (tmp_path / "page.py").write_text(program(page, "python"), "utf-8")
    check_output(page, run(sys.executable, "-W", "error", "page.py"))


@pages_with("csharp")
def test_the_csharp_runs(page, run, tmp_path):
    """Through the compiler itself, which takes a third of the time that a project would."""
    usings = "".join(f"global using System{name};\n" for name in IMPLICIT_USINGS)
    (tmp_path / "usings.cs").write_text(usings)
    (tmp_path / "page.cs").write_text(program(page, "csharp"), "utf-8")
    (tmp_path / "page.runtimeconfig.json").write_text(json.dumps(RUNTIME))
    (tmp_path / "Headrace.dll").write_bytes(assembly("Headrace").read_bytes())
    root = dotnet_root()
    compiler = max(root.glob("sdk/10.*/Roslyn/bincore/csc.dll"))
    framework = max(root.glob("packs/Microsoft.NETCore.App.Ref/10.*/ref/net10.0"))
    references = [f"-r:{path}" for path in ("Headrace.dll", *framework.glob("*.dll"))]
    options = ["-nologo", "-nullable:enable", "-warnaserror", "-out:page.dll"]
    run(root / "dotnet", compiler, *options, *references, "usings.cs", "page.cs")
    check_output(page, run(root / "dotnet", "page.dll"))


@pages_with("c")
def test_the_c_runs(page, run, tmp_path, build_dir):
    for code in code_blocks(page.read_text("utf-8"), "c"):
        (tmp_path / "page.c").write_text(code, "utf-8")
        options = ["-std=c99", "-pedantic-errors", "-Wall", "-Werror", f"-I{ROOT}/c_api/include"]
        linking = [f"-L{build_dir}", f"-Wl,-rpath,{build_dir}", "-lheadrace", "-lm"]
        run("cc", *options, "page.c", *linking, "-o", "page")
        printed = run("./page")
        for promised in re.findall(r"/\* Prints (.+?) \*/", code):
            assert promised in printed


def test_only_a_marked_block_is_exempt():
    text = (
        "```c\none\n```\n\n<!-- not run: why -->\n```c\ntwo\n```\n```sh\nls\n```\n```c\nthree\n```"
    )
    assert code_blocks(text, "c") == ["one\n", "three\n"]


def anchors(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    links = [
        (page, (page.parent / to if to else page), anchor)
        for page in PAGES
        for to, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8"))
        if to or anchor
    ]
    assert len(links) > len(PAGES)
    broken = [
        f"{page.name}: {to.name}#{anchor}"
        for page, to, anchor in links
        if not to.exists() or (anchor and anchor not in anchors(to))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(docs/([\w-]+\.md)", README.read_text("utf-8")))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}
