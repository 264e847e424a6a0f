"""Makes links to files outside docs/ work on the site, by adding a page that shows each file.

Paths are relative to the repository's root, and URIs to the site's.
"""

import posixpath
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pygments.lexers import find_lexer_class_for_filename

TOP_PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md"}
PICTURES = (".svg", ".png", ".jpg")
NOT_SEARCHED = "---\nsearch:\n  exclude: true\nhide: [toc]\n---\n\n"

# Code comes first, so that what looks like a link inside it is passed over.
_CODE_OR_LINK = re.compile(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)|(?<=\]\()([\w./-]+)(?=[#)])", re.S)


def uri_of(path: str) -> str:
    if path in TOP_PAGES:
        return TOP_PAGES[path]
    if path.startswith("docs/") and posixpath.splitext(path)[1]:
        return path.removeprefix("docs/")
    return f"source/{path}" if path.endswith(PICTURES) else f"source/{path}.md"


class LinkedFiles:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._linked = list(TOP_PAGES)
        command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        listed = subprocess.check_output(command, cwd=root, encoding="utf-8").split("\0")
        files = {PurePosixPath(path) for path in listed if (root / path).is_file()}
        self._paths = files | {folder for file in files for folder in file.parents}

    def relink(self, text: str, page: str) -> str:
        """Points a page's links at the site's pages. MkDocs reports those that have no page."""

        def replace(found: re.Match[str]) -> str:
            if found[2] is None:
                return found[0]
            return self._link(posixpath.join(posixpath.dirname(page), found[2]), page)

        return _CODE_OR_LINK.sub(replace, text)

    def pages(self) -> Iterator[tuple[str, str | bytes]]:
        """The URI and content of each linked file, including the files that those link to."""
        for path in self._linked:  # It grows meanwhile.
            yield uri_of(path), self._content(path)

    def _link(self, target: str, page: str) -> str:
        path = posixpath.normpath(target)
        outside = uri_of(path).startswith("source/")
        if outside and PurePosixPath(path) in self._paths and path not in self._linked:
            self._linked.append(path)
        return posixpath.relpath(uri_of(path), posixpath.dirname(uri_of(page)) or ".")

    def _content(self, path: str) -> str | bytes:
        file = self._root / path
        if path.endswith(PICTURES):
            return file.read_bytes()
        if path.endswith(".md"):
            text = self.relink(file.read_text("utf-8"), path)
            return text if path in TOP_PAGES else NOT_SEARCHED + text
        body = self._listing(path) if file.is_dir() else _code(file)
        return f"{NOT_SEARCHED}# `{path}`\n\n{body}"

    def _listing(self, folder: str) -> str:
        entries = sorted(path for path in self._paths if path.parent == PurePosixPath(folder))
        return "".join(
            f"- [`{entry.name}{'/' * (self._root / entry).is_dir()}`]"
            f"({self._link(str(entry), folder)})\n"
            for entry in entries
        )


def _code(file: Path) -> str:
    text = file.read_text("utf-8", errors="replace")
    if "\0" in text:
        return "This is a binary file.\n"
    lexer = find_lexer_class_for_filename(file.name)
    fence = "```" + max(re.findall(r"`+", text), key=len, default="")
    return f"{fence}{lexer.aliases[0] if lexer else 'text'}\n{text.rstrip()}\n{fence}\n"
