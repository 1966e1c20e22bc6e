"""Tells by its words whether a book is another form of one that was read, such as the PDF beside the web pages."""

import re
from collections.abc import Iterable
from pathlib import Path

from builders.errors import InputError
from builders.textbook.scan.document import Pdf

COPY = "another form of a book that is read; name it with --source to read it"
SHARED = 0.8  # of a copy's runs of three words; page heads, contents, tables and formulas differ between forms
FEWEST_RUNS = 100
_WORD = re.compile(r"[一-鿿]|[^\W\d_]{2,}")


def word_runs(texts: Iterable[str]) -> set[int]:
    words = [word for text in texts for word in _WORD.findall(text.lower())]
    return set(map(hash, zip(words, words[1:], words[2:], strict=False)))


def is_copy(texts: Iterable[str], of: Iterable[str]) -> bool:
    runs = word_runs(texts)
    return len(runs) >= FEWEST_RUNS and len(runs & word_runs(of)) >= SHARED * len(runs)


def layer_texts(path: Path) -> list[str]:
    """What a PDF says, at no cost. A fault in it is for its reader to report."""
    try:
        with Pdf(path) as pdf:
            return [pdf.layer_text(index) for index in range(pdf.pages) if not pdf.layers[index].is_scan]
    except InputError:
        return []
