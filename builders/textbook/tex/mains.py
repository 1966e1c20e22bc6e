"""Finds the LaTeX files from which whole books start, by what each file inputs."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from builders.textbook.copies import is_copy

COMMENT = re.compile(r"(?<!\\)%.*")
INPUT = re.compile(r"\\(?:input|include|subfile)\{([^{}]*)\}")
_BEGIN = "\\begin{document}"
_PART_CLASS = re.compile(r"\\documentclass\s*+(?:\[[^\[\]]*+\])?\s*+\{(?:subfiles|standalone)")
_MAIN_NAMES = ("main", "book")


@dataclass
class _Document:
    """A file that begins a document, itself or through one that it inputs."""

    path: Path
    inputs: set[Path]
    body: str


def starts_document(text: str) -> bool:
    """Of a text without its comments. A chapter that can also be typeset alone does not count."""
    return (_BEGIN in text or "\\documentclass" in text) and not _PART_CLASS.search(text)


def main_files(texts: dict[Path, str]) -> list[Path]:
    """Each whole document, unless it is a part or an edition of another, or lies by or below one called main."""
    documents = [_document(path, texts) for path, text in texts.items() if not _PART_CLASS.search(text)]
    whole = [document for document in documents if document.body]
    named = [document for document in whole if document.path.stem in _MAIN_NAMES]
    parts = {path for document in whole for path in document.inputs}
    chosen = list(named)
    for document in sorted(whole, key=lambda it: (-len(it.inputs), len(it.path.name))):
        is_outranked = document.path in parts or any(document.path.is_relative_to(it.path.parent) for it in named)
        if not is_outranked and not _is_edition(document, chosen):
            chosen.append(document)
    paths = {document.path for document in chosen}
    return [path for path in texts if path in paths]


def _is_edition(document: _Document, chosen: list[_Document]) -> bool:
    """As `a5.tex` beside `a4.tex`, which input the same chapters."""
    related = [other.body for other in chosen if other.inputs & document.inputs]
    return bool(related) and is_copy([document.body], of=related)


def _document(path: Path, texts: dict[Path, str]) -> _Document:
    seen = {path}
    pieces = []
    pending = INPUT.split(texts[path])[::-1]  # text and names by turns, the next one last
    while pending:
        pieces.append(pending.pop())
        name = pending.pop().strip() if pending else ""
        for suffix in (".tex", ""):
            part = Path(os.path.normpath(path.parent / f"{name}{suffix}"))
            if part in texts and part not in seen:
                seen.add(part)
                *inner, last = INPUT.split(texts[part])
                pending[-1] = last + pending[-1]
                pending += inner[::-1]
                break
    return _Document(path, seen - {path}, body="".join(pieces).partition(_BEGIN)[2])
