"""What every reader gives: a flat list of headings, statements and the prose between them."""

from dataclasses import dataclass
from typing import NamedTuple

from builders.textbook.marks import GAPS

HEADING = "heading"
PROSE = "prose"
RULE = "rule"  # a line across the page, which ends whatever was running
SENTENCE_ENDS = tuple(".!?。！？．∎□■")
_CLOSERS = '$*_)]\\"” \n' + GAPS


class Line(NamedTuple):
    """A line of text, and the place in the book that it came from."""

    place: str
    text: str


@dataclass
class Block:
    """A heading, a paragraph or a whole statement. Its text is Markdown, with the marks of `marks.py`."""

    kind: str
    place: str
    text: str
    name: str = ""  # "Zorn's Lemma"
    label: str = ""  # what references call it
    number: str = ""
    level: int = 0  # of a heading: 1 is the highest in a file, and 0 closes every section
    open: bool = False  # its end is not marked, so the prose after it may belong to it
    chapter: str = ""  # where a table of contents gives one
    in_appendix: bool = False
    flag: str | None = None


def file_start(title: str = "") -> Block:
    """The heading that closes the sections of the file before."""
    return Block(HEADING, "", title)


def ends_sentence(text: str) -> bool:
    return text.rstrip(_CLOSERS).endswith(SENTENCE_ENDS)


def is_code(block: Block) -> bool:
    return block.text.lstrip().startswith(("```", "~~~"))


def numbered_lines(name: str, text: str) -> list[Line]:
    return [Line(f"{name}:{number}", row) for number, row in enumerate(text.split("\n"), 1)]


def sections_of(blocks: list[Block]) -> list[list[Block]]:
    """Runs of blocks, each from one heading up to the next."""
    sections: list[list[Block]] = []
    for block in blocks:
        if block.kind == HEADING or not sections:
            sections.append([])
        sections[-1].append(block)
    return sections
