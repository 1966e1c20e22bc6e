"""Leaves out the parts of a book that teach nothing: front and back matter, and solutions."""

import re
from collections import Counter
from itertools import pairwise, takewhile
from statistics import median

from builders.textbook.blocks import HEADING, PROSE, Block, ends_sentence, sections_of
from builders.textbook.concepts.titles import without_number
from builders.textbook.kinds import CONCEPTS, EXERCISES, SKIP, SOLUTION, STATEMENTS
from builders.textbook.types import EXERCISE
from builders.textbook.volume import MATTER, SOLUTIONS, Reading

_MATTER_TITLES = (
    r"(?:preface|foreword)\b.*",
    r"acknowledge?ments?|dedication|colophon|epigraph|errata|credits|contributors|list of contributors",
    r"(?:table of )?contents|list of (?:figures|tables|symbols)|(?:title|copyright) page|front ?matter",
    r"about (?:the authors?|this (?:text)?book|the (?:text)?book)|how to (?:use|read) this (?:text)?book",
    r"(?:notes? )?(?:to|for) (?:the )?(?:instructors?|teachers?|students?|readers?)",
    r"(?:\w+ )?style ?guide|contributing|how to contribute|code of conduct|change ?log|(?:revision|version) history",
    r"bibliography|works cited|(?:references and )?(?:further|suggested|recommended) readings?",
    r"(?:chapter |learning )objectives|learning (?:outcomes|goals)",
    r"gnu free documentation license|前言|序言|致谢|目录|参考文献",
)
_MATTER_TITLE = re.compile("|".join(_MATTER_TITLES), re.I)
_SOLUTIONS_TITLE = re.compile(  # "Answers to selected exercises", "Exercise solutions", "Answer key"
    r"(?i)(?:(?:hints|answers|solutions)(?:,| and|, and)? )+(?:to|for) .*(?:exercises|problems|questions)\b.*"
    r"|(?:exercise|problem|selected|homework|chapter \d+) (?:solutions|answers|hints)|answer key|solutions? manual"
    r"|hints and (?:answers|solutions)|.{0,6}(?:习题解答|习题答案|参考答案)"
)
_REFERENCE_TITLE = re.compile(r"(?i)\b(?:tables|data ?sets|symbols)\b")  # of an appendix that is only for looking up
_BARE_SOLUTIONS = ("solutions", "answers", "hints")  # also a chapter of chemistry
_CITES = re.compile(r"\b(?:19|20)\d\d\b|https?://")
_NUMBERED = re.compile(r"\W{0,3}(?:\d|Exercise|Problem)")
_IMPRINT = re.compile(
    r"(?:Copyright|©)[ ©(c)$]*(?:\\copyright\$ )?(?:19|20)\d\d|All rights reserved|ISBN[-\s:]*\d"
    r"|(?i:licen[cs]ed under (?:a |the )?(?:Creative Commons|CC|MIT|GNU))"
)
_LONGEST_IMPRINT = 600  # characters in a paragraph
_FEWEST_BANNERS = 3
_FEWEST_CHAPTERS = 5
_TINY_CHAPTER = 0.05  # of the usual chapter


def is_matter_title(title: str) -> bool:
    return bool(_MATTER_TITLE.fullmatch(title))


def without_matter(blocks: list[Block], reading: Reading) -> list[Block]:
    """Each part that is left out is recorded, with the reason."""
    kept: list[Block] = []
    index = 0
    has_exercises = False
    while index < len(blocks):
        block = blocks[index]
        index += 1
        has_exercises = has_exercises or block.kind == EXERCISE
        if block.kind == HEADING and block.text:
            part = _part(blocks, index, block.level)
            reason = _reason(block, part, has_exercises, reading)
            if reason:
                reading.omissions.append((block.text, reason))
                index += len(part)
                kept.append(Block(HEADING, block.place, "", level=block.level, chapter=block.chapter))
                continue
        if not (block.kind == PROSE and len(block.text) < _LONGEST_IMPRINT and _IMPRINT.search(block.text)):
            kept.append(block)
    return kept


def without_banners(blocks: list[Block]) -> list[Block]:
    """What file after file repeats above its first heading is a notice, or code that sets it up."""
    sections = sections_of(blocks)
    tops = [top for top, following in pairwise(sections) if not top[0].level and following[0].level]
    counts = Counter(block.text for top in tops for block in top if block.kind == PROSE)
    banners = {id(block) for top in tops for block in top if counts[block.text] >= _FEWEST_BANNERS}
    return [block for block in blocks if id(block) not in banners]


def without_end_papers(blocks: list[Block], reading: Reading) -> list[Block]:
    """A scrap of a chapter at either end of a long book is a title page or an advertisement."""
    sizes: Counter[str] = Counter()
    for block in blocks:
        if block.kind != HEADING:
            sizes[block.chapter] += len(block.text)
    if len(sizes) < _FEWEST_CHAPTERS:
        return blocks
    marked = {block.chapter for block in blocks if block.kind in STATEMENTS}
    least = _TINY_CHAPTER * median(sizes.values())

    def is_scrap(chapter: str) -> bool:
        return sizes[chapter] < least and chapter not in marked and not reading.vocabulary.given_kind(chapter)

    scraps = dict.fromkeys([*takewhile(is_scrap, sizes), *takewhile(is_scrap, reversed(sizes))])
    reading.omissions += [(chapter or "(untitled)", MATTER) for chapter in scraps]
    return [block for block in blocks if block.chapter not in scraps]


def _part(blocks: list[Block], start: int, level: int) -> list[Block]:
    """The blocks under a heading."""
    for index in range(start, len(blocks)):
        if blocks[index].kind == HEADING and blocks[index].level <= level:
            return blocks[start:index]
    return blocks[start:]


def _reason(heading: Block, part: list[Block], has_exercises: bool, reading: Reading) -> str | None:
    title = without_number(heading.text).strip(" .:")
    given = reading.vocabulary.given_kind(title)
    if given:
        if given in (SKIP, SOLUTION):
            return "--kind"
        return None
    if _SOLUTIONS_TITLE.fullmatch(title):
        return SOLUTIONS
    # A book's title is often its first heading, with every chapter under it.
    holds_teaching = any(block.kind in CONCEPTS for block in part) and any(block.kind == HEADING for block in part)
    if is_matter_title(title) and not holds_teaching:
        return MATTER
    if heading.in_appendix and heading.level == 1 and _REFERENCE_TITLE.search(title):
        return MATTER
    return _reason_by_content(title.lower(), part, has_exercises)


def _reason_by_content(title: str, part: list[Block], has_exercises: bool) -> str | None:
    """These titles also head real teaching: references in C++, an index in a database."""
    texts = [block for block in part if block.kind != HEADING]
    if title in _BARE_SOLUTIONS and has_exercises:
        answers = [it for it in texts if it.kind in (EXERCISE, EXERCISES, SOLUTION) or _NUMBERED.match(it.text)]
        is_short = len(texts) == len(part) and len(part) < 5
        if is_short or 3 * len(answers) >= len(texts):
            return SOLUTIONS
        return None
    if title in ("references", "sources", "notes", "endnotes"):
        fitting = [block for block in texts if _CITES.search(block.text)]
    elif title == "index":
        fitting = [block for block in texts if not ends_sentence(block.text)]
    elif title in ("license", "licence", "copyright"):
        if len(texts) == len(part) and len(part) < 5:
            return MATTER
        return None
    else:
        return None
    if 2 * len(fitting) > len(texts):
        return MATTER
    return None
