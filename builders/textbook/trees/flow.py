"""Writes elements as Markdown. Each format says what its own tags mean."""

import re
from collections.abc import Iterable
from textwrap import dedent, indent

from builders.text import fenced
from builders.textbook.blocks import PROSE, Block
from builders.textbook.grid import Cell, item_mark, pipe_table
from builders.textbook.marks import LOST_FORMULA, PICTURE
from builders.textbook.markup.inline import script
from builders.textbook.trees.elements import Element
from builders.textbook.volume import FIGURE, Reading

_SPACES = re.compile(r"[ \t\r\n]+")


def paragraph(text: str) -> str:
    """Set a text off from its neighbours."""
    if not text.strip():
        return ""
    return f"\n\n{text.strip()}\n\n"


def joined(parts: Iterable[str]) -> str:
    """Join texts, with no space at the edge of a paragraph, and at most one empty line between two."""
    kept = [""]
    for part in filter(None, parts):
        if part.startswith("\n\n"):
            while kept and not kept[-1].strip():
                kept.pop()
            if kept:
                kept[-1] = kept[-1].rstrip()
        elif kept[-1].endswith("$$\n") and part.startswith((".", ",", ";")):  # the sentence's stop joins its formula
            kept[-1] = kept[-1].removesuffix("$$\n") + part[0] + "$$\n"
            part = part[1:].lstrip(" ")
        elif kept[-1].endswith(("\n", " ")):
            part = part.lstrip(" ")
        if part:
            kept.append(part)
    return "".join(kept)


def wrapped(text: str, opener: str, closer: str | None = None) -> str:
    words = text.strip()
    if not words:
        return text
    return text.replace(words, opener + words + (closer or opener), 1)


def inline_formula(latex: str) -> str:
    if LOST_FORMULA in latex:
        return LOST_FORMULA
    if not latex.strip():
        return ""
    return f"${' '.join(latex.split())}$"


def display_formula(latex: str) -> str:
    if LOST_FORMULA in latex:
        return LOST_FORMULA
    if not latex.strip():
        return ""
    return f"\n$${' '.join(latex.split())}$$\n"


def code_block(code: str, language: str = "") -> str:
    if not code.strip():
        return ""
    return paragraph(fenced(dedent(code).strip("\n").rstrip(), language))


class Flow:
    """The part of reading a tree that is the same for every format."""

    SILENT: tuple[str, ...] = ()  # tags that leave nothing
    PARAGRAPHS: tuple[str, ...] = ()
    WRAPS: dict[str, str] = {}  # tag -> the Markdown on both sides of it

    def __init__(self, reading: Reading) -> None:
        self.reading = reading

    def label_of(self, element: Element) -> str:
        return element.get("id")

    def special(self, element: Element) -> str | None:
        """The text of an element that the tables above do not cover. None if it is only its content."""
        raise NotImplementedError

    def text(self, node: Element | str) -> str:
        if isinstance(node, str):
            return _SPACES.sub(" ", node)
        if node.tag in self.SILENT:
            return ""
        special = self.special(node)
        if special is not None:
            return special
        if node.tag in self.WRAPS:
            return wrapped(self.content(node), self.WRAPS[node.tag])
        if node.tag in ("sub", "sup"):
            return script(node.tag, self.content(node).strip())
        if node.tag in self.PARAGRAPHS:
            return paragraph(self.content(node))
        return self.content(node)

    def content(self, element: Element) -> str:
        return joined(map(self.text, element.children))

    def line(self, element: Element | None) -> str:
        """The content on one line, as a title or a cell has it."""
        if not element:
            return ""
        return " ".join(self.content(element).split())

    def prose(self, element: Element) -> list[Block]:
        text = self.text(element).strip()
        if not text:
            return []
        return [Block(PROSE, element.place, text)]

    def list_text(self, items: list[Element], style: str, first: int = 1) -> str:
        rows = []
        for number, item in enumerate(items, first):
            mark = item_mark(style, number)
            if self.label_of(item):
                self.reading.targets[self.label_of(item)] = f"({item_mark(style or '1', number).strip('().')})"
            rows.append(f"{mark} {indent(self.content(item).strip(), '    ').lstrip()}")
        return paragraph("\n".join(rows))

    def table_text(self, element: Element, caption: str, rows: list[list[Cell]]) -> str:
        return paragraph(self.reading.add_table(self.label_of(element), caption, pipe_table(rows)))

    def picture(self, element: Element) -> str:
        """Leave a figure out, and note its labels."""
        if self.label_of(element):
            self.reading.targets[self.label_of(element)] = FIGURE
        for child in element.elements():
            self.picture(child)
        return PICTURE
