"""What was read and what was not, as plain data and as text. It names the user's files, so it is never pushed."""

import sys
from collections import defaultdict
from dataclasses import dataclass, field

from builders.textbook.kinds import SECTION
from builders.textbook.types import EXAMPLE, EXERCISE, Passage

MOST_NAMED = 12  # in one list on the terminal
MOST_CHAPTERS = 60
_TITLE_WIDTH = 44


@dataclass
class Chapter:
    """The counts of one chapter."""

    title: str
    statements: int = 0  # concepts that the book marks
    sections: int = 0  # concepts made of its prose
    examples: int = 0
    exercises: int = 0
    flagged: int = 0  # concepts
    prose: int = 0  # characters of statements and prose
    prose_used: int = 0  # those in a concept that is not flagged

    def count(self, passage: Passage) -> None:
        if passage.kind == EXAMPLE:
            self.examples += 1
        elif passage.kind == EXERCISE:
            self.exercises += 1
        elif passage.kind == SECTION:
            self.sections += 1
        else:
            self.statements += 1
        if passage.is_concept and passage.flag:
            self.flagged += 1


@dataclass(frozen=True)
class Omission:
    """A file, a part of a book or a concept that gets no questions."""

    name: str
    reason: str


@dataclass
class BookAccount:
    """What was made of one book."""

    title: str
    files: list[str]
    chapters: list[Chapter]
    parts_left_out: list[Omission] = field(default_factory=list)

    def total(self) -> Chapter:
        total = Chapter("Total")
        for name in ("statements", "sections", "examples", "exercises", "flagged", "prose", "prose_used"):
            setattr(total, name, sum(getattr(chapter, name) for chapter in self.chapters))
        return total


@dataclass
class Account:
    """What was made of all the sources."""

    books: list[BookAccount] = field(default_factory=list)
    files_left_out: list[Omission] = field(default_factory=list)
    flagged: list[Omission] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def lines(self, in_full: bool = False) -> list[str]:
        """For the terminal, long lists are cut short."""
        most = sys.maxsize if in_full else MOST_NAMED
        lines = [line for book in self.books for line in _book_lines(book, most)]
        lines += _by_reason("Files left out", self.files_left_out, most)
        lines += _by_reason("Flagged, and set aside until corrected in textbook/", self.flagged, most)
        lines += self.notes[:most]
        if len(self.notes) > most:
            lines.append(f"{len(self.notes) - most:,} more notes are in textbook/account.txt.")
        return lines


def some(names: list[str], most: int = MOST_NAMED) -> str:
    shown = ", ".join(names[:most])
    if len(names) <= most:
        return shown
    return f"{shown} and {len(names) - most:,} more"


def _book_lines(book: BookAccount, most: int) -> list[str]:
    lines = [f"{book.title}, from {some(book.files, most)}"]
    shown = book.chapters[: max(most, MOST_CHAPTERS)]
    if shown:
        lines.append(f"  {'Chapter':{_TITLE_WIDTH}} Statements Sections Examples Exercises Flagged Prose used")
        lines += map(_row, shown)
    if len(book.chapters) > len(shown):
        lines.append(f"  and {len(book.chapters) - len(shown):,} more")
    if len(book.chapters) > 1:
        lines.append(_row(book.total()))
    return lines + _by_reason("  Parts left out", book.parts_left_out, most)


def _row(chapter: Chapter) -> str:
    title = " ".join(chapter.title.split())[:_TITLE_WIDTH] or "(untitled)"
    share = f"{chapter.prose_used / chapter.prose:.0%}" if chapter.prose else "-"
    counts = f"{chapter.statements:10,} {chapter.sections:8,} {chapter.examples:8,} {chapter.exercises:9,}"
    return f"  {title:{_TITLE_WIDTH}} {counts} {chapter.flagged:7,} {share:>10}"


def _by_reason(heading: str, omissions: list[Omission], most: int) -> list[str]:
    names = defaultdict(list)
    for omission in omissions:
        names[omission.reason].append(omission.name)
    return [f"{heading} ({reason}): {some(list(dict.fromkeys(named)), most)}" for reason, named in names.items()]
