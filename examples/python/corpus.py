"""What the two text examples share: reading a file however it was saved, and numbering words."""

import codecs
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np

Row = TypeVar("Row")

END, UNKNOWN = 0, 1  # END also stands before a sentence's first word.

# UTF-32's little-endian mark starts with UTF-16's.
ENCODINGS = {
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "UTF-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "UTF-16",
}


def read_lines(path: Path) -> dict[int, str]:
    """The lines that are not blank, by their numbers."""
    data = path.read_bytes()
    encoding = next((name for marks, name in ENCODINGS.items() if data.startswith(marks)), "UTF-8")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding).count("\n") + 1
        raise ValueError(f"{path}, line {line}: not {encoding} text; save it as UTF-8") from None
    if "\0" in text:
        raise ValueError(f"{path} has NUL bytes: it is binary, or UTF-16 with no byte order mark")
    # Files that were joined have a mark at each seam.
    lines = re.split(r"\r*\n|\r", unicodedata.normalize("NFC", text.replace("\ufeff", "")))
    return {number: line for number, line in enumerate(lines, 1) if line.strip()}


def split_words(text: str) -> list[str]:
    """Runs of punctuation count as words. Combining marks stay with their letters."""
    text = re.sub(r"[\u3040-\u30ff\u3400-\u9fff]", r" \g<0> ", text)  # Kana and Han have no spaces.
    runs = itertools.groupby(text, lambda c: c != "_" and unicodedata.category(c)[0] in "PS")
    return [word for _, run in runs for word in "".join(run).split()]


class Vocabulary:
    """Numbers the `size` commonest words. All others become UNKNOWN."""

    def __init__(self, sentences: Iterable[list[str]], size: int = 10_000) -> None:
        counts = Counter(word for sentence in sentences for word in sentence)
        self.words = ["<end>", "<unknown>", *(word for word, _ in counts.most_common(size - 2))]
        self.numbers = {word: number for number, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, sentence: list[str]) -> np.ndarray:
        return np.array([self.numbers.get(word, UNKNOWN) for word in sentence], np.int64)

    def prediction_streams(self, sentences: list[list[str]]) -> dict[str, list[np.ndarray]]:
        """Each word of "next" is to be predicted from those of "previous" up to its position."""
        framed = [np.array([END, *self.encode(sentence), END]) for sentence in sentences]
        return {"previous": [row[:-1] for row in framed], "next": [row[1:] for row in framed]}


def hold_out(rows: list[Row], noun: str) -> tuple[list[Row], list[Row]]:
    """Rows to train on, and every twentieth to validate with."""
    if len(rows) < 2:
        raise ValueError(f"training and validation need at least 2 {noun}, but got {len(rows)}")
    return [row for index, row in enumerate(rows) if index % 20], rows[::20]
