"""Flags the blocks that lack something: a formula, a figure that they lean on, or a part that could not be read."""

import re
from collections.abc import Container

from builders.textbook import marks
from builders.textbook.blocks import HEADING, PROSE, Block, ends_sentence
from builders.textbook.concepts.floats import TABLE_NUMBER, has_table, table_key
from builders.textbook.marks import ANY_GAP, GAPS, PICTURE
from builders.textbook.markup.verbatim import running_text
from builders.textbook.scan.document import UNREAD

LOST_FORMULA = "lost a formula"
LEANS_ON_FIGURE = "leans on a figure"
LEANS_ON_TABLE = "leans on a table that it does not hold"
_FLAGS = {
    marks.LOST_FORMULA: LOST_FORMULA,
    marks.BROKEN_MARKUP: "its markup is broken",
    marks.MISSING_FILE: "a file that it includes could not be read",
    marks.DOUBTED: "its transcription differs from the PDF's text layer",
    marks.UNTRANSCRIBED: "its page has formulas or tables, which need --ocr",
    UNREAD: "runs into a page that could not be read",
}
_GAPS_AND_SPACE = re.compile(rf"(?<!\s)\s*+[{GAPS}][\s{GAPS}]*+")
_SPACE_AT_LINE_END = re.compile(r"[^\S\n]+(?=\n)")
_BLANK_LINES = re.compile(r"\n{3,}")
_GOES_ON = re.compile(rf"[\s{GAPS}]*+[a-z,.;，。]")  # "where g is..."
_ITEM_OR_ROW = re.compile(r"\s*(?:[-*+|]|\(?\w{1,3}[.)]) ")
_NEARBY = 300  # characters on each side of a picture that are looked at

_DRAWING = r"(?:figure|diagram|picture|illustration|plot|chart|photo(?:graph)?)"
_FIGURE_BY_NAME = r"(?:[Tt]he figure in the book|\b(?:Figures?|Figs?\.|FIGURE)\s+[A-Z]?\d[\d.-]*(?<![.-]))"
_PANEL = r"(?: ?\([a-z]\)|[a-z]\b)?"
_FIGURE = re.compile(
    rf"{_FIGURE_BY_NAME}|图\s?\d|[如见][上下]?图|[上下]图"
    rf"|(?i:\b(?:{_DRAWING}|graph|image)s? above\b(?! (?:the|an?|\$))"
    rf"|\b(?:previous|preceding|above|accompanying) {_DRAWING}s?\b"
    r"|\b(?:in|on|from|about) (?:the|this) (?:figure|diagram|picture)\b(?! of)"
    r"|\b(?:the|this) (?:figure|diagram) (?:shows|illustrates|depicts)"
    r"|\b(?:left|right|top|bottom|upper|lower|middle|first|second) panel\b"
    r"|\bthe shaded (?:area|region)\b|\bpanel \([a-z]\))"
)
_FIGURE_AHEAD = re.compile(  # which may be drawn in maths or code
    rf"(?i)\b(?:{_DRAWING}|graph|image)s? below\b(?! (?:the|an?|\$))"
    rf"|\b(?:following|next)\s(?:\w+\s)?{_DRAWING}s?\b"
)
_PART_OF_FIGURE = re.compile(  # "at point J", "the shaded area"
    r"\b(?:[Pp]oints?|[Cc]urves?|[Ll]ines?|[Aa]reas?|[Rr]egions?|[Nn]odes?|labell?ed) [A-Z]\b"
    rf"|(?i:\bth(?:e|is) (?:{_DRAWING}|graph|shaded|dashed|dotted|(?:horizontal|vertical) axis)\b)"
)
_POINTER = re.compile(  # the text reads as well without it: "(see Figure 3)", "See Figure 3."
    rf"\s?\((?:(?i:see|cf\.|as in|see also|as shown in|shown in)\s)?{_FIGURE_BY_NAME}{_PANEL}\.?\)"
    rf"|(?<=[.$])\s+(?:See|Compare)(?: also)?\s{_FIGURE_BY_NAME}{_PANEL}\."
    rf"|[,;]\s(?:see|cf\.)\s{_FIGURE_BY_NAME}{_PANEL}(?=\.)"
)


def settle_gaps(blocks: list[Block]) -> list[Block]:
    """Turn the marks of gaps into flags, and drop the blocks that hold nothing else."""
    kept: list[Block] = []
    for block, following in zip(blocks, [*blocks[1:], None], strict=False):
        block.name = ANY_GAP.sub("", block.name)
        if UNREAD in block.text or ANY_GAP.search(block.text):
            _settle(block, kept[-1] if kept else None, following.text if following else "")
        if block.text or block.kind == HEADING:
            kept.append(block)
    return kept


def without_pointers(text: str) -> str:
    if "igure" in text or "Fig" in text:
        return _POINTER.sub("", text)
    return text


def leaning(text: str, following: str, tables: Container[str]) -> str | None:
    """The flag of a text, with its references in words, that speaks of something which it does not show."""
    words = running_text(without_pointers(text))
    is_drawn = "$$" in text or "```" in text or following.startswith(("$$", "```", "|"))
    if _FIGURE.search(words) or (_FIGURE_AHEAD.search(words) and not is_drawn):
        return LEANS_ON_FIGURE
    is_unknown = any(table_key(number) not in tables for number in TABLE_NUMBER.findall(words))
    if (is_unknown or "he table in the book" in words) and not has_table(text) and not has_table(following):
        return LEANS_ON_TABLE
    return None


def reads_off_figure(text: str) -> bool:
    """Whether a paragraph goes on about the figure of the paragraph before it."""
    return bool(_PART_OF_FIGURE.search(running_text(text)))


def _settle(block: Block, previous: Block | None, following: str) -> None:
    text = block.text
    block.text = _GAPS_AND_SPACE.sub(_space_left, text).strip()
    if block.text:
        block.flag = block.flag or _flag(text)
    elif previous and previous.kind == PROSE and block.kind == PROSE and not ends_sentence(previous.text):
        previous.flag = previous.flag or _flag(f"{previous.text}\n\n{text}\n\n{following[:1]}")


def _space_left(gap: re.Match[str]) -> str:
    return _BLANK_LINES.sub("\n\n", _SPACE_AT_LINE_END.sub("", ANY_GAP.sub("", gap[0])))


def _flag(text: str) -> str | None:
    for mark, flag in _FLAGS.items():
        if mark in text:
            return flag
    pictures = (index for index, character in enumerate(text) if character == PICTURE)
    flags = (_picture_flag(text[max(0, at - _NEARBY) : at], text[at : at + _NEARBY]) for at in pictures)
    return next(filter(None, flags), None)


def _picture_flag(before: str, after: str) -> str | None:
    """A picture in the middle of a sentence was part of it."""
    before = ANY_GAP.sub("", before).rstrip()
    if not before or ends_sentence(before) or before.endswith(("$$", "|", "```")):
        return None
    if _GOES_ON.match(after):
        return LOST_FORMULA
    if before.endswith((":", "：")):
        return LEANS_ON_FIGURE
    if before[-1].isalpha() and not _ITEM_OR_ROW.match(before.rpartition("\n")[2]):
        return LOST_FORMULA
    return None
