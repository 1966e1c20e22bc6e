"""Shares a section's prose out: it explains a statement beside it, or it is a concept of its own."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise

from builders.textbook.blocks import PROSE, Block, ends_sentence
from builders.textbook.concepts.context import points_back
from builders.textbook.concepts.titles import bold_terms, listed
from builders.textbook.kinds import CONCEPTS, REMARK, SECTION, STATEMENTS
from builders.textbook.marks import REFERENCE
from builders.textbook.markup.verbatim import running_text
from builders.textbook.types import EXERCISE

# In characters.
CONCEPT_LENGTH = 4000  # prose is cut between paragraphs at about this length
EXPLANATION_LENGTH = 1500  # on each side of a statement
SHORTEST_CONCEPT = 250  # unless it is all that its section says
SHORTEST_SEQUEL = 500  # after an exercise or a flagged passage, which it probably discusses
SHORTEST_LEAD_IN = 80  # if it is all that opens a part of the book
LONGEST_SIGNPOST = 1200

_ATTACHED = re.compile(r"\s*(?:\$\$|```|~~~|\||\**Table[: ][ A-Z\d]|[-*+] |\(?(?:\d{1,2}|[a-z]|[ivx]+)[.)] |[a-z]+ )")
_LOOKS_AHEAD = re.compile(  # "as the next theorem shows."
    r"(?i)\b(?:following|next)\s+(?:\w+\s+)?(?:theorem|proposition|lemma|corollary|definition|example|exercise|result)"
)
_SIGNPOST = re.compile(  # "In this chapter", "In Chapter 9"
    rf"(?i)\bthis\s+(?:chapter|section|part|book|notebook)\b|\bin\s+chapter\s+{REFERENCE.pattern}|本[章节书]"
)
_ATTRIBUTION = re.compile(r"\n[> ]*[*_]?(?:—|–|--) ?\w[^\n]{2,80}\Z")  # "— William Blake"
_WORD = re.compile(r"[^\W\d_]{2,}")
_CHINESE = re.compile(r"[\u3040-\u30ff一-鿿]")
_STOP = re.compile(r"[^\W\d_][)\]\"”*$ ]*(?:[.!?](?:\s|$)|:\s*(?:\n|$))|[ \d%)][.!?](?:\s|$)|[。！？．]")
_FEWEST_WORDS = 4
_WORDS_OF_A_LIST = 12


@dataclass(eq=False)
class Paragraph:
    """A paragraph, with the formulas, lists, code and tables that belong to it."""

    blocks: list[Block]

    @property
    def text(self) -> str:
        return "\n\n".join(f"**{it.name.rstrip('.:')}.** {it.text}" if it.name else it.text for it in self.blocks)

    @property
    def length(self) -> int:
        return sum(len(block.text) + 2 for block in self.blocks)

    @property
    def flag(self) -> str | None:
        return next((block.flag for block in self.blocks if block.flag), None)


@dataclass(eq=False)
class Unit:
    """What will be one passage."""

    block: Block
    body: list[Paragraph] = field(default_factory=list)  # of a concept that is made of prose
    before: list[Paragraph] = field(default_factory=list)
    after: list[Paragraph] = field(default_factory=list)

    @property
    def is_concept(self) -> bool:
        return self.block.kind in (*CONCEPTS, SECTION)


def length_of(paragraphs: list[Paragraph]) -> int:
    return sum(paragraph.length for paragraph in paragraphs)


def text_of(paragraphs: list[Paragraph]) -> str:
    """Without a link or a title that trails after the last sentence."""
    end = len(paragraphs)
    while end > 1 and _is_only_title(paragraphs[end - 1].text):
        end -= 1
    return "\n\n".join(paragraph.text for paragraph in paragraphs[:end])


def has_sentence(text: str) -> bool:
    """False of markup, a bare title or a list of words."""
    words = running_text(REFERENCE.sub("", text[:CONCEPT_LENGTH]))
    count = len(_WORD.findall(words)) + len(_CHINESE.findall(words)) // 2
    if _STOP.search(words):
        return count >= _FEWEST_WORDS
    return count >= _WORDS_OF_A_LIST and count >= 3 * words.count("\n")


def paragraphs_of(blocks: list[Block]) -> list[Paragraph]:
    paragraphs: list[Paragraph] = []
    for block in blocks:
        last = paragraphs[-1] if paragraphs else None
        belongs = last and (_ATTACHED.match(block.text) or last.blocks[-1].text.endswith((":", "：")))
        if last and belongs and (last.length < CONCEPT_LENGTH or block.text.startswith("$$")):
            last.blocks.append(block)
        else:
            paragraphs.append(Paragraph([block]))
    return paragraphs


def units_of(section: list[Block], label: str, opens_a_part: bool) -> list[Unit]:
    """The passages of one section, in order. `label` is that of its heading."""
    units: list[Unit] = []
    asides: list[Unit] = []
    run: list[Block] = []
    previous: Unit | None = None
    for block in [*section, None]:
        if block and block.kind in (PROSE, REMARK):
            run.append(block)
        elif block and block.kind == SECTION:  # a box beside the text, which runs on past it
            asides.append(Unit(block))
        elif not block or block.kind in STATEMENTS:
            following = Unit(block) if block else None
            units += _share_out(paragraphs_of(run), previous, following)
            units += filter(None, [following])
            previous = following
            run = []
    units = _without_scraps(units, opens_a_part)
    _lend_context(units)
    _fill_in(units, label)
    return units + [aside for aside in asides if has_sentence(aside.block.text)]


def _share_out(run: list[Paragraph], previous: Unit | None, following: Unit | None) -> list[Unit]:
    """Give the statements on each side their explanation, and return the concepts that the prose makes."""
    statements = [unit for unit in (previous, following) if unit and unit.is_concept]
    stands_alone = not statements or length_of(run) > EXPLANATION_LENGTH or _defines_more(run, statements)
    most = 1 if stands_alone else len(run)
    lent: list[Paragraph] = []
    if previous and previous.is_concept:
        previous.after = _explanation([it for it in run[:most] if not _looks_ahead(it)])
        lent += previous.after
    if following and following.is_concept and run:
        leading = [it for it in run[-most:] if it.blocks[0].kind != REMARK or it not in lent]
        following.before = _explanation(leading[::-1])[::-1]
        lent += following.before
    return _cut(run if stands_alone else [paragraph for paragraph in run if paragraph not in lent])


def _defines_more(run: list[Paragraph], statements: list[Unit]) -> bool:
    stated = " ".join(f"{unit.block.name} {unit.block.text}" for unit in statements).lower()
    terms = [term for paragraph in run for block in paragraph.blocks for term in bold_terms(block.text)]
    return length_of(run) >= SHORTEST_CONCEPT and any(term.lower() not in stated for term in terms)


def _looks_ahead(paragraph: Paragraph) -> bool:
    return paragraph.text.endswith((":", "：")) or bool(_LOOKS_AHEAD.search(paragraph.text[-200:]))


def _explanation(nearest_first: list[Paragraph]) -> list[Paragraph]:
    taken: list[Paragraph] = []
    for paragraph in nearest_first:
        if paragraph.flag or length_of(taken) + paragraph.length > EXPLANATION_LENGTH:
            break
        if has_sentence(paragraph.text):
            taken.append(paragraph)
    return taken


def _cut(run: list[Paragraph]) -> list[Unit]:
    """A flagged paragraph stands apart, with those that carry on from it, so that it costs no more than itself."""
    bodies: list[list[Paragraph]] = []
    for paragraph in run:
        body = bodies[-1] if bodies else []
        if body and _fits(paragraph, body):
            body.append(paragraph)
        elif paragraph.flag or not _is_only_title(paragraph.text):
            bodies.append([paragraph])
    return [Unit(Block(SECTION, body[0].blocks[0].place, "", flag=body[0].flag), body) for body in bodies]


def _fits(paragraph: Paragraph, body: list[Paragraph]) -> bool:
    if length_of(body) - 2 + len(paragraph.blocks[0].text) > CONCEPT_LENGTH:
        return False
    if body[0].flag:
        return bool(paragraph.flag) or points_back(paragraph.text)
    return not paragraph.flag


def _is_only_title(text: str) -> bool:
    if "$" in text or "\n\n" in text or "=" in text or _ATTACHED.match(text):
        return False
    return not has_sentence(text) and not ends_sentence(text)


def _without_scraps(units: list[Unit], opens_a_part: bool) -> list[Unit]:
    """Prose that is too short to ask about joins the concept before it, if there is one."""
    concepts = [unit for unit in units if unit.is_concept]
    kept: list[Unit] = []
    host: Unit | None = None
    for earlier, unit in zip([None, *units], units, strict=False):
        text = "\n\n".join(paragraph.text for paragraph in unit.body)
        if unit.body and (not has_sentence(text) or _is_signpost(text, opens_a_part)):
            continue
        is_all = len(concepts) == 1 and (not opens_a_part or len(text) >= SHORTEST_LEAD_IN)
        is_whole = unit.block.flag or is_all or (bold_terms(text) and ends_sentence(text))
        is_sequel = earlier and (earlier.block.flag or earlier.block.kind == EXERCISE)
        if not unit.body or is_whole or len(text) >= (SHORTEST_SEQUEL if is_sequel else SHORTEST_CONCEPT):
            kept.append(unit)
            if unit.is_concept and not unit.block.flag:
                host = unit
        elif host and _can_join(unit.body, host):
            host.after += unit.body
    return kept


def _lend_context(units: list[Unit]) -> None:
    """Prose gets the paragraph before it. If it points back at a flagged passage, it gets that flag."""
    last_prose: list[Paragraph] = []
    for earlier, unit in pairwise(units):
        if not earlier.block.flag:
            last_prose = earlier.body[-1:] or last_prose
        if not unit.body or unit.block.flag:
            continue
        leans = points_back(unit.body[0].text)
        if leans and earlier.block.flag:
            unit.block.flag = earlier.block.flag
        elif leans and earlier.block.kind in CONCEPTS:
            unit.before = [Paragraph([replace(earlier.block, name="")])]
        else:
            unit.before = _explanation(last_prose)


def _can_join(scrap: list[Paragraph], host: Unit) -> bool:
    has_room = length_of(host.after + scrap) <= EXPLANATION_LENGTH
    return has_room and not points_back(scrap[0].text) and not _looks_ahead(scrap[-1])


def _is_signpost(text: str, opens_a_part: bool) -> bool:
    """Whether it is only an epigraph, or says what is to come, and defines nothing."""
    if len(text) > LONGEST_SIGNPOST or "$$" in text:
        return False
    if any(" " + term in text.replace("**", "") for term in bold_terms(text)):
        return False
    if opens_a_part:
        return bool(_SIGNPOST.search(text) or _ATTRIBUTION.search(text))
    return text.startswith("In this chapter") and len(text) < SHORTEST_SEQUEL


def _fill_in(units: list[Unit], label: str) -> None:
    """Give the concepts that are made of prose their text, and the first of them its heading's label."""
    has_statements = any(unit.block.kind in CONCEPTS for unit in units)
    for unit in units:
        if unit.body:
            unit.block.text = "\n\n".join(block.text for paragraph in unit.body for block in paragraph.blocks)
            unit.block.chapter = unit.body[0].blocks[0].chapter
            unit.block.label = label
            label = ""
            if has_statements:
                unit.block.name = listed([term for term in bold_terms(unit.block.text) if _WORD.search(term)])
