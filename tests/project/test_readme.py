import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_readme_example_learns():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), flags=re.DOTALL)
    printed = []
    exec(code, {"print": printed.append})
    assert printed[0]["accuracy"] > 0.95


def test_every_link_between_pages_leads_somewhere():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [
        (page, to) for page in pages for to in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())
    ]
    assert len(links) > len(pages)
    assert [(page.name, to) for page, to in links if not (page.parent / to).exists()] == []
