"""What MkDocs needs beyond mkdocs.yml to build the site. docs/internals/manual.md describes it."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import c_reference
import python_reference
from linked_files import LinkedFiles
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

# The committed page introduces the text that is generated from the sources.
REFERENCES: dict[str, Callable[[Path], str]] = {
    "reference/c-api.md": c_reference.markdown,
    "reference/python-api.md": python_reference.markdown,
}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    root = Path(config.docs_dir).parent
    linked = LinkedFiles(root)
    for file in files.documentation_pages():
        # MkDocs takes a page's title only from a heading that comes first, even before comments.
        text = re.sub(r"\A<!--.*-->\n", "", file.content_string)
        if file.src_uri in REFERENCES:
            text += "\n" + REFERENCES[file.src_uri](root)
        file.content_string = linked.relink(text, f"docs/{file.src_uri}")
    for uri, content in linked.pages():
        listed = InclusionLevel.NOT_IN_NAV if "/" in uri else InclusionLevel.INCLUDED
        files.append(File.generated(config, uri, content=content, inclusion=listed))
    return files


def on_page_markdown(markdown: str, config: MkDocsConfig, **_: object) -> str:
    """Gives the page's headings GitHub's anchors, where a repeated one ends in -1, -2 and so on."""
    seen: Counter[str] = Counter()

    def slugify(title: str, _separator: str) -> str:
        slug = re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
        seen[slug] += 1
        return slug if seen[slug] == 1 else f"{slug}-{seen[slug] - 1}"

    config.mdx_configs["toc"]["slugify"] = slugify
    return markdown
