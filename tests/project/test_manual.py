"""The code in the README and the manual runs, and the links lead somewhere."""

import re

import pytest
from manual import PAGES, README, ROOT, Block, blocks, code_blocks, name
from manual_runner import LANGUAGES, Reader, pages_that_need

NOT_CODE = ("text", "json")


@pages_that_need(None)
def test_the_code_runs(page, tmp_path, build_dir):
    Reader(tmp_path, build_dir).follow(page)


@pages_that_need("gpu")
def test_the_code_runs_on_the_emulated_gpu(page, tmp_path, build_dir):
    Reader(tmp_path, build_dir, gpu=True).follow(page)


@pytest.mark.parametrize(
    "text",
    [
        "```python\nprint(2)  # Prints 3\n```",
        "```python\nprint('accuracy', 0.5)  # An accuracy above 0.9.\n```",
        "```sh\nheadrace show missing.onnx\ntrue\n```",
        "```c\nint main(void) { return 1; }\n```",
    ],
)
def test_a_page_that_misleads_fails(text, tmp_path, build_dir):
    (tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError):
        Reader(tmp_path, build_dir).follow(tmp_path / "page.md")


def test_a_mark_belongs_to_the_block_below_it():
    text = (
        "```c\none\n```\n\n1. <\n   <!-- file: a.c -->\n   ```c\n   two\n   ```\n```c\nthree\n```"
    )
    assert blocks(text)[1] == Block("c", "two\n", "file", "a.c")
    assert code_blocks(text, "c") == ["one\n", "three\n"]


def is_checked(block, text):
    match block.mark:
        case "":
            return block.language in (*LANGUAGES, *NOT_CODE)
        case "file":
            used = any(block.argument in code for code in code_blocks(text, "sh"))
            return used or block.language in NOT_CODE
        case "quoted from":
            source = " ".join((ROOT / block.argument).read_text("utf-8").split())
            return " ".join(block.code.split()) in source
        case "run by":
            return (ROOT / block.argument).is_file()
    return block.mark == "not run" and block.language == "sh"


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_only_shell_commands_go_unchecked(page):
    text = page.read_text("utf-8")
    assert len(blocks(text)) * 2 == len(re.findall(r"^ *```", text, re.MULTILINE))
    assert [block for block in blocks(text) if not is_checked(block, text)] == []


def anchors(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    titles = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def leads_somewhere(to, anchor):
    return to.exists() and (not anchor or anchor in anchors(to))


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8"))
    broken = [
        f"{to}#{anchor}"
        for to, anchor in links
        if not leads_somewhere(page.parent / to if to else page, anchor)
    ]
    assert broken == []


def test_the_pages_that_the_code_cites_exist():
    folders = "c_api", "core", "dotnet", "examples", "python", "tools"
    kinds = ".c", ".cpp", ".cs", ".cu", ".cuh", ".h", ".hpp", ".py"
    cited = {
        citation
        for folder in folders
        for path in (ROOT / folder).rglob("*")
        if path.suffix in kinds
        for citation in re.findall(r"(docs/[\w/-]+\.md)(?:#([\w-]+))?", path.read_text("utf-8"))
    }
    assert len(cited) > 10
    assert [(to, anchor) for to, anchor in cited if not leads_somewhere(ROOT / to, anchor)] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\((docs/[\w/-]+\.md)", README.read_text("utf-8")))
    assert listed == {name(page) for page in ROOT.glob("docs/*/*.md")}
