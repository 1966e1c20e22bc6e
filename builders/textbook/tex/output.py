"""Collects expanded LaTeX. Whatever is opened gets closed, so one flaw cannot upset the rest of the book."""

from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

from builders.errors import InputError
from builders.textbook.folder import Folder
from builders.textbook.marks import BROKEN_MARKUP
from builders.textbook.markup.directives import MAX_DEPTH
from builders.textbook.tex.tokens import glued

CLOSERS = {"{": "}", "\\[": "\\]", "\\(": "\\)", "$": "$", "$$": "$$"}
_INLINE_MATHS = ("$", "\\(")


class Opened(NamedTuple):
    """A group, formula or environment that awaits its end."""

    opener: str  # as the book writes it
    closer: str  # as the output does
    place: str
    is_maths: bool = False
    is_statement: bool = False


class Paragraph(NamedTuple):
    """A part of the text that can be parsed alone."""

    start: int
    text: str


class Output:
    """The expanded text of one document, and the place that each part of it came from."""

    def __init__(self, folder: Folder, place: str) -> None:
        self.folder = folder
        self.parts = [""]
        self.length = 0
        self.opened: list[Opened] = []
        self.offsets = [0]
        self.places = [place]
        self.cuts = [0]  # ends of paragraphs, at which nothing is open

    @property
    def in_maths(self) -> bool:
        return any(opened.is_maths for opened in self.opened)

    @property
    def in_statement(self) -> bool:
        return any(opened.is_statement for opened in self.opened)

    def innermost(self) -> str:
        if not self.opened:
            return ""
        return self.opened[-1].opener

    def place(self, offset: int) -> str:
        return self.places[bisect_right(self.offsets, offset) - 1]

    def move_to(self, place: str) -> None:
        self.offsets.append(self.length)
        self.places.append(place)

    def write(self, token: str) -> None:
        if not token:
            return
        ends_paragraph = token == "\n" and self.parts[-1] == "\n"
        if ends_paragraph and self.innermost() in _INLINE_MATHS:
            self._close_unclosed()
            self.write("\n")
        if glued(self.parts[-1], token):
            token = " " + token
        self.parts.append(token)
        self.length += len(token)
        if ends_paragraph and not self.opened:
            self.cuts.append(self.length)

    def begin(self, opened: Opened, written: str) -> None:
        self.opened.append(opened)
        if len(self.opened) > MAX_DEPTH:
            raise InputError(f"{opened.place}: groups and environments are nested more than {MAX_DEPTH} deep")
        self.write(written)

    def end(self, opener: str, place: str) -> None:
        if all(opened.opener != opener for opened in self.opened):
            if opener != "{":  # its partner has been closed for it, with a note
                self.folder.note(place, f"this closes {opener}, which is not open")
            return
        while self.innermost() != opener:
            self._close_unclosed()
        self.write(self.opened.pop().closer)

    def end_maths(self) -> None:
        while self.in_maths:
            self._close_unclosed()

    def end_statements(self) -> None:
        while self.in_statement:
            self._close_unclosed()

    def paragraphs(self) -> list[Paragraph]:
        while self.opened:
            self._close_unclosed()
        text = "".join(self.parts)
        return [Paragraph(start, text[start:end]) for start, end in pairwise([*self.cuts, len(text)])]

    def _close_unclosed(self) -> None:
        opened = self.opened.pop()
        self.folder.note(opened.place, f"{opened.opener} is never closed")
        if opened.is_maths:
            self.write(opened.closer + BROKEN_MARKUP)
        elif opened.is_statement:
            self.write(BROKEN_MARKUP + opened.closer)
        else:
            self.write(opened.closer)
