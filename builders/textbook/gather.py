"""Finds where a statement ends when the book marks only its start, and the exercises in a list of them."""

import re
from dataclasses import replace
from textwrap import dedent

from builders.textbook.blocks import HEADING, PROSE, RULE, Block, ends_sentence, is_code
from builders.textbook.kinds import CONCEPTS, DEFINITION, EXERCISES, PROOF, SKIP, SOLUTION, STATEMENTS
from builders.textbook.labels import Label, Vocabulary
from builders.textbook.marks import ANY_GAP, GAPS
from builders.textbook.types import EXAMPLE, EXERCISE

_BELOW_HEADINGS = 7  # the level of a list of exercises that has a label and no heading
_LONGEST_EXERCISES_TITLE = 80
_EXERCISES_TITLE = re.compile(
    r"""(?ix)
      (?!solution|answer|hint) (?:[\w.§]+[ ]){0,3} (?:exercises|problem[ ]set)\b .*   # Chapter 2 exercises
    | [\d. ]* (?:(?:practice|review|homework|additional|chapter)[ ])? problems [\d. ]*  # 2.4 Review problems
    | [\d. ]* (?:review|study|discussion|practice|reading|self-check) [ ]questions       # Review questions
    | [\d. ]* (?:homework|quiz) [\d. ]*
    | .{0,8} (?:习题|習題|练习题?) [\d.\-一二三四五六七八九十 ]*
    """
)
_ITEM_NUMBER = re.compile(
    r"(?:\*\*)?(?:\d{1,3}(?:\.\d{1,3}){1,3}\.?|\d{1,3}\\?[.)、．])(?:\*\*)?\s*"
)  # "**3.**", "1\."
_BULLET = re.compile(r"[-*+] +")
_CONTINUES = re.compile(  # a paragraph that opens in mid-sentence, or with a formula, a list or "Then"
    r"\s*(?:[a-z]|\$\$|\\\[|\\begin|[-*+|] |[(（]?\w{1,4}[.)）]|则|其中|那么|此外|这里"
    r"|(?:Then|Here|Moreover|Furthermore|Equivalently|Conversely|Otherwise|In (?:particular|addition|th\w+ case))\b)"
)
_DEFINES = re.compile(r"\*\*|(?:is|are) (?:called|said|denoted)|[Ww]e (?:say|call|write|denote)|称|记[作为]")
_ONLY_SETS_UP = re.compile(r"[*_]?(?:Let|Suppose|Assume|设)(?:(?![Tt]hen|则|[.。]\s*+\S).)*+", re.S)  # "Let G be..."
_PLURAL_TITLE = re.compile(r"(?i)examples|definitions")
_NAMES_STATEMENT = re.compile(r"(?i)\d|ref\b|\b(?:exercise|problem|theorem|lemma|proposition)\b")  # "to Exercise 3"
_CHINESE = re.compile("[一-鿿]")
_END_SIGNS = ("∎", "□", "■", "\\square", "\\blacksquare", "\\Box")


def heading_block(title: str, place: str, level: int, anchor: str, vocabulary: Vocabulary) -> Block:
    """A heading, or the start of the statement that it labels."""
    label = vocabulary.heading_label(title)
    if not label or label.kind in (EXERCISES, PROSE, SKIP) or _heads_teaching(title, label, level):
        return Block(HEADING, place, title, label=anchor, level=level)
    return Block(label.kind, place, "", label.name, anchor, label.number, level, open=True)


def _heads_teaching(title: str, label: Label, level: int) -> bool:
    """Whether a heading only opens like a label: "Examples", "Proof by induction", a chapter "Problem: Scaling up"."""
    if label.number:
        return False
    if label.kind in (PROOF, SOLUTION):
        return bool(label.name) and not _NAMES_STATEMENT.search(label.name)
    return bool(_PLURAL_TITLE.search(title) or (level == 1 and label.kind == EXERCISE and label.name))


def paragraph_block(text: str, place: str, vocabulary: Vocabulary) -> Block:
    """Prose, or the start of the statement whose label opens it."""
    first, newline, others = text.partition("\n")
    label = vocabulary.run_in_label(first)
    if not label or label.kind == PROSE:
        return Block(PROSE, place, text)
    return Block(label.kind, place, (label.rest + newline + others).strip(), label.name, number=label.number, open=True)


def gather(pieces: list[Block], vocabulary: Vocabulary) -> list[Block]:
    """Give each label the prose that belongs to it."""
    return _Gatherer(pieces, vocabulary, enclosed=False).blocks()


def gather_enclosed(pieces: list[Block], vocabulary: Vocabulary) -> list[Block]:
    """The blocks of a box or a quotation, whose end is also that of the statement in it."""
    return _Gatherer(pieces, vocabulary, enclosed=True).blocks()


class _Gatherer:
    """One pass over headings, paragraphs and labels."""

    def __init__(self, pieces: list[Block], vocabulary: Vocabulary, enclosed: bool) -> None:
        self.pieces = [*pieces, Block(RULE, "", "")]
        self.vocabulary = vocabulary
        self.enclosed = enclosed
        self.next = 0
        self.list_level = 0  # that of the heading of the list of exercises, while one is being read
        self.list_is_marked = False  # whether that list numbers or labels its exercises

    def blocks(self) -> list[Block]:
        blocks = []
        while self.next < len(self.pieces):
            block = self.pieces[self.next]
            self.next += 1
            block = self._in_list(block)
            if block.open and block.kind != EXERCISES:
                block = self._completed(block)
            if block.kind not in (RULE, EXERCISES):
                blocks.append(block)
        return blocks

    def _in_list(self, block: Block) -> Block:
        """Follow the lists of exercises. What stands in one is an exercise or its instructions, never teaching."""
        if block.level and block.level <= self.list_level:
            self.list_level = 0
        if self._heads_list(block):
            self.list_level = self.list_level or block.level or _BELOW_HEADINGS
            self.list_is_marked = self._has_marked_items()
            if block.kind == HEADING:
                return block
            return replace(block, kind=EXERCISES)
        if not self.list_level or block.kind != PROSE:
            return block
        number = _ITEM_NUMBER.match(block.text)
        start = number or _BULLET.match(block.text)
        if start and (number or not self.list_is_marked):
            first, _, others = block.text[start.end() :].partition("\n")
            text = f"{first}\n{dedent(others)}"
            return Block(EXERCISE, block.place, text, number=start[0].strip("*.)、．\\ -+"), open=True)
        if self.list_is_marked or is_code(block):
            return replace(block, kind=SKIP)
        return Block(EXERCISE, block.place, block.text, open=True)

    def _heads_list(self, block: Block) -> bool:
        if block.kind == HEADING:
            given = self.vocabulary.given_kind(block.text)
            if given:
                return given == EXERCISES
            return len(block.text) < _LONGEST_EXERCISES_TITLE and bool(_EXERCISES_TITLE.fullmatch(block.text))
        if block.kind == EXERCISE and block.open and not block.text and not block.name:
            # Chinese has no plural: "习题 2.1" above a numbered list heads that list.
            following = self.pieces[self.next].text
            return bool(_ITEM_NUMBER.match(following) and _CHINESE.search(following))
        return block.kind == EXERCISES

    def _has_marked_items(self) -> bool:
        for index in range(self.next, len(self.pieces)):
            piece = self.pieces[index]
            if piece.level and piece.level <= self.list_level:
                return False
            if piece.kind in (EXERCISE, SKIP) or _ITEM_NUMBER.match(piece.text):
                return True
        return False

    def _completed(self, block: Block) -> Block:
        end = self.next
        while self._may_continue(block, self.pieces[end]):
            end += 1
        after = self.pieces[end]
        if _is_section_title(block, after):
            return replace(block, kind=HEADING, text=block.kind.capitalize(), open=False)
        end = self._end_of(block, end)
        parts = [block.text]
        for piece in self.pieces[self.next : end]:
            parts.append(f"**Solution.** {piece.text}" if piece.kind == SOLUTION else piece.text)
        self.next = end
        text = "\n\n".join(parts).strip()
        if not text and block.kind in CONCEPTS and not block.level:
            if self.vocabulary.kind_of(block.name.rpartition(" ")[2]):  # only a name: "**Central Limit Theorem**."
                return Block(PROSE, block.place, f"**{block.name}**.")
            text = block.name  # the label holds the whole statement
        return replace(block, text=text, open=False)

    def _may_continue(self, block: Block, piece: Block) -> bool:
        if piece.kind == SOLUTION and piece.open:
            return block.kind == EXAMPLE
        if piece.kind != PROSE:
            return False
        if not self.list_level:
            return True
        if self.list_is_marked:
            return not _ITEM_NUMBER.match(piece.text)
        return is_code(piece) or piece.text.startswith("$$")

    def _end_of(self, block: Block, furthest: int) -> int:
        """The index after the block's last piece."""
        if block.kind not in CONCEPTS:
            for index in range(self.next - 1, furthest):
                if self.pieces[index].text.rstrip("$ " + GAPS).endswith(_END_SIGNS):
                    return index + 1
        is_proved = self.pieces[furthest].kind == PROOF and block.kind != DEFINITION
        if block.kind in (EXAMPLE, EXERCISE, SOLUTION) or self.enclosed or block.level or is_proved:
            return furthest
        for index in range(self.next, furthest):
            if not _continues(block, self.pieces[index - 1], self.pieces[index]):
                return index
        return furthest


def _is_section_title(block: Block, after: Block) -> bool:
    """Whether a heading such as "Definition" only heads a section, in which the statement is marked."""
    if not block.level or block.number or block.name or after.level:
        return False
    return after.kind == block.kind or (after.kind in CONCEPTS and not after.open)


def _continues(statement: Block, before: Block, piece: Block) -> bool:
    """Whether a paragraph reads as more of a statement whose end the book does not mark."""
    if ANY_GAP.fullmatch(before.text):
        return bool(_CONTINUES.match(piece.text))
    if not ends_sentence(before.text) or _ONLY_SETS_UP.fullmatch(before.text):
        return True
    if statement.kind == DEFINITION and _DEFINES.search(piece.text):
        return True
    return bool(_CONTINUES.match(piece.text))


def nested_statements(blocks: list[Block]) -> list[Block]:
    """Those that a statement's own blocks add to the book, such as a lemma inside a proof."""
    return [block for block in blocks if block.kind in STATEMENTS]
