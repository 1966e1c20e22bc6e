"""Reads a book written in Markdown, MyST or LaTeX into concepts, examples and exercises. Calls no model."""

import re
from pathlib import Path

from builders.errors import InputError
from builders.textbook.directives import Line
from builders.textbook.files import SUFFIXES, Folder
from builders.textbook.inline import Cleaner
from builders.textbook.kinds import run_in_label
from builders.textbook.markdown import HEADING, Block, ends_sentence, read_blocks
from builders.textbook.passages import assemble
from builders.textbook.types import Book

__all__ = ["SUFFIXES", "read_documents", "read_pages"]


def read_documents(source: Path) -> Book:
    """Read a file, or a folder in the book's order."""
    folder = Folder(source)
    paths = folder.documents()
    numbers = [re.fullmatch(r"page-(\d+)\.md", path.name) for path in paths]
    if all(numbers):
        return read_pages([(folder.name(path), folder.read(path)) for path in paths])
    cleaner = Cleaner()
    cleaner.macros.add_mathjax(folder.macro_table())
    blocks: list[Block] = []
    for path in paths:
        name, rows = folder.name(path), folder.read(path).split("\n")
        blocks += read_blocks([Line(f"{name}:{number}", row) for number, row in enumerate(rows, 1)])
    return Book(assemble(blocks, cleaner))


def read_pages(pages: list[tuple[str, str]]) -> Book:
    """Read pages, each a label and its Markdown, as one running text."""
    lines: list[Line] = []
    for label, text in pages:
        lines += [Line(label, row) for row in text.split("\n")]
    return Book(assemble(read_blocks(lines), Cleaner()))
